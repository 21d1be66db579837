"""Labels a table of any length, file to file."""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from tqdm import tqdm

from stance_jax import tables
from stance_jax.domain.records import OK, Pending, Share
from stance_jax.inference import hidden_names, journal, language
from stance_jax.labels.readout import Readout
from stance_jax.model import FLAGS, SPAN, Model, passage_of
from stance_jax.runtime import cache, files, provenance
from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.log import log, progress
from stance_jax.runtime.provenance import Fingerprint
from stance_jax.tables import Row, Table
from stance_jax.tables.columns import Columns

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
    columns: Any  # JSON of where in a table it looks.
    window: int  # Rows are sorted by length inside a window, and a kill loses two at most.
    read: Callable[[Row], Cells]
    status: Callable[..., str]
    # Given inputs and a progress callback; its result is their flags and probabilities.
    start: Callable[[list[Any], Callable[[float], object]], Pending[tuple[np.ndarray, np.ndarray]]]
    decide: Callable[[np.ndarray], list[str]]
    report: Callable[[np.ndarray], None]
    gives_passages: bool = False
    facts: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # For a report's methods.


class _Entry(NamedTuple):
    row: Row
    cells: Cells
    status: str
    key: bytes


class _Window(NamedTuple):
    entries: list[_Entry]
    new: Collection[bytes]  # The keys of the rows that are being computed.
    pending: Pending[tuple[np.ndarray, np.ndarray]] | None


class _Job:
    def __init__(self, labeller: Labeller, table: Table, done: cache.Store, bar: tqdm):
        self._labeller, self._table, self._done, self._bar = labeller, table, done, bar
        self.tally: Counter[str] = Counter()
        self.fingerprint = Fingerprint()
        self.flag_counts = np.zeros(labeller.flags)

    def computed(self, share: Share | None = None) -> Iterator[list[_Entry]]:
        """Yields each window once the journal has its rows, and the device has the next one."""
        table, entries = self._table, self._entries(share)
        fitting = _CHARACTERS_PER_WINDOW * table.row_count // max(table.characters, 1)
        size = max(min(self._labeller.window, fitting), 1)
        earlier = self._begin(list(itertools.islice(entries, size)), under_way=())
        while earlier.entries:
            later = self._begin(list(itertools.islice(entries, size)), earlier.new)
            if earlier.pending:
                flags, scores = earlier.pending()
                results = np.column_stack([flags, scores.round(_DECIMALS)])
                self._done.add(zip(earlier.new, map(np.ndarray.tobytes, results), strict=True))
            yield earlier.entries
            earlier = later

    def labelled(self) -> Iterator[tuple[Row, list[Any]]]:
        labeller = self._labeller
        blank: tuple[None, list[Any], np.ndarray] = (
            None,
            [None] * len(labeller.labels),
            np.empty(0),
        )
        for entries in self.computed():
            keys = [entry.key for entry in entries if entry.status == OK]
            found = self._done.find(list(set(keys)))
            stored = np.frombuffer(b"".join(found[key] for key in keys))
            results = stored.reshape(len(keys), labeller.flags + len(labeller.labels))
            flags, scores = np.split(results, [labeller.flags], axis=1)
            self.flag_counts += flags.sum(0)
            self.tally.update(entry.status for entry in entries)
            decided = zip(labeller.decide(scores), scores.tolist(), flags, strict=True)
            for entry in entries:
                label, probabilities, own = next(decided) if entry.status == OK else blank
                if label is not None:
                    self.fingerprint.add(label, max(probabilities))
                cells = [label, *probabilities, entry.status]
                if labeller.gives_passages:
                    cells.append(tables.Inert(passage_of(entry.cells[0], own)) or None)
                yield entry.row, cells

    def _entries(self, share: Share | None) -> Iterator[_Entry]:
        for row in self._table.rows():
            cells = self._labeller.read(row)
            key = journal.key(*cells)
            if share is None or journal.is_in(share, key):
                yield _Entry(row, cells, self._labeller.status(*cells), key)
            else:
                self._bar.update()

    def _begin(self, entries: list[_Entry], under_way: Collection[bytes]) -> _Window:
        wanted = {e.key: e.cells for e in entries if e.status == OK and e.key not in under_way}
        known = self._done.find(list(wanted))
        new = {key: cells for key, cells in wanted.items() if key not in known}
        self._bar.update(len(entries) - len(new))
        pending = self._labeller.start(list(new.values()), self._advance) if new else None
        return _Window(entries, new.keys(), pending)

    def _advance(self, rows: float) -> None:
        self._bar.update(min(rows, self._bar.total - self._bar.n))  # Fractions may add up to more.


