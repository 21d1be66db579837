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


def added_columns(labels: Sequence[str]) -> tables.Added:
    return {"prediction": str, **{f"p_{label}": float for label in labels}, "status": str}


def _window_rows(model: Model) -> int:
    """Rows are sorted by length inside a window, and a kill loses one window at most."""
    if jax.default_backend() != "cpu":
        return _MOST_ROWS
    weights = sum(weight.size for weight in model.network.weights.values())
    return int(np.clip(_CPU_WEIGHTS_TIMES_ROWS / weights, _FEWEST_ROWS, _MOST_ROWS))


@dataclasses.dataclass
class _Job:
    model: Model
    readout: Readout
    out_of_fold: bool
    read: Callable[[Row], tuple[str, str]]
    journal: cache.Rows
    bar: tqdm
    tally: Counter[str] = dataclasses.field(default_factory=Counter)
    flag_counts: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(FLAGS))

    def labelled(self, table: Table) -> Iterator[tuple[Row, list[Any]]]:
        rows = table.rows()
        fitting = _CHARACTERS_PER_WINDOW * table.row_count // max(table.characters, 1)
        size = max(min(_window_rows(self.model), fitting), 1)
        while window := list(itertools.islice(rows, size)):
            done = self.bar.n
            yield from zip(window, self._cells(list(map(self.read, window))), strict=True)
            self.bar.update(done + len(window) - self.bar.n)

    def _cells(self, inputs: list[tuple[str, str]]) -> Iterator[list[Any]]:
        statuses = [self.readout.status(*pair) for pair in inputs]
        results = self._results([pair for pair, s in zip(inputs, statuses, strict=True) if s == OK])
        self.tally.update(statuses)
        flags, scores = np.split(results, [FLAGS], axis=1)
        self.flag_counts += flags.sum(0)
        decided = zip(self.readout.decide(scores), scores.tolist(), strict=True)
        blank = (None, [None] * len(self.readout.labels))
        for status in statuses:
            label, probabilities = next(decided) if status == OK else blank
            yield [label, *probabilities, status]

    def _results(self, inputs: list[tuple[str, str]]) -> np.ndarray:
        """For each input: its flags, then its probabilities."""
        keys = [journal.key(*pair) for pair in inputs]
        known = self.journal.find(list(set(keys)))
        new = {key: pair for key, pair in zip(keys, inputs, strict=True) if key not in known}
        scored = self.model.score(
            self.readout, list(new.values()), lambda n: self.bar.update(int(n)), self.out_of_fold
        )
        columns = [scored.flags, scored.probabilities.round(_DECIMALS)]
        fresh = dict(zip(new, (row.tobytes() for row in np.column_stack(columns)), strict=True))
        self.journal.add(fresh.items())
        known |= fresh
        flat = np.frombuffer(b"".join(known[key] for key in keys))
        return flat.reshape(len(keys), FLAGS + len(self.readout.labels))


def label_table(
    model: Model, readout: Readout, table: Table, columns: Columns, output: Path, out_of_fold: bool
) -> None:
    columns = columns.or_as_fitted(table, model.fitted.target_column, model.fitted.target)
    read = columns.reader(table)
    if readout.needs_target and columns.target is not None and not columns.target.strip():
        raise StanceError('This model needs a target. Name one with --target="...".')
    added = added_columns(readout.labels)
    tables.check_output(output, table, added)
    log.info(readout.explanation)
    blueprint = model.network.blueprint
    settings = [model.identity, repr(readout), blueprint.max_length, out_of_fold]
    with (
        journal.opened(output, files.json_digest(settings), files.file_digest(table.path)) as done,
        progress("predicting", table.row_count, "row", lasting=True) as bar,
    ):
        files.remove_drafts(output)  # Of an attempt that was killed; the journal is our lock.
        job = _Job(model, readout, out_of_fold, read, done, bar)
        tables.write(output, table.source, added, job.labelled(table))
    tables.report_statuses(job.tally, output)
    model.report(job.flag_counts)
