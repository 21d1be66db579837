"""Low-rank adapters (Hu et al., 2022): a linear layer's kernel is W + AB, with W frozen."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.ad_checkpoint import checkpoint_name

from stance_jax.models.products import Linear

# What a step keeps for its gradient. The rest of a layer is cheap to compute again.
KEEP_PRODUCTS = jax.checkpoint_policies.save_only_these_names("product")


@jax.custom_vjp
def _widened(narrow: jax.Array, up: jax.Array) -> jax.Array:
    """For `up`'s gradient JAX would transpose the wide array: an eighth of a CPU's step."""
    return narrow @ up


_widened.defvjp(
    lambda narrow, up: (narrow @ up, (narrow, up)),
    lambda saved, change: (change @ saved[1].T, _summed_over_tokens(saved[0], change)),
)


def _summed_over_tokens(narrow: jax.Array, wide: jax.Array) -> jax.Array:
    tokens = tuple(range(narrow.ndim - 1))
    return jnp.tensordot(narrow, wide, (tokens, tokens))


class AdaptedLinear(Linear):
    def __init__(self, inputs: int, outputs: int, rank: int, **options: Any):
        super().__init__(inputs, outputs, **options)
        self.lora_a = nnx.Param(jnp.zeros((inputs, rank)))
        self.lora_b = nnx.Param(jnp.zeros((rank, outputs)))

    def __call__(self, inputs: jax.Array, *_: Any, **__: Any) -> jax.Array:
        own = super().__call__(inputs)
        down, up = (factor[...].astype(own.dtype) for factor in (self.lora_a, self.lora_b))
        return checkpoint_name(own + _widened(inputs.astype(own.dtype) @ down, up), "product")


def linear(
    inputs: int, outputs: int, rank: int, dtype: str, rngs: nnx.Rngs, bias: bool = True
) -> nnx.Linear:
    options: dict = {"use_bias": bias, "dtype": dtype, "rngs": rngs}
    if rank:
        return AdaptedLinear(inputs, outputs, rank, **options)
    return Linear(inputs, outputs, **options)


def kernel_of(layer: nnx.Linear) -> jax.Array:
    if isinstance(layer, AdaptedLinear):
        return layer.kernel[...] + layer.lora_a[...] @ layer.lora_b[...]
    return layer.kernel[...]


def is_adapter(name: str) -> bool:
    return name.endswith((".lora_a", ".lora_b"))


def merged(weights: dict[str, Any]) -> dict[str, Any]:
    """The weights of the same function, with no adapter."""
    plain = {name: weight for name, weight in weights.items() if not is_adapter(name)}
    for layer in (name.removesuffix(".lora_a") for name in weights if name.endswith(".lora_a")):
        kernel, down, up = (
            np.asarray(weights[f"{layer}.{n}"]) for n in ("kernel", "lora_a", "lora_b")
        )
        plain[f"{layer}.kernel"] = kernel + down @ up
    return plain
