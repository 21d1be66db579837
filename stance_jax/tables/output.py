"""Writes a table whole, with our columns after the user's."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from stance_jax.domain.records import OK
from stance_jax.runtime import files
from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.log import log
from stance_jax.tables import formats
from stance_jax.tables.base import Added, Row, Source
from stance_jax.tables.peoples_work import require_no_ones_work
from stance_jax.tables.table import Table

SPARE_PREFIX = "stance_"


@dataclass
class _InMemory:
    path: Path
    columns: list[str]
    cells: list[Sequence[Any]]

    def rows(self) -> Iterator[Row]:
        return (Row(number, cells) for number, cells in enumerate(self.cells, start=1))


def write_rows(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Writes a table that we made ourselves."""
    source = _InMemory(path, list(columns), list(rows))
    write(path, source, {}, ((row, ()) for row in source.rows()))


def require_writable(path: Path) -> ModuleType:
    if path.is_dir():
        raise StanceError(f"The output {path} is a folder. Name a file.")
    if path.suffix.lower() == ".zip":
        raise StanceError(f"The output {path} cannot be a .zip. Use .gz.")
    return formats.format_of(path, formats.WRITTEN_FORMATS)


def require_other(path: Path, table: Table) -> None:
    is_same = path.exists() and not table.frame and path.samefile(table.path)
    if is_same or (not table.frame and table.path.resolve() in path.resolve().parents):
        raise StanceError(f"The output {path} is the input, or a part of it. Name another file.")
    require_no_ones_work(path, table)


def check_output(path: Path | None, table: Table, added: Iterable[str]) -> None:
    """Refuses an output that would overwrite the input, or could not hold the rows."""
    if not (path or table.frame):
        raise StanceError("Name an output, or give a data frame to get one back.")
    writer: Any = path and require_writable(path)
    if path:
        require_other(path, table)
    if path and path.suffix.lower() == ".xlsx":
        sizes = {
            "rows": (table.row_count, writer.MAX_ROWS),
            "columns": (len(table.columns) + len(list(added)), writer.MAX_COLUMNS),
            "characters in a cell": (table.longest_cell, writer.MAX_CELL_CHARACTERS),
        }
        for what, (needed, limit) in sizes.items():
            if needed > limit:
                raise StanceError(
                    f"A workbook holds {limit:,} {what}, and {table.path} needs {needed:,}. "
                    "Write .csv or .parquet."
                )


def beside(table: Table, added: Added) -> Added:
    """Under names that the table lacks. Only a `status` is renamed alone: the rest go together."""
    if not (taken := [name for name in added if table.has(name)]):
        return added
    moved = taken if taken == ["status"] else list(added)
    prefixes = itertools.chain([SPARE_PREFIX], (f"stance{n}_" for n in itertools.count(2)))
    prefix = next(one for one in prefixes if not any(table.has(one + name) for name in moved))
    log.warning(
        f"{table.path} already has {', '.join(map(repr, taken))}, which is kept. Ours are named "
        f"{', '.join(prefix + name for name in moved)}."
    )
    return {(prefix if name in moved else "") + name: kind for name, kind in added.items()}


def sole(table: Table, usual: str, flag: str) -> str:
    """The usual name, for a column that no flag names. Refused where there is a newer one too."""
    if table.has(usual) and table.has(newer := SPARE_PREFIX + usual):
        raise StanceError(
            f"{table.path} has {usual!r} and the newer {newer!r}. Name one with --{flag}."
        )
    return usual


def write(
    path: Path, source: Source, added: Added, rows: Iterable[tuple[Row, Sequence[Any]]]
) -> None:
    """Writes each row of `source` followed by its added cells. The file appears whole or not."""
    with files.whole(path) as draft:
        require_writable(path).write(path, draft, source, added, rows)


def deliver(
    path: Path | None, table: Table, added: Added, rows: Iterable[tuple[Row, Sequence[Any]]]
) -> Any:
    """The table with its added cells, as the kind that it came as: a data frame, or a path."""
    added, rows = beside(table, added), list(rows) if table.frame else rows
    if path:
        write(path, table.source, added, rows)
    return table.frame.with_added(added, [cells for _, cells in rows]) if table.frame else path


def report_statuses(statuses: Counter[str], output: Path | None) -> None:
    written = f"Wrote {output}. " if output else ""
    log.info(f"{written}Rows with a prediction: {statuses[OK]}.")
    if reasons := [f"{count} {status}" for status, count in statuses.items() if status != OK]:
        missing = statuses.total() - statuses[OK]
        log.warning(f"Rows without a prediction: {missing} ({', '.join(reasons)}).")
