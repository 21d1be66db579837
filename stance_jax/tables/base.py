"""What the table formats share."""

import contextlib
import datetime
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

from stance_jax.domain.records import as_text
from stance_jax.runtime.errors import StanceError, first_line
from stance_jax.runtime.options import option

_FORMULA = r"(?![-+]?[\d.]+$)\s*[-=+@]"

Frame = TypeVar("Frame")  # A pandas, polars or Arrow table.
# The columns that we add to a table, each with its type: str or float.
Added = dict[str, type]


@dataclass(frozen=True)
class ReadOptions:
    encoding: str = option("utf-8", "Of a text file, such as cp1252.")
    sheet: str = option("", "Of a workbook. By default the one with the columns.")
    quoting: bool = option(True, "Whether quotes in CSV and TSV enclose cells.")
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


class Inert(str):
    """Text that a spreadsheet must not run, such as a model's reply. A workbook sees to that."""

    @staticmethod
    def guarded(cell: Any) -> Any:
        """For CSV, where only an apostrophe in front can."""
        return f"'{cell}" if type(cell) is Inert and re.match(_FORMULA, cell) else cell

    @staticmethod
    def unguarded(text: str) -> str:
        return text[1:] if re.match(f"'{_FORMULA}", text) else text


def inert(cells: Iterable[Any]) -> list[Any]:
    return [Inert(cell) if isinstance(cell, str) else cell for cell in cells]


def cell_text(value: Any) -> str:
    """A cell of any format, as the text that a person would type for it."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool | list | dict):
        return to_json(value)
    if hasattr(value, "tolist"):  # NumPy's, in a data frame.
        return cell_text(value.tolist())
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


@contextlib.contextmanager
def reading(path: Path, kind: str, advice: str = "") -> Iterator[None]:
    """Each library has its own errors for a damaged file, and one in Rust may also panic."""
    try:
        yield
    except (StanceError, MemoryError, PermissionError):
        raise
    except BaseException as error:
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise StanceError(
            f"{path} is not a whole {kind} ({first_line(error)}). {advice}".strip()
        ) from None


def files_in(folder: Path) -> list[Path]:
    """Without the markers and checksums that Spark leaves."""
    return [
        path
        for path in folder.rglob("*")
        if path.is_file() and not any(name[0] in "._" for name in path.relative_to(folder).parts)
    ]


def parts_of(path: Path) -> list[Path]:
    """A file itself, or a folder's Parquet files, with part-2 before part-10."""
    if not path.is_dir():
        return [path]
    found = (part for part in files_in(path) if part.suffix.lower() in (".parquet", ".parq", ".pq"))
    return sorted(found, key=lambda part: re.sub(r"\d+", lambda n: n[0].zfill(20), str(part)))
