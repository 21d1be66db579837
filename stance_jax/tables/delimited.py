"""CSV and TSV. Every cell is text, and is written back as it came."""

import contextlib
import csv
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.records import well_formed
from stance_jax.tables import base
from stance_jax.tables.base import Added, ReadOptions, Row, Source

_SEPARATORS = (",", ";", "\t", "|")
_FENCE = "```"  # Around a table that was copied from a chat or a README.


def _usual_separator(path: Path) -> str:
    return "," if path.suffix.lower() == ".csv" else "\t"


class Reader:
    """The separator is the one under which a row near the top names the wanted columns."""

    def __init__(self, path: Path, wanted: Sequence[str], options: ReadOptions):
        csv.field_size_limit(base.MAX_CELL_CHARACTERS)
        self.path = path
        self._options = options
        separators = sorted(_SEPARATORS, key=lambda s: s != _usual_separator(path))
        tops = {separator: self._top(separator) for separator in separators}
        found = [
            (s, header) for s, top in tops.items() if (header := base.find_header(top, wanted))
        ]
        if not found:
            first_rows = (row for top in tops.values() for row in top[:5])
            raise base.missing_column(path, wanted, base.likeliest_header(first_rows), options)
        self._separator, header = min(found, key=lambda x: (x[1].number, -len(x[1].cells)))
        self._header_line = header.number
        self.columns = list(header.cells)
        above = (row for row in tops[self._separator] if row.number < header.number)
        self._is_fenced = any("".join(row.cells).startswith(_FENCE) for row in above)

    def rows(self) -> Iterator[Row]:
        place = f"{self.path}, line"
        for row in self._records(self._separator, strict=True):
            if row.number <= self._header_line:
                continue
            if self._is_fenced and "".join(row.cells).strip() == _FENCE:
                continue
            # In a table of one column, `""` is a row with an empty text, and not a blank line.
            if not base.is_blank(row.cells) or len(row.cells) == len(self.columns) == 1:
                yield base.fitted_to(self.columns, row, place)

    def _top(self, separator: str) -> list[Row]:
        with contextlib.closing(self._records(separator, strict=False)) as records:
            return list(itertools.islice(records, base.ROWS_SEARCHED_FOR_HEADER))

    def _records(self, separator: str, strict: bool) -> Any:
        reader = csv.reader(
            base.text_lines(self.path, self._options),
            delimiter=separator,
            quoting=csv.QUOTE_MINIMAL if self._options.quoting else csv.QUOTE_NONE,
            strict=strict,
        )
        start = 1
        try:
            for cells in reader:
                yield Row(start, cells)
                start = reader.line_num + 1
        except csv.Error as error:
            if not strict:  # Perhaps only the wrong separator; reading the rows will tell.
                return
            fault = "a quote that is not closed, or text after a closing quote"
            if "field limit" in str(error):
                fault = f"a cell of over {base.MAX_CELL_CHARACTERS:,} characters, or an open quote"
            raise StanceError(
                f"{self.path}, line {start}, has {fault}. Mend that row."
                + self._options.advice("quoting", "If quotes are plain text, pass --noquoting.")
            ) from None


def write(
    path: Path, draft: Path, source: Source, added: Added, rows: Iterable[tuple[Row, Sequence[Any]]]
) -> None:
    with draft.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, delimiter=_usual_separator(path))
        writer.writerow(map(well_formed, [*source.columns, *added]))
        for row, extra in rows:
            cells = [well_formed(base.cell_text(cell)) for cell in row.cells]
            writer.writerow([*cells, *extra])
