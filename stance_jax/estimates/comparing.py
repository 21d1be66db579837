"""Whether one model's macro-F1 is above another's on the same rows."""

import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from stance_jax.runtime import metrics
from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.log import log
from stance_jax.runtime.records import label_key
from stance_jax.tables import Table, columns

_DRAWS = 9999
_DRAWS_AT_ONCE = 500
_IDENTIFYING = ("dataset", "text", "target")

Cells = Counter[tuple[str, str, str]]  # By gold label, and each model's prediction.


def paired_counts(first: Table, second: Table, names: Sequence[str]) -> dict[str, Cells]:
    """By group. `names` are the gold column, the predicted one and, if any, that of the groups."""
    if first.row_count != second.row_count:
        raise StanceError(
            f"The tables have {first.row_count} and {second.row_count} rows. A paired test needs "
            "the same rows in the same order."
        )
    gold, predicted, *by = names
    alike = [gold, *by, *(name for name in _IDENTIFYING if first.has(name) and second.has(name))]
    both = zip(first.texts(predicted, *alike), second.texts(predicted, *alike), strict=True)
    groups: dict[str, Cells] = {}
    for number, rows in enumerate(both, start=1):
        (guess, *ours), (other_guess, *theirs) = (
            [label_key(unicodedata.normalize("NFC", cell)) for cell in row] for row in rows
        )
        if differing := [n for n, a, b in zip(alike, ours, theirs, strict=True) if a != b]:
            raise StanceError(
                f"The tables differ in the {differing[0]!r} of their row {number}. A paired test "
                "needs the same rows in the same order."
            )
        if ours[0]:
            groups.setdefault(ours[1] if by else "", Counter())[ours[0], guess, other_guess] += 1
    if not groups:
        raise StanceError("No row has a gold label. Fill in some, or name another --gold_column.")
    cells = [cell for counts in groups.values() for cell in counts]
    guesses, golds = {one for cell in cells for one in cell[1:]}, {cell[0] for cell in cells}
    if strangers := sorted(guesses - golds - {""}):
        log.warning(f"Predicted, but never a gold label: {', '.join(strangers)}.")
    return groups


def _differences(cells: Cells, generator: np.random.Generator) -> tuple[float, np.ndarray]:
    """The observed difference, and [2, draws]: with rows resampled, and with the models swapped."""
    labels = sorted({label for cell in cells for label in cell} - {""})
    columns.require_few_labels(len(labels), "the compared columns")
    gold, first, second = np.array([[[*labels, ""].index(label) for label in c] for c in cells]).T
    counts = np.array(list(cells.values()))

    def f1(kept: np.ndarray, swapped: np.ndarray, own: np.ndarray, other: np.ndarray) -> np.ndarray:
        confusions = np.zeros((len(kept), len(labels), len(labels) + 1), np.int64)
        draw = np.arange(len(kept))[:, None]
        np.add.at(confusions, (draw, gold, own), kept)
        np.add.at(confusions, (draw, gold, other), swapped)
        return metrics.macro_f1(confusions)

    def difference(kept: np.ndarray, swapped: np.ndarray) -> np.ndarray:
        return f1(kept, swapped, second, first) - f1(kept, swapped, first, second)

    draws = []
    for done in range(0, _DRAWS, _DRAWS_AT_ONCE):
        size = min(_DRAWS_AT_ONCE, _DRAWS - done)
        resampled = generator.multinomial(counts.sum(), counts / counts.sum(), size)
        swapped = generator.binomial(counts, 0.5, (size, len(counts)))
        draws.append([difference(resampled, 0 * swapped), difference(counts - swapped, swapped)])
    return float(difference(counts[None], 0 * counts[None])[0]), np.concatenate(draws, axis=1)


def paired_test(groups: Mapping[str, Cells]) -> dict[str, Any]:
    """Of the mean over the groups: a 95% paired bootstrap, and a two-sided permutation test."""
    generator = np.random.default_rng(0)
    observed, draws = zip(
        *(_differences(groups[g], generator) for g in sorted(groups)), strict=True
    )
    difference, (resampled, by_chance) = float(np.mean(observed)), np.mean(draws, axis=0)
    low, high = np.percentile(resampled, [2.5, 97.5]).tolist()
    as_large = int(np.sum(np.abs(by_chance) >= abs(difference) - 1e-9))
    return {"difference": difference, "low": low, "high": high, "p": (1 + as_large) / (1 + _DRAWS)}
