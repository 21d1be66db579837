"""What the table formats share."""

import codecs
import datetime
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.records import as_text, label_key

MAX_CELL_CHARACTERS = 2**24
ROWS_SEARCHED_FOR_HEADER = 30

Frame = TypeVar("Frame")  # A pandas, polars or Arrow table.
# The columns that we add to a table, each with its type: str or float.
Added = dict[str, type]


@dataclass(frozen=True)
class ReadOptions:
    encoding: str = "utf-8"
    sheet: str = ""
    quoting: bool = True
    offered: tuple[str, ...] = ("columns", "encoding", "sheet", "quoting")  # As flags.

    def advice(self, flag: str, sentence: str) -> str:
        """The sentence, to follow a message, if the user has that flag for this table."""
        return f" {sentence}" if flag in self.offered else ""


NO_FLAGS = ReadOptions(offered=())


class Row(NamedTuple):
    number: int  # Its line or row in the file, for messages.
    cells: Sequence[Any]
    original: Any = None  # What the same format needs to write it back untouched.


class Source(Protocol):
    path: Path
    columns: list[str]

    def rows(self) -> Iterator[Row]: ...


class JsonNumber(str):
    """A number as it was typed. A float would turn 1.10 into 1.1."""


def cell_text(value: Any) -> str:
    """A cell of any format, as the text that a person would type for it."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool | list | dict):
        return to_json(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return value.hex() if isinstance(value, bytes) else as_text(value)


def to_json(value: Any) -> str:
    if isinstance(value, JsonNumber):
        return str(value)
    if isinstance(value, dict):
        return "{" + ", ".join(f"{to_json(str(k))}: {to_json(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(to_json, value)) + "]"
    if isinstance(value, float) and not abs(value) < float("inf"):
        return "null" if value != value else f'"{value}"'
    return json.dumps(value, ensure_ascii=False, default=cell_text)


def is_blank(cells: Iterable[Any]) -> bool:
    return all(cell is None or (isinstance(cell, str) and not cell.strip()) for cell in cells)


def find_header(rows: Sequence[Row], wanted: Sequence[str]) -> Row | None:
    """The first row that names every wanted column. Only a title may stand above it.

    A title's rows are narrower than the header, so a data row that happens to hold a column's
    name is not taken for one.
    """
    widest_above = 0
    for row in rows:
        names = [label_key(cell_text(cell)) for cell in row.cells if not is_blank([cell])]
        if {*map(label_key, wanted)} <= {*names} and len(names) > widest_above:
            return row
        widest_above = max(widest_above, len(names))
    return None


def likeliest_header(rows: Iterable[Row]) -> list[str]:
    """For a message, when no row is the header that was asked for."""
    filled = [[cell_text(c) for c in row.cells if not is_blank([c])] for row in rows]
    return max(filled, key=len, default=[])


def missing_column(
    path: Path, wanted: Sequence[str], columns: Sequence[str], options: ReadOptions
) -> StanceError:
    if not columns:
        return StanceError(f"{path} is empty.")
    present = {*map(label_key, columns)}
    absent = [name for name in wanted if label_key(name) not in present] or wanted
    listed = ", ".join(repr(name[:40]) for name in columns[:40])
    return StanceError(
        f"{path} has no column {' and no column '.join(map(repr, absent))}. Its columns are: "
        f"{listed}."
        + options.advice("columns", "Name the right one with the column flags (see --help).")
    )


def fitted_to(columns: Sequence[str], row: Row, place: str) -> Row:
    """The row with one cell a column. Spreadsheets leave out empty cells at the end."""
    if len(row.cells) == len(columns):
        return row
    if not is_blank(row.cells[len(columns) :]):
        raise StanceError(
            f"{place} {row.number} has {len(row.cells)} cells, but the header has {len(columns)}. "
            "Put quotes around a cell that holds the separator, or name every column."
        )
    cells = [*row.cells[: len(columns)], *[None] * (len(columns) - len(row.cells))]
    return row._replace(cells=cells)


def text_lines(path: Path, options: ReadOptions) -> Iterator[str]:
    """The file's lines. One in another encoding is an error: nothing is guessed."""
    encoding = options.encoding
    try:
        is_utf8 = codecs.lookup(encoding).name == "utf-8"
    except LookupError:
        raise StanceError(
            f"Unknown --encoding {encoding!r}. Try utf-8, cp1252 or utf-16."
        ) from None
    number = 0
    # Bad bytes become surrogates, which `encode` then refuses on the line that has them.
    with path.open(
        encoding="utf-8-sig" if is_utf8 else encoding, errors="surrogateescape", newline=""
    ) as lines:
        try:
            for line in lines:
                line.encode()
                number += 1
                yield line
        except UnicodeError:
            or_name_it = (
                "Or name its encoding: --encoding=cp1252 for Excel's CSV on Windows, "
                "--encoding=utf-16 for its Unicode text."
            )
            raise StanceError(
                f"{path}, line {number + 1}, is not valid {encoding}. Save the file as UTF-8."
                + options.advice("encoding", or_name_it)
            ) from None
