"""Learns from a table's labelled rows, and keeps the best of several methods as a run."""

from absl import flags

import stance_jax
from stance_jax.cli import shared_flags, table_flags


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
    summary = stance_jax.fit(**shared_flags.given(values))
    print(f"{'method':<16} {'macro-F1':>8} {'95% interval':>17}")
    for name, score in summary["candidates"].items():
        interval = "{:.2f} to {:.2f}".format(*score["macro_f1_interval"])
        kept = f"  kept in {values.workdir}" if name == summary["best"] else ""
        print(f"{name:<16} {score['macro_f1']:>8.2f} {interval:>17}{kept}")
