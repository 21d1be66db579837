"""Political Actor Representation (Feng et al., 2022): a gated relational graph network."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from stance_jax.models import draws
from stance_jax.models.dropout import Key, dropout, subkey

_PASSES, _DROPOUT = 2, 0.5


@dataclass(frozen=True)
class ParArchitecture:
    nodes: int
    features: int
    relations: int
    width: int
    scales: int
    classes: int
    dtype: str = "float32"

    def build(self, rngs: nnx.Rngs) -> nnx.Module:
        return draws.by_name(Par(self, rngs), draws.XAVIER)


def graph_arrays(features: np.ndarray, edges: np.ndarray) -> dict[str, np.ndarray]:
    """The graph as `Par` reads it. `edges` has a row each for heads, tails and relations."""
    arrays = {"nodes": features, "edges": edges[:2]}
    for relation in range(edges[2].max() + 1):
        heads, tails = edges[:2, edges[2] == relation]
        receivers, slots, counts = np.unique(tails, return_inverse=True, return_counts=True)
        parts = {"heads": heads, "slots": slots, "receivers": receivers, "counts": counts}
        arrays |= {f"{name}{relation}": part.astype(np.int32) for name, part in parts.items()}
    return arrays


class Par(nnx.Module):
    def __init__(self, architecture: ParArchitecture, rngs: nnx.Rngs):
        width = architecture.width
        self.project = nnx.Linear(architecture.features, width, rngs=rngs)
        self.own = nnx.Linear(width, width, rngs=rngs)
        self.relations = nnx.List(
            nnx.Linear(width, width, use_bias=False, rngs=rngs)
            for _ in range(architecture.relations)
        )
        self.gate = nnx.Linear(2 * width, 1, rngs=rngs)
        self.stances = nnx.Linear(width, architecture.scales * architecture.classes, rngs=rngs)
        self.classes = architecture.classes
        # Filled in at each save, so that using the vectors needs no graph.
        self.vectors = nnx.Param(jnp.zeros((architecture.nodes, width)))

    def embed(self, graph: Mapping[str, Any], key: Key = None) -> jax.Array:  # [N, D]
        x = dropout(nnx.relu(self.project(graph["nodes"])), _DROPOUT, subkey(key, 0))
        for number in range(1, _PASSES + 1):  # Both passes share their weights.
            x = dropout(nnx.relu(self._pass(x, graph)), _DROPOUT, subkey(key, number))
        return x

    def logits(self, vectors: jax.Array) -> jax.Array:  # [B, D] -> [B, scales, classes]
        return self.stances(vectors).reshape(len(vectors), -1, self.classes)

    def _pass(self, x: jax.Array, graph: Mapping[str, Any]) -> jax.Array:
        update = self.own(x)
        for r, transform in enumerate(self.relations):
            # The mean comes first, so that only the nodes which receive one are transformed.
            receivers = graph[f"receivers{r}"]
            total = jax.ops.segment_sum(x[graph[f"heads{r}"]], graph[f"slots{r}"], len(receivers))
            update = update.at[receivers].add(transform(total / graph[f"counts{r}"][:, None]))
        gate = nnx.sigmoid(self.gate(jnp.concatenate([update, x], axis=1)))
        return gate * jnp.tanh(update) + (1 - gate) * x
