"""Dropout with explicit keys. No key means no dropout."""

import math

import jax
import jax.numpy as jnp
from jax.extend.random import threefry2x32_p

from stance_jax.models.products import settled

Key = jax.Array | None
_LEVELS = 2**16


def subkey(key: Key, index: int | jax.Array) -> Key:
    return None if key is None else jax.random.fold_in(key, index)


def _rows_of_bits(key: jax.Array, shape: tuple[int, ...], numbers: jax.Array) -> jax.Array:
    """`jax.random.bits(key, shape)[numbers]`, with each device drawing only its own rows."""
    size = math.prod(shape[1:])
    index = numbers.astype(jnp.uint32)[:, None] * size + jnp.arange(size, dtype=jnp.uint32)
    first, second = threefry2x32_p.bind(*jax.random.key_data(key)[:2], jnp.zeros_like(index), index)
    return (first ^ second).reshape(shape)


def dropout(x: jax.Array, rate: float, key: Key, numbers: jax.Array | None = None) -> jax.Array:
    """Spends 16 random bits a value, half of what `jax.random.bernoulli` does.

    A value's bits depend on its flat index alone, so rows of padding added at the end, as for
    more devices, leave the mask of the real rows as it was. Rows that are out of order get the
    masks of their `numbers`.
    """
    if key is None or rate == 0:
        return x
    width = x.shape[-1]
    shape = (*x.shape[:-1], (width + 1) // 2)
    if numbers is None:
        words = jax.random.bits(key, shape, jnp.uint32)
    else:
        words = _rows_of_bits(key, shape, numbers)
    halves = (words[..., None, :] >> jnp.array([[16], [0]], jnp.uint32)) & (_LEVELS - 1)
    draws = halves.reshape(*shape[:-1], 2 * shape[-1])[..., :width]
    threshold = round(rate * _LEVELS)
    # Scaled in float32: bfloat16 would round the factor itself and bias every value.
    scaled = (x.astype(jnp.float32) * (_LEVELS / (_LEVELS - threshold))).astype(x.dtype)
    return jnp.where(settled(draws >= threshold), scaled, 0)
