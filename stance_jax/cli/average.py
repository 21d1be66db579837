"""Averages a universal run's weights with those it started from, for data unlike its own."""

from absl import flags

from stance_jax import files
from stance_jax.cli import shared_flags


def define_flags(values: flags.FlagValues, arguments: list[str]) -> list[str]:
    shared_flags.required(values, "model", "A run of the recipe universal or universal_large.")
    shared_flags.required(values, "output", "A new folder, which --model then accepts.")
    return arguments


def run(values: flags.FlagValues) -> None:
    from stance_jax.inference.loading import locate
    from stance_jax.training import averaging

    averaging.write(locate(values.model), files.location(values.output))
