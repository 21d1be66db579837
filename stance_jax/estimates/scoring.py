"""The metrics of a table's predictions."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from stance_jax.estimates.tally import Tally
from stance_jax.labels import meanings
from stance_jax.runtime import metrics
from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.log import log
from stance_jax.runtime.records import NEGATIVE, POSITIVE

_MOST_GROUPS = 1000


def _report(
    cells: Counter[tuple[str, str]], tally: Tally, groups: Mapping[str, str]
) -> dict[str, Any]:
    labelled = {pair: n for pair, n in cells.items() if pair[0]}
    labels = [label for label in tally.labels if any(label in pair for pair in labelled)]
    counts = np.zeros((len(labels), len(labels) + 1), np.int64)
    for (gold, guess), n in labelled.items():
        counts[labels.index(gold), [*labels, ""].index(guess)] = n

    report = metrics.report(counts, labels)
    sides = [[label for label in labels if groups[label] == side] for side in (POSITIVE, NEGATIVE)]
    has_sides = all(len(side) == 1 for side in sides)
    two_sides = sum(report["labels"][side[0]]["f1"] for side in sides) / 2 if has_sides else None
    return report | {
        "favor_against_f1": two_sides,
        "rows_without_gold": cells.total() - report["rows"],
    }


def score(tally: Tally, label_map: Mapping[str, str], by: str = "") -> dict[str, Any]:
    """Rows with a gold label are scored. One with no prediction counts as wrong."""
    whole: Counter[tuple[str, str]] = Counter()
    parts: dict[str, Counter[tuple[str, str]]] = {}
    for (group, gold, guess), n in tally.counts.items():
        whole[gold, guess] += n
        parts.setdefault(group, Counter())[gold, guess] += n
    scored = sorted(name for name, cells in parts.items() if any(gold for gold, _ in cells))
    if not scored:
        raise StanceError("No row has a gold label. Fill in some, or name another --gold_column.")
    if len(parts) > _MOST_GROUPS:
        raise StanceError(f"{by!r} has over {_MOST_GROUPS:,} groups. Name a column with fewer.")
    label_map = meanings.by_label(meanings.only_of(label_map, tally.labels), tally.labels)
    groups = meanings.groups_of(tally.labels, label_map)

    report = _report(whole, tally, groups)
    if missing := report["rows_without_prediction"]:
        log.warning(f"Rows with a gold label and no prediction, counted as wrong: {missing}.")
    if strangers := [label for label, own in report["labels"].items() if not own["support"]]:
        log.warning(f"Predicted, but never a gold label: {', '.join(strangers)}.")
    if unscored := len(parts) - len(scored):
        log.warning(f"Groups left out for having no gold label: {unscored}.")
    if by:
        own = {name: _report(parts[name], tally, groups) for name in scored}
        mean = float(np.mean([one["macro_f1"] for one in own.values()]))
        return {"mean_macro_f1": mean} | report | {"groups": own}
    return report
