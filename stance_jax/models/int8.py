"""Linear layers that multiply 8-bit integers, for inference.

Weights have a scale for each output, and inputs one for each token. A few input features are far
larger than the rest, so each is first centred, and shares its size with its row of the weights
(Xiao et al., 2023; Wei et al., 2023).
"""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from stance_jax.data.packed import Packed
from stance_jax.models import params
from stance_jax.models.architecture import Architecture
from stance_jax.models.params import Params

_LARGEST = 127
_TINY = 1e-12
SHARE = 2 / 3  # Of a layer's products: all but the MLP's last.
_MOST_ERROR = 0.03  # Of a layer's output, relative to its spread. Past it a layer stays in floats.


def _rounded(x: jax.Array, axis: int) -> tuple[jax.Array, jax.Array]:
    step = jnp.maximum(jnp.abs(x).max(axis, keepdims=True), _TINY) / _LARGEST
    return jnp.round(x / step).astype(jnp.int8), step


def product(x: jax.Array, weights: Params) -> jax.Array:
    evened = (x.astype(jnp.float32) - weights["centre"]) * weights["smoothing"]
    if x.ndim == 2:  # DeBERTa's position table, which is few rows and unlike the tokens.
        return evened @ (weights["kernel"] * weights["step"]) + weights["bias"]
    whole, step = _rounded(evened, -1)
    sums = jnp.dot(whole, weights["kernel"], preferred_element_type=jnp.int32)
    return sums * step * weights["step"] + weights["bias"]


@jax.jit
def _quantized(x: jax.Array, kernel: jax.Array, bias: Any) -> tuple[Params, jax.Array]:
    """A layer's weights, fitted to these [1, N, inputs], and its error on them."""
    centre = x.mean((0, 1))
    sizes = jnp.abs(x - centre).max((0, 1)), jnp.abs(kernel).max(1)
    # A feature that is quiet in the sample may not be in a user's texts, so none is magnified.
    of_inputs, of_rows = (jnp.maximum(size, jnp.median(size) + _TINY) for size in sizes)
    smoothing = jnp.sqrt(of_rows / of_inputs)
    whole, step = _rounded(kernel / smoothing[:, None], 0)
    weights = {"kernel": whole, "step": step[0], "centre": centre, "smoothing": smoothing}
    weights["bias"] = centre @ kernel + bias
    exact = (x - centre) @ kernel
    errors = jnp.linalg.norm(product(x, weights) - weights["bias"] - exact, axis=-1)
    return weights, jnp.mean(errors / (jnp.linalg.norm(exact, axis=-1) + _TINY))


class Linear(nnx.Module):
    def __init__(self, inputs: int, outputs: int, dtype: Any):
        self.dtype = dtype
        self.kernel = nnx.Param(jnp.zeros((inputs, outputs)))
        self.centre, self.smoothing = (nnx.Param(jnp.zeros(inputs)) for _ in range(2))
        self.step, self.bias = (nnx.Param(jnp.zeros(outputs)) for _ in range(2))

    def __call__(self, x: jax.Array) -> jax.Array:
        return product(x, nnx.to_pure_dict(nnx.state(self))).astype(self.dtype)


class _Watched(nnx.Module):
    def __init__(self, layer: nnx.Linear, on_input: Callable[[jax.Array], None]):
        self.layer, self.on_input = layer, on_input

    def __call__(self, x: jax.Array) -> jax.Array:
        if x.ndim == 3:
            self.on_input(x)
        return self.layer(x)


def _replace(model: Any, names: Iterable[str], new: Callable[[str, Any], nnx.Module]) -> Any:
    modules = {".".join(map(str, path)): module for path, module in nnx.iter_modules(model)}
    for name in names:
        parent, _, attribute = name.rpartition(".")
        setattr(modules[parent], attribute, new(name, modules[name]))
    return model


@dataclass(frozen=True)
class Quantized:
    """An architecture with these of its linear layers in int8."""

    plain: Architecture
    layers: frozenset[str]

    @classmethod
    def for_weights(cls, plain: Architecture, weights: Params) -> "Quantized":
        whole = (name for name, weight in weights.items() if weight.dtype == np.int8)
        return cls(plain, frozenset(name.removesuffix(".kernel") for name in whole))

    @property
    def dtype(self) -> str:
        return self.plain.dtype

    def build(self, rngs: nnx.Rngs) -> nnx.Module:
        def new(_: str, old: nnx.Linear) -> Linear:
            return Linear(old.in_features, old.out_features, old.dtype)

        return _replace(self.plain.build(rngs), self.layers, new)


def quantize(architecture: Architecture, weights: Params, sample: Packed) -> Params:
    """The weights of the layers that bear it, judged by their inputs on the sample.

    No MLP's `down` does: in DeBERTa, rounding its sparse and spiky input moves the logits several
    times as far as all the rest. The last layer is mostly computed at first tokens alone.
    """
    found: Params = {}
    is_token = np.asarray(sample.segments) > 0

    def fit(name: str, x: jax.Array) -> None:
        kernel, bias = weights[f"{name}.kernel"], weights.get(f"{name}.bias", 0.0)
        with jax.disable_jit(False):
            own, error = _quantized(np.asarray(x)[is_token][None], kernel, bias)
        if error <= _MOST_ERROR:
            found.update({f"{name}.{part}": np.asarray(weight) for part, weight in own.items()})

    below_last = tuple(f"encoder.layers.{i}." for i in range(architecture.encoder.layers - 1))
    names = [
        name.removesuffix(".kernel")
        for name, weight in weights.items()
        if name.startswith(below_last) and name.endswith(".kernel") and weight.ndim == 2
        if not name.endswith(".down.kernel")
    ]
    model = params.bind(architecture, weights)
    _replace(model, names, lambda name, old: _Watched(old, functools.partial(fit, name)))
    with jax.disable_jit():  # So that each layer's input can be read, and then dropped.
        model.encoder.first_tokens(sample)
    return found
