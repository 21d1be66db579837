"""Compares a table's predictions with its gold labels, and prints the metrics as JSON."""

from absl import flags

import stance_jax
from stance_jax.cli import shared_flags, table_flags


def define_flags(values: flags.FlagValues, arguments: list[str]) -> list[str]:
    table_flags.define_comparison(values)
    shared_flags.string(values, "by", "", "A column whose groups each get their own scores.")
    table_flags.define_label_map(values)
    return arguments


def run(values: flags.FlagValues) -> None:
    shared_flags.print_json(stance_jax.score(**shared_flags.given(values)))
