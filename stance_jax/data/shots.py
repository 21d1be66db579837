"""Seeded parts of a split."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.records import Example, Post

_Row = TypeVar("_Row")
_Labelled = TypeVar("_Labelled", Example, Post)


def some(rows: list[_Row], limit: int) -> list[_Row]:
    """A fixed random part, in the rows' own order; 0 takes all."""
    kept = np.sort(np.random.default_rng(0).permutation(len(rows))[:limit])
    return [rows[i] for i in kept] if limit else rows


def draw(examples: Sequence[_Labelled], count: int, seed: int, name: str) -> list[_Labelled]:
    """Uniformly, without replacement; 0 takes all. A smaller sample is part of a larger one."""
    if count > len(examples):
        raise StanceError(f"data.shots is {count}, but {name} has {len(examples)} training rows.")
    order = np.random.default_rng(seed).permutation(len(examples))[:count]
    sample = [examples[i] for i in order] if count else list(examples)
    if len({example.label for example in sample}) < 2:
        raise StanceError(
            f"Every training row taken from {name} has the label {sample[0].label!r}. "
            "Raise data.shots, or change data.shots_seed."
        )
    return sample
