"""The Discourse Contextualization Framework (Pujari and Goldwasser, 2021), on padded graphs.

Shapes: B graphs, M documents, N = HUBS + M nodes, D width.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import optax
from flax import nnx

from stance_jax.models import draws
from stance_jax.models.dropout import Key, dropout, subkey
from stance_jax.models.encoders.attention import MASKED

AUTHOR, EVENT, ISSUE, ENTITY = range(HUBS := 4)
POST = -1
_HEAD_WIDTH, _LAYERS, _DROPOUT, _SHARPNESS = 64, 2, 0.1, 5.0

Features = Mapping[str, jax.Array]


class Lstm(nnx.Module):
    """One direction, with no bias. Each document is projected once for all the lists it is in."""

    def __init__(self, width: int, rngs: nnx.Rngs):
        self.input = nnx.Linear(width, 2 * width, use_bias=False, rngs=rngs)
        self.state = nnx.Linear(width // 2, 2 * width, use_bias=False, rngs=rngs)

    def __call__(self, documents: jax.Array, members: jax.Array, reverse: bool) -> jax.Array:
        """[B, M, D], [B, HUBS, M] -> [B, N, D / 2]: the mean state over each node's list."""
        projected, kernel = self.input(documents), self.state.kernel[...]

        def cell(gates: jax.Array, memory: jax.Array | float) -> tuple[jax.Array, jax.Array]:
            admit, keep, new, show = jnp.split(gates, 4, axis=-1)
            memory = nnx.sigmoid(keep) * memory + nnx.sigmoid(admit) * jnp.tanh(new)
            return nnx.sigmoid(show) * jnp.tanh(memory), memory

        def step(carry: tuple, item: tuple) -> tuple[tuple, jax.Array]:
            document, is_member = item[0][:, None], item[1][..., None]
            state, memory = cell(document + carry[0] @ kernel, carry[1])
            kept = jnp.where(is_member, state, carry[0]), jnp.where(is_member, memory, carry[1])
            return kept, jnp.where(is_member, state, 0)

        zeros = jnp.zeros((*members.shape[:2], len(kernel)))
        items = projected.swapaxes(0, 1), jnp.moveaxis(members, -1, 0)
        _, states = jax.lax.scan(step, (zeros, zeros), items, reverse=reverse)
        hubs = states.sum(0) / jnp.maximum(members.sum(-1, keepdims=True), 1)
        return jnp.concatenate([hubs, cell(projected, 0.0)[0]], axis=1)  # A document lists itself.


class Composer(nnx.Module):
    """Attention along the edges. As in its authors' code, only the query is normalised."""

    def __init__(self, width: int, rngs: nnx.Rngs):
        self.norm = nnx.LayerNorm(width, rngs=rngs)
        self.query, self.key, self.value, self.output = (
            nnx.Linear(width, width, use_bias=False, rngs=rngs) for _ in range(4)
        )

    def __call__(self, nodes: jax.Array, edges: jax.Array, key: Key) -> jax.Array:  # [B, N, D]
        heads = 1 if nodes.shape[-1] % _HEAD_WIDTH else nodes.shape[-1] // _HEAD_WIDTH
        q, k, v = (
            x.reshape(*nodes.shape[:2], heads, -1)
            for x in (self.query(self.norm(nodes)), self.key(nodes), self.value(nodes))
        )
        scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) * q.shape[-1] ** -0.5
        weights = jax.nn.softmax(jnp.where(edges[:, None], scores, MASKED))
        mixed = jnp.einsum("bhqk,bkhd->bqhd", dropout(weights, _DROPOUT, subkey(key, 0)), v)
        return nodes + dropout(self.output(mixed.reshape(nodes.shape)), _DROPOUT, subkey(key, 1))


class Dcf(nnx.Module):
    def __init__(self, width: int, rngs: nnx.Rngs):
        self.forward, self.backward = Lstm(width, rngs), Lstm(width, rngs)
        self.layers = nnx.List(Composer(width, rngs) for _ in range(_LAYERS))

    def __call__(self, graph: Features, key: Key) -> tuple[jax.Array, jax.Array]:
        """The [B, N, D] nodes before and after the composer."""
        lists = graph["documents"], graph["members"]
        nodes = before = jnp.concatenate(
            [self.forward(*lists, False), self.backward(*lists, True)], -1
        )
        for depth, layer in enumerate(self.layers):
            nodes = layer(nodes, graph["edges"], subkey(key, depth))
        return before, nodes


class LinkPredictor(nnx.Module):
    """Whether the post is linked to its author (task 0), or to the entity (task 1)."""

    def __init__(self, width: int, rngs: nnx.Rngs):
        self.dcf = Dcf(width, rngs)
        self.hidden = nnx.List(nnx.Linear(5 * width, width // 2, rngs=rngs) for _ in range(2))
        self.labels = nnx.List(nnx.Linear(width // 2, 2, rngs=rngs) for _ in range(2))

    def __call__(self, features: Features, key: Key = None) -> jax.Array:  # [B, 2]
        before, after = self.dcf(features, subkey(key, 0))
        is_node = features["is_node"][..., None]
        summary = jnp.sum(after, axis=1, where=is_node) / jnp.maximum(is_node.sum(1), 1)
        logits = []
        for task, hub in enumerate((AUTHOR, ENTITY)):
            ends = [nodes[:, end] for nodes in (before, after) for end in (hub, POST)]
            hidden = jnp.tanh(self.hidden[task](jnp.concatenate([*ends, summary], axis=1)))
            scores = self.labels[task](dropout(hidden, _DROPOUT, subkey(key, 1)))
            # From some thousand links, one hidden layer does not learn to compare its inputs.
            likeness = optax.cosine_similarity(
                jnp.stack(ends[::2], 1), jnp.stack(ends[1::2], 1), epsilon=1e-6
            )
            logits.append(scores.at[:, 1].add(_SHARPNESS * likeness.sum(1)))
        return jnp.where(features["task"][:, None] == 0, logits[0], logits[1])


@dataclass(frozen=True)
class LinkArchitecture:
    width: int
    dtype: str = "float32"

    def build(self, rngs: nnx.Rngs) -> nnx.Module:
        return draws.by_name(LinkPredictor(self.width, rngs), draws.XAVIER)
