"""Averages a universal run's weights with those it started from, for data unlike its own."""

from absl import flags

import stance_jax
from stance_jax.cli import shared_flags


def define_flags(values: flags.FlagValues, arguments: list[str]) -> list[str]:
    shared_flags.required(values, "model", "A run of the recipe universal or universal_large.")
    shared_flags.required(values, "output", "A new folder, which --model then accepts.")
    shared_flags.define_task(values)
    return arguments


def run(values: flags.FlagValues) -> None:
    stance_jax.average(**shared_flags.given(values))
