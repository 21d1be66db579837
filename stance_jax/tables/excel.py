"""Excel workbooks. Text is always written as text, never as a formula, link or number."""

import contextlib
import datetime
import itertools
import math
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import openpyxl
import xlsxwriter
from openpyxl.utils.escape import unescape

from stance_jax.runtime.errors import StanceError, first_line, unknown
from stance_jax.runtime.records import well_formed
from stance_jax.tables import base
from stance_jax.tables.base import Added, JsonNumber, ReadOptions, Row, Source

MAX_ROWS, MAX_COLUMNS, MAX_CELL_CHARACTERS = 1_048_575, 16_384, 32_767
_EXACT_DIGITS = 15
_DATE_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


def _value(cell: Any, typed: Any) -> Any:
    """What the cell shows. `typed` is the same cell with its formula in place of its result."""
    # A program that saved a post starting with "=" made it a formula with no result.
    value = cell.value
    if value is None and cell.data_type != "str" and isinstance(typed.value, str):
        value = typed.value
    if isinstance(value, str):
        return unescape(value)
    shown_as = cell.number_format or ""
    if type(value) is int and re.fullmatch("00+", shown_as):  # Leading zeros, as in a postcode.
        return str(value).zfill(len(shown_as))
    is_midnight = isinstance(value, datetime.datetime) and value.time() == datetime.time()
    return value.date() if is_midnight and "h" not in shown_as.lower() else value


class Reader:
    """The sheet is the one that has the wanted columns."""

    def __init__(self, path: Path, wanted: Sequence[str], options: ReadOptions):
        self.path = path
        with self._workbook(data_only=True) as workbook:
            sheets = [sheet.title for sheet in workbook.worksheets]
        if options.sheet and options.sheet not in sheets:
            raise unknown("sheet", options.sheet, sheets)
        tops = {sheet: self._top(sheet) for sheet in ([options.sheet] if options.sheet else sheets)}
        found = {s: header for s, top in tops.items() if (header := base.find_header(top, wanted))}
        if not found:
            first_rows = (row for top in tops.values() for row in top[:5])
            raise base.missing_column(path, wanted, base.likeliest_header(first_rows), options)
        if len(found) > 1:
            mend = options.advice("sheet", "Pick one with --sheet.") or " Keep one."
            raise StanceError(f"{path} has the sheets {', '.join(found)}.{mend}")
        ((self._sheet, header),) = found.items()
        self._header_row = header.number
        # A column may have cells and no name, and empty cells may only carry a colour.
        width = max(
            i + 1
            for row in self._records(self._sheet)
            for i, cell in enumerate(row.cells)
            if cell is not None and row.number >= header.number
        )
        names = [base.cell_text(cell) for cell in header.cells[:width]]
        self.columns = names + [""] * (width - len(names))

    def rows(self) -> Iterator[Row]:
        for row in self._records(self._sheet):
            if row.number > self._header_row and not base.is_blank(row.cells):
                yield base.fitted_to(self.columns, row, f"{self.path}, row")

    @contextlib.contextmanager
    def _workbook(self, data_only: bool) -> Iterator[Any]:
        warnings.filterwarnings("ignore", module="openpyxl")  # About styles that we never read.
        try:
            workbook = openpyxl.load_workbook(self.path, read_only=True, data_only=data_only)
            with contextlib.closing(workbook):
                yield workbook
        except (zipfile.BadZipFile, KeyError, SyntaxError, ValueError) as error:
            raise StanceError(
                f"{self.path} is not a whole .xlsx workbook ({first_line(error)}). "
                "Save it again from your spreadsheet program, without a password."
            ) from None

    def _top(self, sheet: str) -> list[Row]:
        with contextlib.closing(self._records(sheet)) as records:
            return list(itertools.islice(records, base.ROWS_SEARCHED_FOR_HEADER))

    def _records(self, name: str) -> Any:
        with self._workbook(data_only=True) as shown, self._workbook(data_only=False) as typed:
            for sheet in shown[name], typed[name]:
                sheet.reset_dimensions()  # Some programs store wrong ones.
            both = zip(shown[name].rows, typed[name].rows, strict=True)
            for number, (cells, formulas) in enumerate(both, start=1):
                values = list(map(_value, cells, formulas))
                yield Row(number, values, [cell.number_format for cell in cells])


def _as_number(value: Any) -> float | None:
    """None where Excel, which keeps 15 digits, would change the value."""
    if isinstance(value, JsonNumber | float):
        return float(value) if math.isfinite(float(value)) else None
    return value if type(value) is int and abs(value) < 10**_EXACT_DIGITS else None


def _is_excel_date(value: Any) -> bool:
    is_plain = type(value) in _DATE_FORMATS and getattr(value, "tzinfo", None) is None
    return is_plain and getattr(value, "year", 1901) > 1900


class _Sheet:
    def __init__(self, workbook: xlsxwriter.Workbook):
        self._workbook = workbook
        self._sheet = workbook.add_worksheet()
        self._formats: dict[str, Any] = {}

    def write(self, row: int, cells: Iterable[Any], shown_as: Sequence[str | None] = ()) -> None:
        for column, value in enumerate(cells):
            style = shown_as[column] if column < len(shown_as) else None
            if isinstance(value, bool):
                self._sheet.write_boolean(row, column, value)
            elif (number := _as_number(value)) is not None:
                self._sheet.write_number(row, column, number, self._format(style or "General"))
            elif _is_excel_date(value):
                style = style or _DATE_FORMATS[type(value)]
                self._sheet.write_datetime(row, column, value, self._format(style))
            elif text := well_formed(base.cell_text(value)):
                self._write_text(row, column, text)

    def _write_text(self, row: int, column: int, text: str) -> None:
        if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for markup.
            self._sheet.write_rich_string(row, column, text[0], text[1], text[2:])
        else:
            self._sheet.write_string(row, column, text)

    def _format(self, style: str) -> Any:
        if style not in self._formats:
            self._formats[style] = self._workbook.add_format({"num_format": style})
        return self._formats[style]


def write(
    path: Path, draft: Path, source: Source, added: Added, rows: Iterable[tuple[Row, Sequence[Any]]]
) -> None:
    options = {"constant_memory": True, "use_zip64": True}
    with draft.open("wb") as stream, xlsxwriter.Workbook(stream, options) as workbook:
        sheet = _Sheet(workbook)
        sheet.write(0, [*source.columns, *added])
        for number, (row, extra) in enumerate(rows, start=1):
            styles = row.original[: len(row.cells)] if isinstance(source, Reader) else ()
            sheet.write(number, [*row.cells, *extra], styles)
