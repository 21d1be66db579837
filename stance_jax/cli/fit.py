"""Learns from a table's labelled rows, and keeps the best of several methods as a run."""

from absl import flags

from stance_jax import files
from stance_jax.cli import shared_flags, table_flags
from stance_jax.data import tables


def define_flags(values: flags.FlagValues, arguments: list[str]) -> list[str]:
    table_flags.define_model_inputs(values)
    shared_flags.required(values, "workdir", "The run's folder.")
    shared_flags.string(values, "label_column", "label", "Your labels; empty where unlabelled.")
    shared_flags.count(values, "folds", 5, "Folds of the cross-validation.", least=2)
    shared_flags.count(values, "seed", 0, "Of the folds and the fine-tuning.")
    shared_flags.count(values, "minutes", 8, "Fine-tuning is tried if all should fit in this time.")
    flags.DEFINE_enum(
        "fine_tune", "auto", ["auto", "always", "never"], "Overrides --minutes.", flag_values=values
    )
    return arguments


def run(values: flags.FlagValues) -> None:
    columns, request = table_flags.columns(values), table_flags.label_request(values)
    wanted = [*columns.required, values.label_column]
    table = tables.Table(values.input, wanted, table_flags.read_options(values))

    from stance_jax.inference.loading import locate
    from stance_jax.training.fitting import fit

    options = fit.Options(
        values.label_column, values.folds, values.minutes, values.fine_tune, values.seed
    )
    found = locate(values.model)
    if not found.step:  # Only a run can know of a target, so a table without one fails at once.
        columns.reader(table)
    base = found.open(values.max_length)
    summary = fit.fit(base, table, columns, request, options, files.on_disk(values.workdir))
    print(f"{'method':<16} {'macro-F1':>8} {'95% interval':>17}")
    for name, score in summary["candidates"].items():
        interval = "{:.2f} to {:.2f}".format(*score["macro_f1_interval"])
        kept = f"  kept in {values.workdir}" if name == summary["best"] else ""
        print(f"{name:<16} {score['macro_f1']:>8.2f} {interval:>17}{kept}")
