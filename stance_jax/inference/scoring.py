"""The metrics of a table's predictions."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from stance_jax import metrics
from stance_jax.errors import StanceError
from stance_jax.inference import meanings
from stance_jax.inference.tally import Tally
from stance_jax.log import log
from stance_jax.records import NEGATIVE, POSITIVE


def score(tally: Tally, label_map: Mapping[str, str]) -> dict[str, Any]:
    """Rows with a gold label are scored. One with no prediction counts as wrong."""
    labelled = {(gold, guess): n for (_, gold, guess), n in tally.counts.items() if gold}
    if not labelled:
        raise StanceError("No row has a gold label. Fill in some, or name another --gold_column.")
    labels = [label for label in tally.labels if any(label in pair for pair in labelled)]
    counts = np.zeros((len(labels), len(labels) + 1), np.int64)
    for (gold, guess), n in labelled.items():
        counts[labels.index(gold), [*labels, ""].index(guess)] = n

    report = metrics.report(counts, labels)
    if missing := report["rows_without_prediction"]:
        log.warning(f"Rows with a gold label and no prediction, counted as wrong: {missing}.")
    if strangers := [label for label in labels if not report["labels"][label]["support"]]:
        log.warning(f"Predicted, but never a gold label: {', '.join(strangers)}.")

    label_map = meanings.by_label(meanings.only_of(label_map, tally.labels), tally.labels)
    groups = meanings.groups_of(labels, label_map)
    sides = [[label for label in labels if groups[label] == side] for side in (POSITIVE, NEGATIVE)]
    has_sides = all(len(side) == 1 for side in sides)
    two_sides = sum(report["labels"][side[0]]["f1"] for side in sides) / 2 if has_sides else None
    unlabelled = tally.counts.total() - report["rows"]
    return report | {"favor_against_f1": two_sides, "rows_without_gold": unlabelled}
