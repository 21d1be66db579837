"""Weights as one flat dict of dotted names, apart from the modules that use them."""

import dataclasses
import functools
import re
import zlib
from collections.abc import Mapping
from typing import Any, Protocol

import jax
import numpy as np
from flax import nnx, traverse_util

from stance_jax.models.architecture import Architecture
from stance_jax.models.encoder import EncoderConfig

Params = dict[str, Any]
_INITIAL_DEVIATION = 0.02  # BERT's and RoBERTa's


class Buildable(Protocol):
    """A frozen description of a model. Equal ones share their compiled programs."""

    @property
    def dtype(self) -> str: ...

    def build(self, rngs: nnx.Rngs) -> nnx.Module: ...

    def __hash__(self) -> int: ...


@functools.cache
def _skeleton(architecture: Buildable) -> tuple[nnx.GraphDef, dict[tuple, Any]]:
    graph, state = nnx.split(nnx.eval_shape(lambda: architecture.build(nnx.Rngs(0))))
    return graph, traverse_util.flatten_dict(nnx.to_pure_dict(state))


def _name(path: tuple) -> str:
    return ".".join(map(str, path))


def shapes(architecture: Buildable) -> dict[str, jax.ShapeDtypeStruct]:
    return {_name(path): leaf for path, leaf in _skeleton(architecture)[1].items()}


def bind(architecture: Buildable, params: Params) -> Any:
    graph, leaves = _skeleton(architecture)
    nested = traverse_util.unflatten_dict({path: params[_name(path)] for path in leaves})
    return nnx.merge(graph, nested)


def initialise(architecture: Buildable, seed: int, given: Mapping[str, Any]) -> Params:
    """Takes the weights that are given, and draws the others: as BERT does, or else as Xavier.

    A weight's draw follows from the seed and its name, so an ablation starts from the same
    values as the full model wherever the two overlap.
    """

    def fresh(name: str, shape: tuple[int, ...]) -> np.ndarray:
        if len(shape) == 1:
            return np.full(shape, name.endswith(".scale"), np.float32)
        has_encoder = isinstance(architecture, Architecture)
        deviation = _INITIAL_DEVIATION if has_encoder else (2 / sum(shape[-2:])) ** 0.5
        generator = np.random.default_rng([seed, zlib.crc32(name.encode())])
        return deviation * generator.standard_normal(shape, np.float32)

    return {
        name: given[name] if name in given else fresh(name, leaf.shape)
        for name, leaf in shapes(architecture).items()
    }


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
    config = architecture.encoder
    if architecture.sentences:  # SetFit's head reads other vectors, so only its encoder serves.
        return config, without_labels(params)
    kept = {n: w for n, w in params.items() if n.startswith(("encoder.", "pooler."))}
    kept |= label_head(architecture, params)
    if not architecture.domains:
        return config, kept
    expert = f"experts.{architecture.domains}."
    for name, weight in params.items():
        if name.startswith(expert):
            part = name.removeprefix(expert)
            kept[re.sub(r"^layer\.", f"encoder.layers.{config.layers}.", part)] = weight
    return dataclasses.replace(config, layers=config.layers + 1), kept
