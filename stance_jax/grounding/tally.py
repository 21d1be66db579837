"""What the labelled posts say of each entity, before a new post is read."""

import functools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from stance_jax.grounding import actors

_PRIOR_ROWS = 2  # A narrow count is drawn towards a wider one as if by so many rows.
_EVENT_PRIOR_ROWS = 5
_NEIGHBOUR_WEIGHT, _NEIGHBOUR_POWER = 0.2, 4


class Case(NamedTuple):
    entity: str
    side: str  # The author's party or, with none, the author.
    event: str
    name_vector: np.ndarray  # Of the entity. Both have length 1.
    text_vector: np.ndarray


def _keys(entity: str, side: str, event: str) -> list[tuple[str | None, ...]]:
    """From the widest to the narrowest. None stands for any."""
    return [
        (None, None, None),
        (entity, None, None),
        (entity, side, None),
        (entity, None, event),
        (None, side, event),
    ]


def _smoothed(counts: np.ndarray, prior: np.ndarray, rows: int = _PRIOR_ROWS) -> np.ndarray:
    return (counts + rows * prior) / (counts.sum() + rows)


@dataclass(frozen=True)
class Tally:
    labels: int
    rows: Sequence[Sequence[Any]]  # Entity, side, event, label, and how often they came together.
    vectors: Mapping[str, np.ndarray]  # By entity: each label's sum of texts, then its name.

    @classmethod
    def of(cls, cases: Sequence[Case], gold: Sequence[int], labels: int) -> "Tally":
        vectors: dict[str, np.ndarray] = {}
        for case, label in zip(cases, gold, strict=True):
            if case.entity not in vectors:
                blank = np.zeros((labels, len(case.name_vector)), np.float32)
                vectors[case.entity] = np.vstack([blank, case.name_vector])
            vectors[case.entity][label] += case.text_vector
        counts = Counter((*case[:3], label) for case, label in zip(cases, gold, strict=True))
        return cls(labels, [[*key, count] for key, count in counts.items()], vectors)

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> "Tally":
        labels, flat = stored["labels"], actors.from_stored(stored["vectors"])
        return cls(labels, stored["rows"], {k: v.reshape(labels + 1, -1) for k, v in flat.items()})

    def to_stored(self) -> dict[str, Any]:
        return {"labels": self.labels, "rows": self.rows, "vectors": actors.to_stored(self.vectors)}

    def cues(self, case: Case) -> np.ndarray:
        """Five priors, as log-ratios to the labels' shares, and the likeness of earlier texts."""
        every, entity, by_side, by_event, of_side = map(self._count, _keys(*case[:3]))
        shares = _smoothed(every, np.full(self.labels, 1 / self.labels))
        prior = _smoothed(entity, shares)
        priors = [
            prior,
            _smoothed(by_side, prior),
            _smoothed(by_event, prior),
            _smoothed(of_side, shares, _EVENT_PRIOR_ROWS),
            _smoothed(self._of_neighbours(case), shares),
        ]
        return np.concatenate([np.log(priors / shares).ravel(), self._likeness(case, entity)])

    def _of_neighbours(self, case: Case) -> np.ndarray:
        """The labels of entities with like names, which is all there is for a new one."""
        if not self.vectors:
            return np.zeros(self.labels)
        entities, names, counts = self._entities
        weights = _NEIGHBOUR_WEIGHT * np.maximum(names @ case.name_vector, 0) ** _NEIGHBOUR_POWER
        return np.where(entities == case.entity, 0, weights) @ counts

    def _likeness(self, case: Case, counts: np.ndarray) -> np.ndarray:
        """The mean cosine to this entity's texts of each label, less the mean over the labels."""
        if not counts.any():
            return np.zeros(self.labels)
        sums = self.vectors[case.entity][:-1] @ case.text_vector
        means = (sums + sums.sum() / counts.sum()) / (counts + 1)
        return means - means.mean()

    def _count(self, key: tuple[str | None, ...]) -> np.ndarray:
        return self._counts.get(key, np.zeros(self.labels))

    @functools.cached_property
    def _counts(self) -> dict[tuple[str | None, ...], np.ndarray]:
        counts: dict[tuple[str | None, ...], np.ndarray] = {}
        for entity, side, event, label, count in self.rows:
            for key in _keys(entity, side, event):
                counts.setdefault(key, np.zeros(self.labels))[label] += count
        return counts

    @functools.cached_property
    def _entities(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        names = np.array([own[-1] for own in self.vectors.values()])
        counts = np.array([self._count((entity, None, None)) for entity in self.vectors])
        return np.array(list(self.vectors)), names, counts
