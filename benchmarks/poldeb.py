"""Looks for the reason why logistic regression on poldeb is far under Hardalov et al.'s 72.30.

python -m benchmarks.poldeb --manual_dir=raw
"""

import numpy as np
from absl import app, flags

from stance_jax.data.store import DataStore
from stance_jax.runtime import metrics
from stance_jax.runtime.records import SPLITS
from stance_jax.studies import markdown
from stance_jax.studies.hardalov.baselines import logistic_regression

_MANUAL_DIR = flags.DEFINE_string("manual_dir", "", "Raw files.")


def main(_: list[str]) -> None:
    store = DataStore("", _MANUAL_DIR.value)
    (choice,) = store.prepare("poldeb")
    train, dev, test = (store.read(choice, split) for split in SPLITS)
    every = [*train, *dev, *test]
    mixed = [every[i] for i in np.random.default_rng(0).permutation(len(every))]
    trials = {
        "as the paper describes": (train, test),
        "with the dev rows in training": ([*train, *dev], test),
        "with no target": [[one._replace(target="") for one in rows] for rows in (train, test)],
        "scored on dev": (train, dev),
        "a random split of the same sizes": (mixed[: len(train)], mixed[-len(test) :]),
        "with the dev and test rows in training": (every, test),
    }
    labels, table = list(choice.spec.labels), []
    for name, (learnt, scored) in trials.items():
        gold, predicted = [one.label for one in scored], logistic_regression(learnt, scored)
        table.append([name, f"{metrics.macro_f1(metrics.confusion(gold, predicted, labels)):.2f}"])
    print(markdown.table(["logistic regression", "macro-F1"], table))


if __name__ == "__main__":
    app.run(main)
