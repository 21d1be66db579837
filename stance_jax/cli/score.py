"""Compares a table's predictions with its gold labels, and prints the metrics as JSON."""

from absl import flags

from stance_jax.cli import shared_flags, table_flags


def define_flags(values: flags.FlagValues, arguments: list[str]) -> list[str]:
    table_flags.define_comparison(values)
    table_flags.define_label_map(values)
    return arguments


def run(values: flags.FlagValues) -> None:
    from stance_jax.inference import scoring, tally

    options = table_flags.read_options(values)
    counts = tally.read(values.input, values.gold_column, values.predicted_column, "", options)
    shared_flags.print_json(scoring.score(counts, table_flags.label_map(values)))
