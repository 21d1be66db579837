"""Dropout with explicit keys. No key means no dropout."""

import jax
import jax.numpy as jnp

Key = jax.Array | None
_LEVELS = 2**16


def subkey(key: Key, index: int) -> Key:
    return None if key is None else jax.random.fold_in(key, index)


def dropout(x: jax.Array, rate: float, key: Key) -> jax.Array:
    """Spends 16 random bits a value, half of what `jax.random.bernoulli` does.

    A value's bits depend on its flat index alone, so rows of padding added at the end, as for
    more devices, leave the mask of the real rows as it was.
    """
    if key is None or rate == 0:
        return x
    width = x.shape[-1]
    words = jax.random.bits(key, (*x.shape[:-1], (width + 1) // 2), jnp.uint32)
    draws = jnp.concatenate([words >> 16, words & (_LEVELS - 1)], axis=-1)[..., :width]
    threshold = round(rate * _LEVELS)
    # Scaled in float32: bfloat16 would round the factor itself and bias every value.
    scaled = (x.astype(jnp.float32) * (_LEVELS / (_LEVELS - threshold))).astype(x.dtype)
    return jnp.where(draws >= threshold, scaled, 0)
