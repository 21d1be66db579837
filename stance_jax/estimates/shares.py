"""Each label's share of a table, corrected for the classifier's errors.

This is prediction-powered inference. With labels as one-hot vectors, over the n gold rows among
all N,

    share = mean_n(gold) + weights @ (mean_N(predicted) - mean_n(predicted)).

The weights of least variance are the rates of each gold label given each prediction. With them the
shares lie between 0 and 1 and sum to 1, and a useless classifier leaves the gold rows' own shares.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.special

from stance_jax.estimates.tally import Tally
from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.log import log

ALL, BLANK_GROUP = "all", "(blank)"
MIN_GOLD_ROWS = 30
MAX_GROUPS = 1000
_Z = 1.959964  # 95%
_PSEUDO_COUNT = 0.5
_SUSPICIOUS_P = 0.001


class Estimate(NamedTuple):  # each [L]
    share: np.ndarray
    low: np.ndarray
    high: np.ndarray


def wilson(share: np.ndarray, rows: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    centre = share + _Z**2 / (2 * rows)
    margin = _Z * np.sqrt(share * (1 - share) / rows + (_Z / (2 * rows)) ** 2)
    scale = 1 + _Z**2 / rows
    return np.clip((centre - margin) / scale, 0, share), np.clip(
        (centre + margin) / scale, share, 1
    )


def estimate(confusion: np.ndarray, predicted: np.ndarray) -> Estimate:
    """From the gold rows' [L, L] counts, gold by predicted, and all rows' [L] predictions."""
    n, total, checked = confusion.sum(), predicted.sum(), confusion.sum(0)
    gold_shares = confusion.sum(1, keepdims=True) / n
    weights = np.where(checked > 0, confusion / np.maximum(checked, 1), gold_shares)
    share = np.clip(weights @ (predicted / total), 0, 1)  # The formula above, simplified.

    # Half a row is added to each count: a sample that happens to show no error must not give an
    # interval of no width.
    rates = (confusion + _PSEUDO_COUNT) / (checked + 2 * _PSEUDO_COUNT)
    overall = (n * share + 3 * _PSEUDO_COUNT) / (n + 6 * _PSEUDO_COUNT)
    unchecked = 1 / np.maximum(checked, 1) - 1 / np.maximum(predicted, 1)
    gold_variance = overall * (1 - overall)
    variance = (rates * (1 - rates)) @ (
        (predicted / total) ** 2 * unchecked
    ) + gold_variance / total
    # Wilson's interval, for as many gold rows as would give this variance alone.
    return Estimate(share, *wilson(share, gold_variance / variance))


def _sample_looks_chosen(sample: np.ndarray, predicted: np.ndarray) -> bool:
    """A chi-squared test of the gold rows' predictions against the other rows'."""
    counts = np.stack([sample, predicted - sample])[:, predicted > 0]
    expected = np.outer(counts.sum(1), counts.sum(0)) / counts.sum()
    counts, expected = (x[:, expected.min(0) >= 5] for x in (counts, expected))
    if counts.shape[1] < 2:
        return False
    statistic = np.sum((counts - expected) ** 2 / expected)
    return bool(scipy.special.chdtrc(counts.shape[1] - 1, statistic) < _SUSPICIOUS_P)


def _group_report(group: str, labels: list[str], counts: np.ndarray) -> dict[str, dict[str, Any]]:
    """`counts` is [L + 1, L]; its last row holds the rows with no gold label."""
    confusion, predicted = counts[:-1], counts.sum(0)
    gold_rows, warning = int(confusion.sum()), None
    columns: dict[str, list[Any]] = {name: [None] * len(labels) for name in Estimate._fields}
    if gold_rows < MIN_GOLD_ROWS:
        warning = f"too few gold rows for a corrected share: {gold_rows} of {MIN_GOLD_ROWS} needed"
    else:
        columns = {name: x.tolist() for name, x in estimate(confusion, predicted)._asdict().items()}
        if _sample_looks_chosen(confusion.sum(0), predicted):
            warning = "the gold rows do not look like a random sample, so the share may be biased"
    if warning:
        log.warning(f"Group {group}: {warning}.")
    return {
        label: {
            **{name: column[i] for name, column in columns.items()},
            "raw": float(predicted[i] / predicted.sum()),
            "rows": int(predicted.sum()),
            "gold_rows": gold_rows,
            **({"warning": warning} if warning else {}),
        }
        for i, label in enumerate(labels)
    }


def shares(tally: Tally, by: str) -> dict[str, dict[str, dict[str, Any]]]:
    """`{GROUP: {LABEL: {"share", "low", "high", "raw", ...}}}`, among rows with a prediction."""
    labels = tally.labels
    if len({group for group, _, _ in tally.counts}) > MAX_GROUPS:
        raise StanceError(f"The column {by!r} has over {MAX_GROUPS} groups. Use a coarser one.")
    if left_out := sum(n for (_, _, guess), n in tally.counts.items() if not guess):
        log.warning(f"Rows without a prediction, left out: {left_out}.")
    if left_out == tally.counts.total():
        raise StanceError("No row has a prediction. Run `predict`, or name --predicted_column.")

    groups = {ALL: np.zeros((len(labels) + 1, len(labels)), np.int64)}
    for (group, gold, guess), n in sorted(tally.counts.items()):
        if guess:
            own = {ALL: f"{by}={ALL}", "": BLANK_GROUP}.get(group, group)
            for name in [ALL, own] if by else [ALL]:
                counts = groups.setdefault(name, np.zeros_like(groups[ALL]))
                counts[[*labels, ""].index(gold), labels.index(guess)] += n
    everything = groups[ALL]
    if everything[:-1].any() and not (everything[:-1].sum(1) * everything.sum(0)).any():
        raise StanceError(
            f"The gold and predicted columns share no label ({', '.join(labels)}). "
            "Predict with the gold column's own labels."
        )
    return {group: _group_report(group, labels, counts) for group, counts in groups.items()}
