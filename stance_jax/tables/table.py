"""A table of any format, checked whole before any work is spent on it."""

import importlib
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from stance_jax.runtime import files
from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.log import log
from stance_jax.runtime.records import OK, label_key
from stance_jax.tables import base
from stance_jax.tables.base import Added, ReadOptions, Row, Source

_FORMATS = {
    ".csv": "delimited",
    ".tsv": "delimited",
    ".txt": "delimited",
    ".jsonl": "json_lines",
    ".ndjson": "json_lines",
    ".parquet": "parquet",
    ".xlsx": "excel",
}


SUFFIXES = tuple(_FORMATS)


def _format(path: Path) -> ModuleType:
    """Imported on demand: a CSV file should not wait for Arrow."""
    if path.suffix.lower() not in _FORMATS:
        raise StanceError(f"{path} must end in one of {', '.join(_FORMATS)}. Save it as one.")
    return importlib.import_module(f"{__package__}.{_FORMATS[path.suffix.lower()]}")


@dataclass
class _InMemory:
    path: Path
    columns: list[str]
    cells: list[Sequence[Any]]

    def rows(self) -> Iterator[Row]:
        return (Row(number, cells) for number, cells in enumerate(self.cells, start=1))


class Table:
    """Streams its rows, as often as asked. Columns are found whatever their case or spacing."""

    def __init__(
        self, given: Any, wanted: Sequence[str], options: ReadOptions, is_checked: bool = True
    ):
        self.frame: Any = None  # The source, where that is a caller's data frame.
        if isinstance(given, str | os.PathLike):
            if not (path := files.on_disk(os.fspath(given))).is_file():
                raise StanceError(f"There is no file {path}.")
            self.source: Source = _format(path).Reader(path, wanted, options)
        else:
            from stance_jax.tables import frames

            self.source = self.frame = frames.Reader(given)
        self.path = self.source.path
        self.columns, self._options = self.source.columns, options
        for name in wanted:
            self.index(name)
        self.row_count = 0
        self.longest_cell = 0
        self.characters = 0
        for row in self.rows() if is_checked else ():
            self.row_count += 1
            self._measure(row)

    def rows(self) -> Iterator[Row]:
        return self.source.rows()

    def digest(self) -> str:
        """Changes when a file does."""
        return "" if self.frame else files.file_digest(self.path)

    def has(self, name: str) -> bool:
        return label_key(name) in map(label_key, self.columns)

    def index(self, name: str) -> int:
        exact = [i for i, column in enumerate(self.columns) if column == name]
        alike = [i for i, column in enumerate(self.columns) if label_key(column) == label_key(name)]
        if not alike:
            raise base.missing_column(self.path, [name], self.columns, self._options)
        if len(exact or alike) > 1:
            raise StanceError(f"{self.path} has {len(alike)} columns named {name!r}. Rename one.")
        return (exact or alike)[0]

    def texts(self, *names: str) -> Iterator[list[str]]:
        """Each row's cells in the named columns, as text."""
        indices = [self.index(name) for name in names]
        return ([base.cell_text(row.cells[i]) for i in indices] for row in self.rows())

    def _measure(self, row: Row) -> None:
        for cell in row.cells:
            if isinstance(cell, str | bytes | list | dict):
                length = len(base.cell_text(cell))
                self.characters += length
                self.longest_cell = max(self.longest_cell, length)
        if self.longest_cell > base.MAX_CELL_CHARACTERS:
            raise StanceError(
                f"{self.path}, row {row.number}, has a cell of over "
                f"{base.MAX_CELL_CHARACTERS:,} characters. Shorten it."
            )


def write_rows(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Writes a table that we made ourselves."""
    source = _InMemory(path, list(columns), list(rows))
    write(path, source, {}, ((row, ()) for row in source.rows()))


def require_writable(path: Path) -> ModuleType:
    if path.is_dir():
        raise StanceError(f"The output {path} is a folder. Name a file.")
    return _format(path)


def check_output(path: Path | None, table: Table, added: Iterable[str]) -> None:
    """Refuses an output that would overwrite the input or a column, or could not hold the rows."""
    if not (path or table.frame):
        raise StanceError("Name an output, or give a data frame to get one back.")
    writer: Any = path and require_writable(path)
    if path and path.exists() and not table.frame and path.samefile(table.path):
        raise StanceError(f"The output {path} is the input. Name another file.")
    added = list(added)
    if taken := [name for name in added if table.has(name)]:
        raise StanceError(
            f"{table.path} already has the column {', '.join(map(repr, taken))}, which the output "
            f"adds. Rename or remove it. Its columns are: {', '.join(table.columns)}."
        )
    if path and path.suffix.lower() == ".xlsx":
        sizes = {
            "rows": (table.row_count, writer.MAX_ROWS),
            "columns": (len(table.columns) + len(added), writer.MAX_COLUMNS),
            "characters in a cell": (table.longest_cell, writer.MAX_CELL_CHARACTERS),
        }
        for what, (needed, limit) in sizes.items():
            if needed > limit:
                raise StanceError(
                    f"A workbook holds {limit:,} {what}, and {table.path} needs {needed:,}. "
                    "Write .csv or .parquet."
                )


def write(
    path: Path, source: Source, added: Added, rows: Iterable[tuple[Row, Sequence[Any]]]
) -> None:
    """Writes each row of `source` followed by its added cells. The file appears whole or not."""
    with files.whole(path) as draft:
        _format(path).write(path, draft, source, added, rows)


def deliver(
    path: Path | None, table: Table, added: Added, rows: Iterable[tuple[Row, Sequence[Any]]]
) -> Any:
    """The table with its added cells, as the kind that it came as: a data frame, or a path."""
    rows = list(rows) if table.frame else rows
    if path:
        write(path, table.source, added, rows)
    return table.frame.with_added(added, [cells for _, cells in rows]) if table.frame else path


def report_statuses(statuses: Counter[str], output: Path | None) -> None:
    written = f"Wrote {output}. " if output else ""
    log.info(f"{written}Rows with a prediction: {statuses[OK]}.")
    if reasons := [f"{count} {status}" for status, count in statuses.items() if status != OK]:
        missing = statuses.total() - statuses[OK]
        log.warning(f"Rows without a prediction: {missing} ({', '.join(reasons)}).")
