"""Builds datasets with TFDS, and prints each one's train, dev and test counts."""

from typing import Any

import stance_jax

PURPOSES = {
    "datasets": "Names with commas between, all, or sample.",
}


def run(**given: Any) -> None:
    for name, splits in stance_jax.prepare(**given).items():
        sizes = "  ".join(f"{split} {size:>5}" for split, size in splits.items())
        print(f"{name:<15} {sizes}")
