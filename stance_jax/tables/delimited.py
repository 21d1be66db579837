"""CSV, TSV and plain text. Every cell is text, and is written back as it came."""

import csv
import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from stance_jax.domain.records import label_key, well_formed
from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.log import log
from stance_jax.tables import base, dialect, limits, packed, text
from stance_jax.tables.base import Added, Inert, ReadOptions, Row, Source

_NO_QUOTING = "If quotes are plain text, pass --noquoting."


class Reader:
    def __init__(self, path: Path, wanted: Sequence[str], options: ReadOptions):
        self.path, self._options = path, options
        self._layout = dialect.find(path, wanted, options)
        self.columns = self._layout.columns if self._layout else ["text"]
        self._warned: set[str] = set()
        if not self._layout:
            log.info(f"{path} has no header with 'text', so each of its lines is read as a post.")

    def rows(self) -> Iterator[Row]:
        if self._layout:
            return self._rows(self._layout)
        numbered = enumerate(text.lines(self.path, self._options), start=1)
        return (Row(number, [line.rstrip("\r\n")]) for number, line in numbered if line.strip())

    def _rows(self, layout: dialect.Layout) -> Iterator[Row]:
        width, keys = len(self.columns), list(map(label_key, self.columns))
        names = {case(n) for n in self.columns for case in (str, str.lower, str.upper, str.title)}
        fence = split_at = 0  # The lines of a closing fence, and of a row that a bare CR ended.
        for number, cells, raw in self._records(layout.dialect):
            if number <= layout.last_header_line:
                continue
            is_plain = len(cells) == width > 1 and len(raw) == 1 and raw[0][-1] == "\n"
            is_plain = is_plain and cells[-1] not in names and ' "' not in raw[0] and not fence
            if is_plain and (cells[0].strip() or not base.is_blank(cells)):
                split_at = 0
                yield Row(number, cells)
                continue
            # In a table of one column, `""` is a row with an empty text, and not a blank line.
            if base.is_blank(cells) and not len(cells) == width == 1:
                split_at = 0
            elif "".join(cells).strip() == text.FENCE and (layout.is_fenced or len(cells) < width):
                fence = number
            elif fence:
                raise self._fault(number, f"text after the closing fence of line {fence}")
            elif width == 1 or not self._is_header(number, cells, keys):
                ends_in_return = layout.has_line_feeds and raw[-1][-1] == "\r"
                if (len(cells) < width and (split_at or ends_in_return)) or (
                    split_at and width == 1
                ):
                    raise self._fault(split_at or number, "a carriage return outside quotes")
                split_at = number * ends_in_return
                yield self._examined(Row(number, cells), raw, layout.dialect)
            else:
                self._warn_once("header", number, "repeats the header, and is skipped.")

    def _is_header(self, number: int, cells: Sequence[str], keys: list[str]) -> bool:
        """As where files were joined end to end."""
        if len(cells) != len(keys) or label_key(cells[-1]) not in keys:
            return False
        found = [label_key(cell.lstrip("\ufeff")) for cell in cells]
        if found != keys and sorted(found) == sorted(keys):
            raise self._fault(number, "a second header, with the columns in another order")
        return found == keys

    def _examined(self, row: Row, raw: Sequence[str], written: dialect.Dialect) -> Row:
        width = len(self.columns)
        if written.separator != "\t" and any(cell.lstrip(" ")[:1] == '"' for cell in row.cells):
            row = row._replace(cells=_with_spaced_quotes(row.cells, raw, written))
        if len(raw) > 1:
            self._check_quote(row.number, raw, written.separator)
        if len(row.cells) < width:
            self._warn_once(
                "short",
                row.number,
                f"has {len(row.cells)} cells, and the header {width}. In this and any other short "
                "row the last cells are taken as empty. If another one is missing, the rest are "
                "in the wrong columns: mend the row.",
            )
        return base.fitted_to(self.columns, row, f"{self.path}, line")

    def _check_quote(self, number: int, raw: Sequence[str], separator: str) -> None:
        """A stray quote swallows the rows up to the next, each of which is whole by itself."""
        lines = [line.split(separator) for line in raw if line.strip()]
        if len(lines) < 2 or not all(len(cells) == len(self.columns) > 1 for cells in lines):
            return
        ids = [cells[0] for cells in lines]
        is_counting = all(i.isdecimal() and len(i) < 30 for i in ids) and all(
            int(one) == int(ids[0]) + i for i, one in enumerate(ids)
        )
        fault = f"a quote that runs to line {number + len(raw) - 1}, over what look like rows"
        if separator == "\t" or is_counting:
            raise self._fault(number, fault, _NO_QUOTING)
        if not any(cell.startswith(" ") for cells in lines for cell in cells):  # Prose has ", ".
            self._warn_once("quote", number, f"has {fault}. They are read as one cell.")

    def _records(self, written: dialect.Dialect) -> Iterator[tuple[int, list[str], list[str]]]:
        """Each one's first line's number, its cells and its lines."""
        raw: list[str] = []

        def noted() -> Iterator[str]:
            for line in text.lines(self.path, self._options):
                raw.append(line)
                yield line

        start = 1
        try:
            for cells in written.reader(noted()):
                yield start, cells, raw
                start += len(raw)
                raw.clear()
        except csv.Error as error:
            fault = "a quote that is not closed, or text after a closing quote"
            if "field limit" in str(error):
                fault = f"a cell of over {limits.CELL_CHARACTERS:,} characters, or an open quote"
            raise self._fault(start, fault, _NO_QUOTING) from None

    def _fault(self, line: int, fault: str, of_quoting: str = "") -> StanceError:
        advice = of_quoting and self._options.advice("quoting", of_quoting)
        return StanceError(f"{self.path}, line {line}, has {fault}. Mend that row.{advice}")

    def _warn_once(self, kind: str, line: int, words: str) -> None:
        if kind not in self._warned:
            self._warned.add(kind)
            log.warning(f"{self.path}, line {line} {words}")


def _with_spaced_quotes(
    cells: Sequence[str], raw: Sequence[str], written: dialect.Dialect
) -> Sequence[str]:
    """Reads `1, "a, b"` as two cells. Other rows keep their leading spaces."""
    try:
        again = next(dataclasses.replace(written, skips_spaces=True).reader(raw))
    except csv.Error:
        return cells
    is_same = [cell.lstrip(" ") for cell in cells] == [cell.lstrip(" ") for cell in again]
    return cells if is_same else again


def write(
    path: Path, draft: Path, source: Source, added: Added, rows: Iterable[tuple[Row, Sequence[Any]]]
) -> None:
    with packed.text_writer(path, draft) as stream:
        writer = csv.writer(stream, delimiter=dialect.usual_separator(path))
        writer.writerow(map(well_formed, [*source.columns, *added]))
        for row, extra in rows:
            own = map(well_formed, map(base.cell_text, map(Inert.guarded, row.cells)))
            writer.writerow([*own, *map(Inert.guarded, extra)])
