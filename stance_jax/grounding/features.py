"""From posts and their context to the arrays that a frozen-vector model reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from stance_jax.data.context import Context, key_of
from stance_jax.domain.records import Post
from stance_jax.grounding import actors, graphs, links
from stance_jax.grounding.graphs import Document
from stance_jax.grounding.vectors import FrozenEncoder
from stance_jax.models import forward
from stance_jax.models.params import Buildable, Params
from stance_jax.runtime import sharding
from stance_jax.runtime.sharding import REPLICATED, Placement

GRAPH_FAMILIES = ("dcf_frozen", "dcf")
FAMILIES = ("none", "bio", "wikipedia", "par", *GRAPH_FAMILIES, "cross_encoder", "combined")
_ROWS_PER_DEVICE = 32


def _logits(model: Any, features: Mapping[str, jax.Array]) -> jax.Array:
    return model(features)


@dataclass(frozen=True)
class Features:
    """Many graphs share a document, so they hold its row in one table of vectors."""

    table: np.ndarray
    columns: dict[str, np.ndarray]

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def gather(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        chosen = {name: column[rows] for name, column in self.columns.items()}
        if "documents" in chosen:
            chosen["documents"] = self.table[chosen["documents"]]
        return chosen

    def logits(
        self, architecture: Buildable, weights: Params, placement: Placement = REPLICATED
    ) -> np.ndarray:  # [N, L]
        size, parts = _ROWS_PER_DEVICE * placement.data_size, []
        for start in range(0, len(self), size):
            rows = sharding.own_share(np.arange(start, start + size) % len(self))
            batch = placement.place_batch(self.gather(rows))
            parts.append(forward.apply(_logits, architecture, placement, weights, batch))
        return np.concatenate(jax.device_get(parts))[: len(self)]


def scaling_of(encoder: FrozenEncoder, posts: Sequence[Post]) -> list[list[float]]:
    """Each dimension's mean and spread. Raw vectors all point much the same way."""
    vectors = encoder.documents(sorted({graphs.short(post.text) for post in posts}))
    # Half the mean spread keeps a dimension that hardly varies here from being blown up.
    spread = np.maximum(vectors.std(0), max(vectors.std(0).mean(), 0.1 * vectors.std()) / 2)
    return [vectors.mean(0).tolist(), spread.tolist()]


@dataclass(frozen=True)
class Reader:
    settings: Mapping[str, Any]  # The config's `context`.
    context: Context
    encoder: FrozenEncoder
    scaling: Sequence[Sequence[float]]
    actors: Mapping[str, np.ndarray] = field(default_factory=dict)  # PAR's vectors, by name.

    @property
    def author_width(self) -> int:
        return len(next(iter(self.actors.values()))) if self.actors else self.encoder.width

    @property
    def cues(self) -> int:
        """How many numbers stand for a post, where they are no text vectors."""
        return 0

    def stored(self) -> dict[str, Any]:
        """What a run's manifest must keep of it, besides the scaling."""
        return {"actors": actors.to_stored(self.actors)}

    def of_training_posts(self, posts: Sequence[Post]) -> Features:
        return self.of_posts(posts)

    def of_posts(self, posts: Sequence[Post]) -> Features:
        family, length = self.settings["family"], self.settings["page_sentences"]
        table, rows = self._table([graphs.inputs(p, self.context, family, length) for p in posts])
        authors = table[rows[:, 0]]
        if self.actors:
            authors = np.array([self._actor(*row) for row in zip(posts, authors, strict=True)])
        vectors = np.column_stack([authors, table[rows[:, 1:]].reshape(len(posts), -1)])
        if family not in GRAPH_FAMILIES:
            return Features(table, {"vectors": vectors})
        features = self._graphs(posts, [True] * len(posts))
        return Features(features.table, features.columns | {"vectors": vectors})

    def of_links(self, asked: Sequence[links.Link]) -> Features:
        tasks = np.array([links.TASKS.index(link.task) for link in asked], np.int32)
        features = self._graphs([link.post for link in asked], (tasks != 0).tolist())
        return Features(features.table, features.columns | {"task": tasks})

    def actor_vector(self, post: Post) -> np.ndarray | None:
        """The author's own, or a party's members' mean."""
        people = self.context.members(post.author) or [self.context.author(post)]
        nodes = sorted({key_of(one.par_name or one.name) for one in people} & self.actors.keys())
        return np.mean([self.actors[node] for node in nodes], axis=0) if nodes else None

    def _actor(self, post: Post, page: np.ndarray) -> np.ndarray:
        """As in the paper, an author whom PAR lacks gets the start of their page's vector."""
        if (vector := self.actor_vector(post)) is not None:
            return vector
        return np.pad(page, (0, max(self.author_width - len(page), 0)))[: self.author_width]

    def _graphs(self, posts: Sequence[Post], is_authors: Sequence[bool]) -> Features:
        sizes = self.settings["posts"], self.settings["page_sentences"]
        built = [
            graphs.build(post, self.context, *sizes, is_authors=linked)
            for post, linked in zip(posts, is_authors, strict=True)
        ]
        table, rows = self._table([graph.documents for graph in built])
        masks = {
            n: np.array([getattr(g, n) for g in built]) for n in ("members", "edges", "is_node")
        }
        return Features(table, {"documents": rows, **masks})

    def _table(self, lists: Sequence[Sequence[Document]]) -> tuple[np.ndarray, np.ndarray]:
        """The scaled vector of each distinct document, and each list as rows of that table."""
        row_of = {one: i for i, one in enumerate(dict.fromkeys(d for own in lists for d in own))}
        centre, spread = np.array(self.scaling, np.float32)
        table = (self.encoder.documents(list(row_of)) - centre) / spread
        table[[not document for document in row_of]] = 0
        return table, np.array([[row_of[one] for one in own] for own in lists], np.int32)
