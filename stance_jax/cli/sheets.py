"""Writes blind, shuffled sheets on which people rate generated targets or explanations."""

from absl import flags

import stance_jax
from stance_jax.cli import shared_flags, table_flags


def define_flags(values: flags.FlagValues, arguments: list[str]) -> list[str]:
    table_flags.define_input(values)
    shared_flags.required(values, "output", "A new folder.")
    shared_flags.string(values, "text_column", "text", "The texts.")
    shared_flags.string(values, "reference_column", "reference", "The gold answers.")
    shared_flags.string(values, "by", "", "A column whose groups each get their own scores.")
    shared_flags.string(values, "columns", "", "The answers to rate. By default all the others.")
    shared_flags.count(values, "rows", 500, "How many rows to draw; 0 for all.")
    shared_flags.count(values, "raters", 3, "Each gets a sheet, in an order of its own.", least=1)
    shared_flags.count(values, "seed", 0, "Of the rows and their order.")
    flags.DEFINE_enum("format", "xlsx", ["xlsx", "csv"], "Of the sheets.", flag_values=values)
    return arguments


def run(values: flags.FlagValues) -> None:
    stance_jax.sheets(**shared_flags.given(values))
