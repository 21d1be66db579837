"""Few-shot samples."""

from collections.abc import Sequence

import numpy as np

from stance_jax.errors import StanceError
from stance_jax.records import Example


def draw(examples: Sequence[Example], count: int, seed: int, name: str) -> list[Example]:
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
