"""SetFit's first stage: pull texts of one class together, and push the others apart."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from stance_jax.data.pipeline import Batch
from stance_jax.models.dropout import Key
from stance_jax.models.setfit import SetFit


def cosine_loss(model: SetFit, batch: Batch, key: Key) -> dict[str, jax.Array]:
    """The squared error between a pair's cosine and 1 for texts alike, or 0 for others."""
    vectors = model.encoder.mean(batch.packed, key)
    vectors *= jax.lax.rsqrt(jnp.sum(vectors**2, axis=1, keepdims=True) + 1e-12)
    cosine = jnp.sum(vectors[0::2] * vectors[1::2], axis=1)
    side = batch.features["side"]
    return {"loss": (cosine - (side[0::2] == side[1::2])) ** 2}


class Partners:
    """Draws each example's partner when its batch is made, so that no list of pairs is held."""

    def __init__(self, classes: Sequence[int] | np.ndarray):
        self._order = np.argsort(classes, kind="stable")
        _, inverse, counts = np.unique(classes, return_inverse=True, return_counts=True)
        self._size = counts[inverse]
        self._first = (np.cumsum(counts) - counts)[inverse]

    def draw(
        self, examples: np.ndarray, alike: np.ndarray, generator: np.random.Generator
    ) -> np.ndarray:
        """One of the same class, perhaps the example itself, or else one of another class."""
        size, first, total = self._size[examples], self._first[examples], len(self._order)
        offset = np.where(alike, generator.integers(size), size + generator.integers(total - size))
        return self._order[(first + offset) % total]