def run(
    labeller: Labeller,
    table: Table,
    output: Path | None,
    share: Share | None,
    record: Path | None = None,
) -> Any:
    """A share only fills its journal. A job with no share gathers those, and writes the table."""
    added: tables.Added = {"prediction": str, **{f"p_{label}": float for label in labeller.labels}}
    added |= dict.fromkeys(["status", *["passage"] * labeller.gives_passages], str)
    tables.check_output(output, table, added)
    digests = (
        files.json_digest(labeller.settings),
        files.json_digest([table.digest(), labeller.columns]),
    )
    with (
        journal.of_share(output, *digests, share)
        if share and output
        else journal.opened(output, *digests) as done,
        progress("predicting", table.row_count, "row", lasting=True) as bar,
    ):
        job = _Job(labeller, table, done, bar)
        if share:
            for _ in job.computed(share):
                pass
            return output
        if output:
            files.remove_drafts(output)  # Of an attempt that was killed; the journal is our lock.
        labelled = tables.deliver(output, table, added, job.labelled())
    tables.report_statuses(job.tally, output)
    labeller.report(job.flag_counts)
    if labeller.facts:
        provenance.keep(str(job.fingerprint), labeller.facts, record)
    return labelled


def _window_rows(model: Model) -> int:
    if jax.default_backend() != "cpu":
        return _MOST_ROWS
    weights = sum(w.size for name, w in model.params.items() if name != "encoder.words.embedding")
    return int(np.clip(_CPU_WEIGHTS_TIMES_ROWS / weights, _FEWEST_ROWS, _MOST_ROWS))


def labeller(
    model: Model,
    readout: Readout,
    table: Table,
    columns: Columns,
    out_of_fold: bool,
    precision: str | None,
    in_windows: bool,
    names_to_hide: Sequence[str],
) -> Labeller:
    columns = columns.or_as_fitted(table, model.fitted.target_column, model.fitted.target)
    read = columns.reader(table)
    if readout.needs_target and columns.target is not None and not columns.target.strip():
        raise StanceError('This model needs a target. Name one with --target="...".')

    if columns.parent and model.fitted.learnt_texts:
        raise StanceError("That run has learnt from posts alone. Leave out --parent_column.")
    if names_to_hide:
        if model.fitted.learnt_texts:
            raise StanceError("That run has learnt from posts with names. Leave out --hide_names.")
        read = hidden_names.reader(read, table, names_to_hide)

    log.info(readout.explanation)
    language.warn_unless_read(model.task.tokenizer, (read(row)[0] for row in table.rows()))
    start = model.start_in_windows if in_windows else model.start_scoring
    identity = model.pinned or model.identity  # Each host's download has its own file times.
    settings = [identity, repr(readout), model.task.max_length, out_of_fold]
    if precision:  # As it was asked for, so that hosts for which `auto` differs can share a job.
        settings.append(precision)
    if names_to_hide:
        settings.append(sorted(names_to_hide))
    return Labeller(
        labels=readout.labels,
        flags=FLAGS + SPAN * in_windows,
        settings=settings + ["windows"] * in_windows,
        columns=dataclasses.astuple(columns)[
            : 4 + bool(columns.parent)
        ],  # As stored shares have it.
        window=_window_rows(model),
        read=read,
        status=readout.status,
        start=lambda rows, advance: start(readout, rows, advance, out_of_fold),
        decide=readout.decide,
        report=lambda counts: model.report(counts, offer_windows=not (in_windows or columns.pair)),
        gives_passages=in_windows,
        facts={
            "model": model.in_words,
            "wording": readout.explanation,
            "target": columns.target,
            "precision": model.precision,
            "max_length": model.task.max_length,
            "in_windows": in_windows,
            "with_parent": bool(columns.parent),
            "hidden_names": list(names_to_hide),
            "texts_learnt": len(model.fitted.learnt_texts),
            "out_of_fold": out_of_fold,
        },
    )
