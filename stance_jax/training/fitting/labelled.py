"""A table's labelled rows, and their folds."""

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse.csgraph

from stance_jax.domain.records import Example
from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.log import log
from stance_jax.tables import Row, Table, spelling
from stance_jax.training.fitting import copies

_FEW_EXAMPLES = 5


@dataclass(frozen=True)
class Labelled:
    examples: list[Example]
    row_numbers: list[int]
    labels: list[str]
    pairs: bool = False
    is_from_llm: bool = False

    @property
    def classes(self) -> np.ndarray:
        return np.array([self.labels.index(example.label) for example in self.examples])

    @functools.cached_property
    def texts(self) -> np.ndarray:
        """A number for each row, equal for rows with copies or near copies of a text.

        Pairs that share a text, directly or through other pairs, get the same number.
        """
        texts = [text for example in self.examples for text in self.texts_of(example)]
        each = 1 + self.pairs
        for find in copies.near, copies.exact:
            ends = find(texts) // each
            links = scipy.sparse.coo_array(
                (np.ones(ends.shape[1]), ends), (len(self.examples),) * 2
            )
            numbers = scipy.sparse.csgraph.connected_components(links, directed=False)[1]
            if 2 * np.bincount(numbers).max() <= len(numbers):  # Or all follow one template.
                break
        return numbers

    def texts_of(self, example: Example) -> tuple[str, ...]:
        return (example.text, example.target) if self.pairs else (example.text,)


def _check_classes(counts: Counter[str], column: str) -> None:
    listed = ", ".join(f"{label} {count}" for label, count in sorted(counts.items())) or "none"
    if len(counts) < 2:
        raise StanceError(
            f"Learning needs two or more labels, and the column {column!r} has: {listed}. "
            "Label more rows."
        )
    log.info(f"Labelled rows: {counts.total()} ({listed}).")
    if rare := [f"{label} ({n})" for label, n in counts.items() if n < _FEW_EXAMPLES]:
        log.warning(f"Too few examples to learn or to score well: {', '.join(rare)}. Label more.")


def read(
    table: Table,
    read_row: Callable[[Row], tuple[str, str]],
    column: str,
    needs_target: bool,
    pairs: bool,
    named: Sequence[str] = (),
) -> Labelled:
    """With `needs_target`, a row without one is left out, unless no row has one."""
    label_of = spelling.label_reader(table, column, named)
    labelled_rows = ((row, label) for row in table.rows() if (label := label_of(row)))
    found = [(row.number, Example(*read_row(row), label)) for row, label in labelled_rows]

    needs_target = needs_target and any(example.target for _, example in found)
    usable = [(n, e) for n, e in found if e.text.strip() and (e.target or not needs_target)]
    if len(usable) < len(found):
        log.warning(
            f"Labelled rows left out for an empty text or target: {len(found) - len(usable)}."
        )
    examples = [example for _, example in usable]
    counts = Counter(example.label for example in examples)
    _check_classes(counts, column)
    if is_from_llm := spelling.is_from_llm(table, column):
        log.info("These are an LLM's labels, so the scores below are agreement with it.")
    labelled = Labelled(examples, [n for n, _ in usable], sorted(counts), pairs, is_from_llm)
    if labelled.texts.max() == 0:
        raise StanceError(
            "Every labelled row shares a text with the others, so none can be held out. "
            "Check the text columns."
        )
    return labelled


def assign_folds(classes: np.ndarray, texts: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each row's fold. Copies of a text share one, and each label is dealt out evenly.

    scikit-learn's stratified splitters refuse the very small classes that users do bring.
    """
    _, first_row, group = np.unique(texts, return_index=True, return_inverse=True)
    shuffled = np.random.default_rng(seed).permutation(len(first_row))
    dealt = shuffled[np.argsort(classes[first_row][shuffled], kind="stable")]
    return (np.argsort(dealt) % count)[group]


def cross_predict(
    folds: np.ndarray, predict: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> np.ndarray:
    """`predict(train rows, test rows)` for each fold, gathered in row order."""
    tests: Sequence[np.ndarray] = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
    parts = [predict(np.setdiff1d(np.arange(len(folds)), test), test) for test in tests]
    return np.concatenate(parts)[np.argsort(np.concatenate(tests))]
