"""Writes blind, shuffled sheets on which people rate generated targets or explanations."""

from absl import flags

from stance_jax import files
from stance_jax.cli import shared_flags, table_flags
from stance_jax.data import tables
from stance_jax.log import log
from stance_jax.records import split_names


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
    from stance_jax.studies import rating_sheets

    shown = [values.text_column, values.reference_column, *filter(None, [values.by])]
    systems = split_names(values.columns)
    table = tables.Table(values.input, [*shown, *systems], table_flags.read_options(values))
    group = values.by or ("group" if table.has("group") and "group" not in systems else "")
    taken = {table.index(name) for name in filter(None, [*shown, group])}
    systems = systems or [name for i, name in enumerate(table.columns) if i not in taken and name]
    layout = rating_sheets.Layout(values.text_column, values.reference_column, group, systems)
    folder = files.on_disk(values.output)
    count = rating_sheets.write(
        table, layout, folder, values.rows, values.raters, values.seed, f".{values.format}"
    )
    log.info(f"Wrote {folder}, with {count} items a sheet. Do not show the raters its key.json.")
