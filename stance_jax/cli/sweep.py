"""Trains every combination of some keys' values, and writes sweep.csv. Run again, it resumes."""

from absl import flags

import stance_jax
from stance_jax.cli import config_flag, shared_flags


def define_flags(values: flags.FlagValues, arguments: list[str]) -> list[str]:
    shared_flags.required(values, "workdir", "A folder for the runs and their table.")
    flags.DEFINE_multi_string("grid", [], "KEY=A,B,C, once for each key.", flag_values=values)
    return config_flag.define(values, arguments, for_study=False)


def run(values: flags.FlagValues) -> None:
    shared_flags.print_json(
        stance_jax.sweep(config_flag.value(values), values.workdir, values.grid)
    )
