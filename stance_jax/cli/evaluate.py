"""Scores a run or an NLI model on datasets, and prints each macro-F1 beside the majority's."""

from typing import Any

import stance_jax

PURPOSES = {
    "model": "A run's folder, or an NLI model's folder or name.",
    "datasets": "Names or tables, with commas between. By default the run's.",
    "split": "train, dev or test.",
    "mapping": "For unseen datasets: weak, soft or hard.",
    "label_vectors": (
        "An encoder, or a fastText, GloVe or SSWE text file, with which to compare label names. "
        "By default the model's own encoder."
    ),
    "limit": "Score only this many rows of each dataset.",
    "output": "A JSON file for the full scores.",
    "predictions": "A table to write, with a row for each example.",
}


def run(**given: Any) -> None:
    scores = stance_jax.evaluate(**given)
    print(f"{'dataset':<15} {'rows':>6} {'macro-F1':>9} {'95% interval':>17} {'majority':>9}")
    for name, score in scores["datasets"].items():
        interval = "{:.2f} to {:.2f}".format(*score["macro_f1_interval"])
        print(
            f"{name:<15} {score['rows']:>6} {score['macro_f1']:>9.2f} {interval:>17} "
            f"{score['majority_macro_f1']:>9.2f}"
        )
    print(f"{'mean':<15} {'':>6} {scores['mean_macro_f1']:>9.2f}")
