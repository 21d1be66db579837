"""Self-attention within the examples of packed rows."""

import functools
from typing import Literal

import jax
import jax.numpy as jnp
from flax import nnx

from stance_jax.data.packed import Packed
from stance_jax.models import lora
from stance_jax.models.dropout import Key, dropout
from stance_jax.runtime import compilation
from stance_jax.runtime.errors import first_line
from stance_jax.runtime.log import log

# Finite, so that a slot with no tokens gives a harmless average and not NaN.
MASKED = -1e9

Kernel = Literal["cudnn", "xla"]


def _why_not_tried(dtype: jnp.dtype) -> str:
    if jax.default_backend() != "gpu":
        return "it is for NVIDIA GPUs"
    return "" if dtype == jnp.bfloat16 else "it needs bfloat16, and so Ampere or later"


@functools.cache
def why_not_fused(shape: tuple[int, ...], dtype: jnp.dtype) -> str:
    """Empty if this device compiles cuDNN's attention, and its gradient, for [R, T, H, D / H]."""
    if reason := _why_not_tried(dtype):
        return reason

    def total(x: jax.Array, mask: jax.Array) -> jax.Array:
        return jax.nn.dot_product_attention(x, x, x, mask=mask, implementation="cudnn").sum()

    mask = jax.ShapeDtypeStruct((shape[0], 1, shape[1], shape[1]), bool)
    try:
        jax.jit(jax.grad(total)).lower(jax.ShapeDtypeStruct(shape, dtype), mask).compile()
    except (NotImplementedError, RuntimeError, ValueError) as error:
        _warn_of_fallback(first_line(error))
        return first_line(error)
    compilation.allow_caching_of_fused_kernels()
    return ""


@functools.cache
def _warn_of_fallback(reason: str) -> None:
    log.warning(f"cuDNN's attention does not compile here ({reason}). Using the slower plain one.")


def fused_kernel(shape: tuple[int, ...], dtype: jnp.dtype) -> Kernel | None:
    return None if why_not_fused(shape, dtype) else "cudnn"


class SelfAttention(nnx.Module):
    def __init__(
        self, width: int, heads: int, dropout_rate: float, dtype: str, rngs: nnx.Rngs, rank: int = 0
    ):
        self.heads = heads
        self.dropout_rate = dropout_rate
        self.query = lora.linear(width, width, rank, dtype, rngs)
        self.key = lora.linear(width, width, rank, dtype, rngs)
        self.value = lora.linear(width, width, rank, dtype, rngs)
        self.output = lora.linear(width, width, rank, dtype, rngs)

    def __call__(self, x: jax.Array, packed: Packed, key: Key) -> jax.Array:  # [R, T, D]
        q, k, v = (self._split(project(x)) for project in (self.query, self.key, self.value))
        mask = packed.segments[:, None, :, None] == packed.segments[:, None, None, :]
        drops = key is not None and self.dropout_rate > 0  # The fused kernel has no dropout.
        if not drops and (kernel := fused_kernel(q.shape, q.dtype)):
            mixed = jax.nn.dot_product_attention(q, k, v, mask=mask, implementation=kernel)
        else:
            scores = jnp.einsum("rqhd,rkhd->rhqk", q, k, preferred_element_type=jnp.float32)
            mixed = jnp.einsum("rhqk,rkhd->rqhd", self._weights(scores, mask, x, key), v)
        return self.output(mixed.reshape(x.shape))

    def for_first_tokens(
        self, first: jax.Array, x: jax.Array, packed: Packed, key: Key
    ) -> jax.Array:  # [R, S, D], [R, T, D] -> [R, S, D]
        """The same output at each example's first token, projecting no other token.

        The query is folded into the key weights, and the value weights are applied after the
        weighted sum. The key bias shifts all of a query's scores alike, so the softmax drops it.
        """
        key_kernel, value_kernel, value_bias = (
            self._split(weight[...].astype(x.dtype))
            for weight in (lora.kernel_of(self.key), lora.kernel_of(self.value), self.value.bias)
            if weight is not None
        )
        folded = jnp.einsum("rshd,chd->rshc", self._split(self.query(first)), key_kernel)
        scores = jnp.einsum("rshc,rtc->rsht", folded, x, preferred_element_type=jnp.float32)
        weights = self._weights(scores, packed.slot_mask()[:, :, None, :], x, key)
        mixed = jnp.einsum("rshc,chd->rshd", jnp.einsum("rsht,rtc->rshc", weights, x), value_kernel)
        mixed += weights.sum(-1, keepdims=True) * value_bias  # After dropout the sum is not 1.
        return self.output(mixed.reshape(first.shape))

    def _split(self, x: jax.Array) -> jax.Array:
        return x.reshape(*x.shape[:-1], self.heads, -1)

    def _weights(self, scores: jax.Array, mask: jax.Array, x: jax.Array, key: Key) -> jax.Array:
        scale = (x.shape[-1] // self.heads) ** -0.5
        weights = jax.nn.softmax(jnp.where(mask, scores * scale, MASKED))
        return dropout(weights, self.dropout_rate, key).astype(x.dtype)
