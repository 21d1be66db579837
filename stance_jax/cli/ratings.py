"""Reads filled rating sheets, and prints majority scores and the raters' agreement as JSON."""

from absl import flags

import stance_jax
from stance_jax.cli import shared_flags


def define_flags(values: flags.FlagValues, arguments: list[str]) -> list[str]:
    shared_flags.required(
        values, "input", "The folder that `sheets` wrote, with the sheets filled."
    )
    shared_flags.string(values, "encoding", "utf-8", "Of CSV sheets, such as cp1252.")
    shared_flags.define_plot(values, "the scores' distribution")
    return arguments


def run(values: flags.FlagValues) -> None:
    shared_flags.print_json(stance_jax.ratings(**shared_flags.given(values)))
