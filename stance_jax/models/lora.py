"""Low-rank adapters (Hu et al., 2022): a linear layer's kernel is W + AB, with W frozen."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.ad_checkpoint import checkpoint_name

# What a step keeps for its gradient. The rest of a layer is cheap to compute again.
KEEP_PRODUCTS = jax.checkpoint_policies.save_only_these_names("product")


class AdaptedLinear(nnx.Linear):
    def __init__(self, inputs: int, outputs: int, rank: int, dtype: str, rngs: nnx.Rngs):
        super().__init__(inputs, outputs, dtype=dtype, rngs=rngs)
        self.lora_a = nnx.Param(jnp.zeros((inputs, rank)))
        self.lora_b = nnx.Param(jnp.zeros((rank, outputs)))

    def __call__(self, inputs: jax.Array, *_: Any, **__: Any) -> jax.Array:
        own = super().__call__(inputs)
        down, up = (factor[...].astype(own.dtype) for factor in (self.lora_a, self.lora_b))
        return checkpoint_name(own + inputs.astype(own.dtype) @ down @ up, "product")


def linear(inputs: int, outputs: int, rank: int, dtype: str, rngs: nnx.Rngs) -> nnx.Linear:
    if rank:
        return AdaptedLinear(inputs, outputs, rank, dtype, rngs)
    return nnx.Linear(inputs, outputs, dtype=dtype, rngs=rngs)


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
