"""Self-attention within the examples of packed rows."""

import functools
from typing import Any, Literal

import jax
import jax.numpy as jnp
from flax import nnx

from stance_jax.data.packed import Packed
from stance_jax.models import lora
from stance_jax.models.dropout import Key, dropout
from stance_jax.models.encoders.base import EncoderConfig
from stance_jax.models.products import biased, settled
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


def dot_scores(q: jax.Array, k: jax.Array) -> jax.Array:  # [R, H, queries, keys]
    return jnp.einsum("rqhd,rkhd->rhqk", q, k, preferred_element_type=jnp.float32)


def same_example(packed: Packed) -> jax.Array:  # [R, 1, T, T]
    return settled(packed.segments[:, None, :, None] == packed.segments[:, None, None, :])


class SelfAttention(nnx.Module):
    """A family with other scores overrides `mix` and `first_scores`."""

    terms = 1  # How many products a score is the sum of.

    def __init__(
        self, config: EncoderConfig, dtype: str, rngs: nnx.Rngs, rank: int, bias: bool = True
    ):
        self.config = config
        self.query, self.key, self.value, self.output = (
            lora.linear(config.width, config.width, rank, dtype, rngs, bias) for _ in range(4)
        )

    def __call__(
        self, x: jax.Array, packed: Packed, key: Key, shared: Any = None
    ) -> jax.Array:  # [R, T, D]
        q, k, v = (self.split(project(x)) for project in (self.query, self.key, self.value))
        return self.output(self.mix(q, k, v, packed, key, shared).reshape(x.shape))

    def for_first_tokens(
        self, x: jax.Array, packed: Packed, key: Key, shared: Any = None
    ) -> jax.Array:  # [R, T, D] -> [R, S, D]
        """The same output at each example's first token.

        The value weights are applied after the weighted sum, and so to no other token.
        """
        x = x.astype(self.value.dtype)
        scores, mask = self.first_scores(x, packed, key, shared), self.first_mask(packed)
        weights = self._weights(scores, mask[:, :, None, :], key).astype(x.dtype)
        kernel = self.split(lora.kernel_of(self.value).astype(x.dtype))
        mixed = jnp.einsum("rshc,chd->rshd", jnp.einsum("rsht,rtc->rshc", weights, x), kernel)
        if self.value.bias is not None:  # After dropout the weights' sum is not 1.
            bias = self.split(self.value.bias[...].astype(x.dtype))
            zeros = jnp.zeros_like(mixed)
            mixed += biased(zeros, weights.sum(-1, keepdims=True)) * biased(zeros, bias)
        return self.output(mixed.reshape(*mixed.shape[:2], -1))

    def mix(
        self, q: jax.Array, k: jax.Array, v: jax.Array, packed: Packed, key: Key, shared: Any
    ) -> jax.Array:  # [R, T, H, D / H]
        return self.attend(q, k, v, same_example(packed), key)

    def first_scores(
        self, x: jax.Array, packed: Packed, key: Key, shared: Any
    ) -> jax.Array:  # [R, S, H, T]
        """The query is folded into the key weights, so that no token's key is needed.

        The key bias shifts all of a query's scores alike, so the softmax drops it.
        """
        q = self.split(self.query(packed.at_starts(x)))
        kernel = self.split(lora.kernel_of(self.key).astype(x.dtype))
        folded = jnp.einsum("rshd,chd->rshc", q, kernel)
        return jnp.einsum("rshc,rtc->rsht", folded, x, preferred_element_type=jnp.float32)

    def first_mask(self, packed: Packed) -> jax.Array:  # [R, S, T]
        return packed.slot_mask()

    def attend(
        self, q: jax.Array, k: jax.Array, v: jax.Array, mask: jax.Array, key: Key
    ) -> jax.Array:
        drops = key is not None and self.config.attention_dropout > 0  # The fused kernel cannot.
        if not drops and q.shape == k.shape and (kernel := fused_kernel(q.shape, q.dtype)):
            return jax.nn.dot_product_attention(q, k, v, mask=mask, implementation=kernel)
        return self.weighted(dot_scores(q, k), mask, v, key)

    def weighted(self, scores: jax.Array, mask: jax.Array, v: jax.Array, key: Key) -> jax.Array:
        return jnp.einsum("rhqk,rkhd->rqhd", self._weights(scores, mask, key).astype(v.dtype), v)

    def split(self, x: jax.Array) -> jax.Array:
        return x.reshape(*x.shape[:-1], self.config.heads, -1)

    @property
    def scale(self) -> float:
        return (self.terms * self.config.width // self.config.heads) ** -0.5

    def _weights(self, scores: jax.Array, mask: jax.Array, key: Key) -> jax.Array:
        weights = jax.nn.softmax(jnp.where(mask, scores * self.scale, MASKED))
        return dropout(weights, self.config.attention_dropout, key)
