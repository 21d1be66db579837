"""Old Excel and OpenDocument workbooks, which are read whole."""

import zipfile
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineWorkbook

from stance_jax.runtime.errors import StanceError
from stance_jax.tables import limits, packed, sheets
from stance_jax.tables.base import Row

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"


def _value(cell: Any) -> Any:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    return None if cell == "" else cell


def _count(element: ElementTree.Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))


class Reader(sheets.Reader):
    def sheet_names(self) -> list[str]:
        self._spans: dict[str, list[sheets.Merged]] = {}
        with self.reading():
            if zipfile.is_zipfile(self.path) and self.path.suffix.lower() == ".ods":
                packed.require_sound_size(packed.members_chunks(self.path), self.path)
                self._survey()
            with CalamineWorkbook.from_path(self.path) as workbook:
                self._sheets = {n: workbook.get_sheet_by_name(n) for n in workbook.sheet_names}
        return list(self._sheets)

    def records(self, name: str) -> Iterator[Row]:
        with self.reading():
            rows = self._sheets[name].to_python(skip_empty_area=False)
        return (Row(number, list(map(_value, row))) for number, row in enumerate(rows, start=1))

    def merged(self, name: str) -> Iterator[sheets.Merged]:
        yield from self._spans.get(name, ())
        for (first, column), (last, _) in self._sheets[name].merged_cell_ranges or ():
            yield sheets.Merged(first + 1, last + 1, column)

    def _survey(self) -> None:
        """Of .ods, calamine tells no merged cells, and fills memory with repeated ones."""
        spans: list[sheets.Merged] = []
        rows = width = earlier_cells = cells = characters = 0
        with zipfile.ZipFile(self.path) as archive, archive.open("content.xml") as content:
            for _, element in ElementTree.iterparse(content):
                if element.tag == f"{_TABLE}table":
                    self._spans[element.get(f"{_TABLE}name", "")] = spans
                    spans, rows, width, earlier_cells = [], 0, 0, cells
                if element.tag != f"{_TABLE}table-row":
                    continue
                column, times = 0, _count(element, "rows-repeated")
                for cell in element:
                    if (height := _count(cell, "rows-spanned")) > 1:
                        spans.append(sheets.Merged(rows + 1, rows + height, column))
                    column += (repeats := _count(cell, "columns-repeated"))
                    if len(cell) or any("value" in key for key in cell.attrib):
                        width = max(width, column)
                        cells = earlier_cells + (rows + times) * width
                        spaces = sum(int(s.get(f"{_TEXT}c", 1)) for s in cell.iter(f"{_TEXT}s"))
                        characters += times * repeats * (spaces + sum(map(len, cell.itertext())))
                rows += times
                element.clear()
                limits.require_unpacked(characters, self.path.stat().st_size, self.path)
                if cells > limits.CELLS_IN_MEMORY:
                    raise StanceError(
                        f"{self.path} spans over {limits.CELLS_IN_MEMORY:,} cells, which is the "
                        "limit for .ods. Save it as CSV."
                    )
