"""From the experts' logits to one distribution, and its cross-entropy."""

import jax
import jax.numpy as jnp
import numpy as np

from stance_jax.models.encoders.attention import MASKED


def branch_log_probs(logits: jax.Array, mask: jax.Array) -> jax.Array:  # [E, B, L]
    return jax.nn.log_softmax(jnp.where(mask, logits, MASKED))


def mix(log_probs: jax.Array) -> jax.Array:  # [E, B, L] -> [B, L]
    """The mean of the probabilities (eq. 1). With averaged logits one expert could veto."""
    return jax.nn.logsumexp(log_probs, axis=0) - np.log(len(log_probs))


def cross_entropy(log_probs: jax.Array, label: jax.Array) -> jax.Array:  # [B, L], [B] -> [B]
    return -jnp.take_along_axis(log_probs, label[:, None], axis=1)[:, 0]
