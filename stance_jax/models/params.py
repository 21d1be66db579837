"""Weights as one flat dict of dotted names, apart from the modules that use them."""

import functools
import re
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np
from flax import nnx, traverse_util

from stance_jax.models import draws, lora
from stance_jax.models.architecture import Architecture
from stance_jax.models.encoders.base import EncoderConfig
from stance_jax.models.mole import Mole
from stance_jax.runtime.errors import StanceError

Params = dict[str, Any]


class Buildable(Protocol):
    """A frozen description of a model. Equal ones share their compiled programs."""

    @property
    def dtype(self) -> str: ...

    def build(self, rngs: nnx.Rngs) -> nnx.Module: ...

    def __hash__(self) -> int: ...


class _Skeleton(NamedTuple):
    graph: nnx.GraphDef
    leaves: dict[tuple, Any]
    schemes: dict[str, str | None]  # By name, as in `draws`.


def _name(path: tuple) -> str:
    return ".".join(map(str, path))


def _leaves(state: nnx.State) -> dict[tuple, Any]:
    return traverse_util.flatten_dict(nnx.to_pure_dict(state))


class _OneKey(nnx.RngStream):
    """Where only shapes are wanted. Counting the keys would take seconds for a large model."""

    def __call__(self) -> jax.Array:
        return self.key.get_value()


@functools.cache
def _skeleton(architecture: Buildable) -> _Skeleton:
    def build() -> nnx.Module:
        rngs = nnx.Rngs()
        rngs.default = _OneKey(0, tag="default")  # type: ignore[attr-defined]
        return architecture.build(rngs)

    graph, state = nnx.split(nnx.eval_shape(build))
    leaves, weights = _leaves(state), dict(nnx.to_flat_state(state))
    for path, weight in weights.items():
        if not isinstance(weight, nnx.Param) or leaves[path].dtype != np.float32:
            raise StanceError(
                f"The module's {_name(path)} is no float32 nnx.Param, and a run keeps nothing "
                "else. For dropout, build nnx.Dropout with no rngs, and call it with rngs=key."
            )
    return _Skeleton(graph, leaves, {_name(p): draws.scheme_of(w) for p, w in weights.items()})


def shapes(architecture: Buildable) -> dict[str, jax.ShapeDtypeStruct]:
    return {_name(path): leaf for path, leaf in _skeleton(architecture).leaves.items()}


def bind(architecture: Buildable, params: Params) -> Any:
    graph, leaves, _ = _skeleton(architecture)
    nested = traverse_util.unflatten_dict({path: params[_name(path)] for path in leaves})
    return nnx.merge(graph, nested)


def initialise(architecture: Buildable, seed: int, given: Mapping[str, Any]) -> Params:
    """Takes the weights that are given and fit, and draws the others."""
    like, schemes = shapes(architecture), _skeleton(architecture).schemes
    weights = {n: given[n] for n in like if n in given and given[n].shape == like[n].shape}
    for name, leaf in like.items():
        if name not in weights and (scheme := schemes[name]):
            weights[name] = draws.draw(scheme, seed, name, leaf.shape)

    def by_flax() -> Params:  # Compiled, so that the weights which are not wanted cost nothing.
        built = _leaves(nnx.state(architecture.build(nnx.Rngs(seed))))
        return {_name(path): leaf for path, leaf in built.items() if _name(path) not in weights}

    weights |= jax.device_get(jax.jit(by_flax)()) if len(weights) < len(like) else {}
    return {name: weights[name] for name in like}


def without_labels(params: Params) -> Params:
    """All but the last projection, whose labels belong to one task."""
    return {name: weight for name, weight in params.items() if not name.startswith("labels.")}


def label_head(architecture: Architecture, params: Params) -> Params:
    """The kernel and bias that give each output's logit."""
    kernel = np.asarray(params["labels.kernel"])
    bias = np.asarray(params.get("labels.bias", np.zeros(kernel.shape[1], np.float32)))
    head = {"labels.kernel": kernel, "labels.bias": bias}
    return {name: architecture.with_groups(columns) for name, columns in head.items()}


def global_branch(architecture: Architecture, params: Params) -> tuple[EncoderConfig, Params]:
    """A model's global branch as a plain classifier. MoLE's is an encoder one layer deeper."""
    config, params = architecture.encoder, lora.merged(params)
    if architecture.module is not Mole:  # Its head reads other vectors, so only its encoder serves.
        return config, {name: w for name, w in params.items() if name.startswith("encoder.")}
    kept = {n: w for n, w in params.items() if n.startswith(("encoder.", "pooler."))}
    kept |= label_head(architecture, params)
    if not architecture.domains:
        return config, kept
    expert = f"experts.{architecture.domains}."
    for name, weight in params.items():
        if name.startswith(expert):
            part = name.removeprefix(expert)
            kept[re.sub(r"^layer\.", f"encoder.layers.{config.layers}.", part)] = weight
    return config.with_expert_on_top(), kept
