"""Seeded parts of a split."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from stance_jax.domain.records import Example, Post, text_key
from stance_jax.runtime.errors import StanceError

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


def held_out(
    examples: Sequence[Example], names: Sequence[str], share: float = 0.1
) -> dict[str, list[Example]]:
    """A share of the texts for each name, and the rest for train. Copies stay together."""
    texts = sorted({text_key(example.text) for example in examples})  # In any order of rows.
    size = max(round(share * len(texts)), 1)
    order = np.random.default_rng(0).permutation(len(texts))
    places = [*(name for name in names for _ in range(size)), *["train"] * len(texts)]
    split_of = {texts[i]: place for i, place in zip(order, places, strict=False)}
    return {s: [e for e in examples if split_of[text_key(e.text)] == s] for s in ("train", *names)}
