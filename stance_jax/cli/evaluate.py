"""Scores a run or an NLI model on datasets, and prints each macro-F1 beside the majority's."""

from absl import flags

import stance_jax
from stance_jax.cli import shared_flags, table_flags


def define_flags(values: flags.FlagValues, arguments: list[str]) -> list[str]:
    shared_flags.required(values, "model", "A run's folder, or an NLI model's folder or name.")
    shared_flags.string(
        values, "datasets", "", "Names or tables, with commas between. By default the run's."
    )
    shared_flags.string(values, "split", "test", "train, dev or test.")
    shared_flags.string(values, "mapping", "weak", "For unseen datasets: weak, soft or hard.")
    shared_flags.string(
        values,
        "label_vectors",
        "",
        "An encoder, or a fastText, GloVe or SSWE text file, with which to compare label names. "
        "By default the model's own encoder.",
    )
    shared_flags.count(values, "limit", 0, "Score only this many rows of each dataset.")
    shared_flags.string(values, "output", "", "A JSON file for the full scores.")
    shared_flags.string(values, "predictions", "", "A table to write, with a row for each example.")
    table_flags.define_label_map(values)
    shared_flags.define_task(values)
    shared_flags.data_folders(values)
    return arguments


def run(values: flags.FlagValues) -> None:
    scores = stance_jax.evaluate(**shared_flags.given(values))
    print(f"{'dataset':<15} {'rows':>6} {'macro-F1':>9} {'95% interval':>17} {'majority':>9}")
    for name, score in scores["datasets"].items():
        interval = "{:.2f} to {:.2f}".format(*score["macro_f1_interval"])
        print(
            f"{name:<15} {score['rows']:>6} {score['macro_f1']:>9.2f} {interval:>17} "
            f"{score['majority_macro_f1']:>9.2f}"
        )
    print(f"{'mean':<15} {'':>6} {scores['mean_macro_f1']:>9.2f}")
