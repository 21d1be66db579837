"""A model as one pure function of padded batches, for researchers' own transformations."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from stance_jax.data.packed import Packed
from stance_jax.data.tokens import Tokens
from stance_jax.models import params
from stance_jax.models.architecture import Architecture
from stance_jax.models.dropout import subkey
from stance_jax.runtime import sharding
from stance_jax.runtime.errors import StanceError


class Applied(NamedTuple):
    logits: jax.Array  # [E, B, L]
    hidden: jax.Array  # [B, T, D] of the encoder's last layer
    pooled: jax.Array  # [B, D]


def padded(tokens: Tokens, pad_id: int) -> dict[str, np.ndarray]:
    positions = np.arange(tokens.lengths.max(initial=0))
    is_token = positions < tokens.lengths[:, None]
    sources = np.where(is_token, tokens.offsets[:, None] + positions, 0)
    return {
        "input_ids": np.where(is_token, tokens.ids[sources], pad_id).astype(np.int32),
        "attention_mask": is_token.astype(np.int32),
        "token_type_ids": np.where(is_token, tokens.types[sources], 0).astype(np.int32),
    }


@functools.partial(jax.jit, static_argnums=0)
def apply(
    architecture: Architecture, weights: params.Params, batch: Mapping[str, Any], key: Any
) -> Applied:
    if "attention_mask" not in batch or not batch.keys() & {"input_ids", "inputs_embeds"}:
        raise StanceError("A batch needs an attention_mask, and input_ids or inputs_embeds.")
    if batch["attention_mask"].ndim == 1:  # One example, as under vmap.
        logits, hidden, pooled = apply(
            architecture, weights, jax.tree.map(lambda a: a[None], batch), key
        )
        return Applied(logits[:, 0], hidden[0], pooled[0])
    mask = batch["attention_mask"].astype(jnp.int32)
    if mask.shape[1] > architecture.encoder.max_length:
        raise StanceError(f"This encoder reads {architecture.encoder.max_length} tokens at most.")
    rows = Packed(
        ids=batch.get("input_ids"),
        types=batch.get("token_type_ids", jnp.zeros_like(mask)),
        positions=jnp.maximum(jnp.cumsum(mask, axis=1) - 1, 0),
        segments=mask,
        starts=jnp.argmax(mask, axis=1)[:, None],
        embeds=batch.get("inputs_embeds"),
    )
    with sharding.precision_of(architecture.dtype):
        model = params.bind(architecture, weights)
        outputs = model(rows, key)
        # The compiler computes what the two calls share only once.
        return Applied(outputs.logits, model.encoder(rows, subkey(key, 0)), outputs.pooled)
