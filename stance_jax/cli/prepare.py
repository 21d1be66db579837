"""Builds datasets with TFDS, and prints each one's train, dev and test counts."""

from absl import flags

import stance_jax
from stance_jax.cli import shared_flags


def define_flags(values: flags.FlagValues, arguments: list[str]) -> list[str]:
    shared_flags.required(values, "datasets", "Names with commas between, all, or sample.")
    shared_flags.data_folders(values)
    return arguments


def run(values: flags.FlagValues) -> None:
    for name, splits in stance_jax.prepare(**shared_flags.given(values)).items():
        sizes = "  ".join(f"{split} {size:>5}" for split, size in splits.items())
        print(f"{name:<15} {sizes}")
