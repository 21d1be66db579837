"""Writes a model to pass on, with none of your posts: for transformers, or as an adapter."""

from absl import flags

import stance_jax
from stance_jax.cli import shared_flags


def define_flags(values: flags.FlagValues, arguments: list[str]) -> list[str]:
    shared_flags.required(values, "model", "A run's folder.")
    shared_flags.required(values, "output", "A new folder.")
    flags.DEFINE_bool(
        "adapter",
        False,
        "Write only the trained weights, which name their base.",
        flag_values=values,
    )
    shared_flags.define_task(values)
    return arguments


def run(values: flags.FlagValues) -> None:
    stance_jax.export(**shared_flags.given(values))
