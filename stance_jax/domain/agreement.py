"""How well coders agree. Votes are [items, coders] indices of labels, or -1."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import sklearn.metrics

from stance_jax.domain.metrics import BOOTSTRAP_SAMPLES

MODEL = "model"


def tally(votes: np.ndarray, labels: int) -> np.ndarray:  # [items, labels]
    return np.sum(votes[:, :, None] == np.arange(labels), axis=1)


def majority(votes: np.ndarray, labels: int) -> np.ndarray:
    """The label that over half of an item's coders gave, or -1."""
    counts = tally(votes, labels)
    return np.where(2 * counts.max(1) > counts.sum(1), counts.argmax(1), -1)


def is_disputed(votes: np.ndarray, labels: int) -> np.ndarray:
    return np.count_nonzero(tally(votes, labels), axis=1) > 1


def _alpha(kinds: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Krippendorff's, for nominal labels, from distinct tallies and how often each occurs."""
    coders, totals = kinds.sum(1), times @ kinds
    observed = times @ ((coders**2 - np.sum(kinds**2, axis=1)) / (coders - 1))
    everyone = totals.sum(-1)
    with np.errstate(invalid="ignore", divide="ignore"):
        return 1 - observed * (everyone - 1) / (everyone**2 - np.sum(totals**2, axis=-1))


def alpha(votes: np.ndarray, labels: int) -> dict[str, Any]:
    """With a 95% interval from resampling the items. None where one label is all there is."""
    counts = tally(votes, labels)
    counts = counts[:, np.lexsort(counts)] if len(counts) else counts  # Whatever the labels' order.
    kinds, times = np.unique(counts[counts.sum(1) > 1], axis=0, return_counts=True)
    found = {"alpha": None, "alpha_interval": None, "rows_compared": int(times.sum())}
    if not len(kinds) or not np.isfinite(value := _alpha(kinds, times)):
        return found
    draws = np.random.default_rng(0).multinomial(
        times.sum(), times / times.sum(), BOOTSTRAP_SAMPLES
    )
    interval = np.nanpercentile(_alpha(kinds, draws), [2.5, 97.5])
    return found | {"alpha": float(value), "alpha_interval": interval.tolist()}


def _pair(first: np.ndarray, second: np.ndarray, labels: Sequence[str]) -> dict[str, Any] | None:
    both = (first >= 0) & (second >= 0)
    if not both.any():
        return None
    votes = first[both], second[both]
    counts = sklearn.metrics.confusion_matrix(*votes, labels=range(len(labels)))
    is_defined = len(np.unique(votes)) > 1
    rows = zip(labels, counts.tolist(), strict=True)
    return {
        "rows": int(counts.sum()),
        "observed": float(np.trace(counts) / counts.sum()),
        "kappa": float(sklearn.metrics.cohen_kappa_score(*votes)) if is_defined else None,
        "confusion": {label: dict(zip(labels, row, strict=True)) for label, row in rows},
    }


def _among(
    votes: np.ndarray, coders: Sequence[str], labels: Sequence[str], chosen: Any
) -> dict[str, Any]:
    pairs = {
        f"{coders[i]} / {coders[j]}": pair
        for i, j in chosen
        if (pair := _pair(votes[:, i], votes[:, j], labels))
    }
    kappas = [pair["kappa"] for pair in pairs.values() if pair["kappa"] is not None]
    mean = float(np.mean(kappas)) if kappas else None
    return alpha(votes, len(labels)) | {"kappa": mean, "pairs": pairs}


def measure(
    votes: np.ndarray, coders: Sequence[str], labels: Sequence[str], model: np.ndarray | None = None
) -> dict[str, Any]:
    """`kappa` is the mean of the pairs' Cohen's kappas."""
    count = len(coders)
    found = _among(votes, coders, labels, itertools.combinations(range(count), 2))
    found["coders"] = dict(zip(coders, np.sum(votes >= 0, axis=0).tolist(), strict=True))
    if model is not None:
        with_model = ((i, count) for i in range(count))
        found[MODEL] = _among(np.column_stack([votes, model]), [*coders, MODEL], labels, with_model)
    return found
