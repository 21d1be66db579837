"""Stata's and SPSS's files. A value that has a label is read as that label."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyreadstat

from stance_jax.tables import base
from stance_jax.tables.base import ReadOptions, Row

_CELLS_AT_ONCE = 2_000_000


def _value(cell: Any, labels: Mapping[Any, str]) -> Any:
    if cell != cell:
        return None
    is_whole = isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53
    return labels.get(cell, int(cell) if is_whole else cell)


class Reader:
    def __init__(self, path: Path, wanted: Sequence[str], options: ReadOptions):
        self.path, self._options = path, options
        described = self._read(metadataonly=True)[1]
        self.columns = list(described.column_names)
        self._labels = [described.variable_value_labels.get(name, {}) for name in self.columns]

    def rows(self) -> Iterator[Row]:
        size = max(_CELLS_AT_ONCE // max(len(self.columns), 1), 1)
        for start in itertools.count(0, size):
            columns = self._read(row_offset=start, row_limit=size)[0]
            rows = list(zip(*columns.values(), strict=True))
            for number, cells in enumerate(rows, start=start + 1):
                yield Row(number, list(map(_value, cells, self._labels)))
            if len(rows) < size:
                return

    def _read(self, **part: Any) -> Any:
        is_stata = self.path.suffix.lower() == ".dta"
        read: Any = pyreadstat.read_dta if is_stata else pyreadstat.read_sav
        named = None if self._options.encoding == "utf-8" else self._options.encoding
        advice = self._options.advice("encoding", "If it is, name its --encoding.").strip()
        with base.reading(self.path, f"{'Stata' if is_stata else 'SPSS'} file", advice):
            return read(self.path, output_format="dict", encoding=named, **part)
