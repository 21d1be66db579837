"""Labels a table of any length, file to file."""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from tqdm import tqdm

from stance_jax import cache, files
from stance_jax.data import tables
from stance_jax.data.columns import Columns
from stance_jax.data.tables import Row, Table
from stance_jax.errors import StanceError
from stance_jax.inference import journal
from stance_jax.inference.loading import FLAGS, Model
from stance_jax.inference.readout import Readout
from stance_jax.log import log, progress
from stance_jax.records import OK

_DECIMALS = 8
_MOST_ROWS, _FEWEST_ROWS = 8192, 256
_CHARACTERS_PER_WINDOW = 2**25
_CPU_WEIGHTS_TIMES_ROWS = 5e10  # About a minute's work on two cores.

Cells = tuple[str, ...]  # What a model reads of a row.


@dataclasses.dataclass(frozen=True)
class Labeller:
    """What a job needs of a model."""

    labels: Sequence[str]
    flags: int  # How many things about a row are counted, for `report`.
    settings: Any  # JSON of all that decides the results.
    window: int  # Rows are sorted by length inside a window, and a kill loses one at most.
    read: Callable[[Row], Cells]
    status: Callable[..., str]
    score: Callable[[list[Any], Callable[[float], object]], tuple[np.ndarray, np.ndarray]]
    decide: Callable[[np.ndarray], list[str]]
    report: Callable[[np.ndarray], None]


class _Job:
    def __init__(self, labeller: Labeller, done: cache.Rows, bar: tqdm):
        self._labeller, self._done, self._bar = labeller, done, bar
        self.tally: Counter[str] = Counter()
        self.flag_counts = np.zeros(labeller.flags)

    def labelled(self, table: Table) -> Iterator[tuple[Row, list[Any]]]:
        rows = table.rows()
        fitting = _CHARACTERS_PER_WINDOW * table.row_count // max(table.characters, 1)
        size = max(min(self._labeller.window, fitting), 1)
        while window := list(itertools.islice(rows, size)):
            done = self._bar.n
            yield from zip(window, self._cells(list(map(self._labeller.read, window))), strict=True)
            self._bar.update(done + len(window) - self._bar.n)

    def _cells(self, inputs: list[Cells]) -> Iterator[list[Any]]:
        labeller = self._labeller
        statuses = [labeller.status(*cells) for cells in inputs]
        results = self._results([one for one, s in zip(inputs, statuses, strict=True) if s == OK])
        self.tally.update(statuses)
        flags, scores = np.split(results, [labeller.flags], axis=1)
        self.flag_counts += flags.sum(0)
        decided = zip(labeller.decide(scores), scores.tolist(), strict=True)
        blank = (None, [None] * len(labeller.labels))
        for status in statuses:
            label, probabilities = next(decided) if status == OK else blank
            yield [label, *probabilities, status]

    def _results(self, inputs: list[Cells]) -> np.ndarray:
        """For each input: its flags, then its probabilities."""
        labeller = self._labeller

        def compute(new: list[Cells]) -> Iterator[bytes]:
            flags, scores = labeller.score(new, lambda n: self._bar.update(int(n)))
            return (row.tobytes() for row in np.column_stack([flags, scores.round(_DECIMALS)]))

        found = self._done.results([journal.key(*cells) for cells in inputs], inputs, compute)
        flat = np.frombuffer(b"".join(found))
        return flat.reshape(len(inputs), labeller.flags + len(labeller.labels))


def run(labeller: Labeller, table: Table, output: Path) -> None:
    added: tables.Added = {"prediction": str, **{f"p_{label}": float for label in labeller.labels}}
    added["status"] = str
    tables.check_output(output, table, added)
    settings = files.json_digest(labeller.settings)
    with (
        journal.opened(output, settings, files.file_digest(table.path)) as done,
        progress("predicting", table.row_count, "row", lasting=True) as bar,
    ):
        files.remove_drafts(output)  # Of an attempt that was killed; the journal is our lock.
        job = _Job(labeller, done, bar)
        tables.write(output, table.source, added, job.labelled(table))
    tables.report_statuses(job.tally, output)
    labeller.report(job.flag_counts)


def _window_rows(model: Model) -> int:
    if jax.default_backend() != "cpu":
        return _MOST_ROWS
    weights = sum(weight.size for weight in model.network.weights.values())
    return int(np.clip(_CPU_WEIGHTS_TIMES_ROWS / weights, _FEWEST_ROWS, _MOST_ROWS))


def label_table(
    model: Model, readout: Readout, table: Table, columns: Columns, output: Path, out_of_fold: bool
) -> None:
    columns = columns.or_as_fitted(table, model.fitted.target_column, model.fitted.target)
    read = columns.reader(table)
    if readout.needs_target and columns.target is not None and not columns.target.strip():
        raise StanceError('This model needs a target. Name one with --target="...".')

    def score(rows: list[Any], on_progress: Callable[[float], object]) -> tuple[Any, Any]:
        scored = model.score(readout, rows, on_progress, out_of_fold)
        return scored.flags, scored.probabilities

    log.info(readout.explanation)
    settings = [model.identity, repr(readout), model.network.blueprint.max_length, out_of_fold]
    labeller = Labeller(
        labels=readout.labels,
        flags=FLAGS,
        settings=settings,
        window=_window_rows(model),
        read=read,
        status=readout.status,
        score=score,
        decide=readout.decide,
        report=model.report,
    )
    run(labeller, table, output)
