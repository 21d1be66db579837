"""The losses of the grounding classifiers, of DCF's pre-training and of PAR."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from stance_jax.data.pipeline import Batch
from stance_jax.models.dropout import subkey
from stance_jax.models.par import Par
from stance_jax.tasks.stance import cross_entropy

# From the authors' code.
_DRAWS, _CONSISTENCY, _ECHO, _STRANGERS, _STRANGER_WEIGHT = 64, 0.2, 0.01, 2, 0.1


def class_weights(labels: np.ndarray) -> np.ndarray:
    """For each example, the inverse of its class's frequency, scaled to a mean of 1."""
    weights = 1 / np.bincount(labels)[labels]
    return (weights / weights.mean()).astype(np.float32)


def weighted_loss(model: Callable, batch: Batch, key: jax.Array) -> dict[str, jax.Array]:
    log_probs = jax.nn.log_softmax(model(batch.features, key))
    return {"loss": batch.features["weight"] * cross_entropy(log_probs, batch.features["label"])}


def consistency(log_probs: jax.Array) -> jax.Array:  # [B, 2, classes] -> []
    """Each scale should mirror the other's best class: the most liberal is least conservative."""
    mirrored = log_probs.shape[-1] - 1 - log_probs[:, ::-1].argmax(-1)
    return -jnp.take_along_axis(log_probs, mirrored[..., None], axis=-1).mean(0).sum()


def echo_chamber(heads: jax.Array, tails: jax.Array, strangers: jax.Array) -> jax.Array:
    """Pulls the [B, D] ends of edges together, and heads away from [B, K, D] random nodes."""
    near = jax.nn.log_sigmoid(jnp.sum(heads * tails, axis=-1))
    far = jax.nn.log_sigmoid(-jnp.einsum("bd,bkd->bk", heads, strangers))
    return -near.sum() - _STRANGER_WEIGHT * far.sum()


def actor_loss(model: Par, batch: Batch, key: jax.Array) -> dict[str, jax.Array]:
    features = batch.features
    vectors = model.embed(features, subkey(key, 0))
    labelled = jax.nn.log_softmax(model.logits(vectors[features["node"]]))
    on_scale = jnp.take_along_axis(labelled, features["scale"][:, None, None], axis=1)[:, 0]
    expert = 2 * cross_entropy(on_scale, features["label"])  # The sum of the two scales' means.

    for_nodes, for_edges = jax.random.split(jax.random.fold_in(key, 1))
    drawn = vectors[jax.random.randint(for_nodes, (_DRAWS, 1 + _STRANGERS), 0, len(vectors))]
    heads, tails = vectors[jax.random.choice(for_edges, features["edges"], (_DRAWS,), axis=1)]
    mirror = consistency(jax.nn.log_softmax(model.logits(drawn[:, 0])))
    echo = echo_chamber(heads, tails, drawn[:, 1:])
    loss = expert + _CONSISTENCY * mirror + _ECHO * echo
    terms = {"loss": loss, "expert": expert, "consistency": mirror, "echo_chamber": echo}
    return {name: jnp.broadcast_to(term, expert.shape) for name, term in terms.items()}
