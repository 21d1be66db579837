"""Parquet. From Parquet to Parquet the columns pass through as Arrow arrays, types and all."""

import datetime
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from stance_jax.runtime.errors import StanceError, first_line
from stance_jax.runtime.records import well_formed
from stance_jax.tables import base
from stance_jax.tables.base import Added, JsonNumber, ReadOptions, Row, Source

_ROWS_PER_BATCH = 16384
_ARROW_TYPES = {
    str: pa.string(),
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    datetime.date: pa.date32(),
    datetime.datetime: pa.timestamp("us"),
}


def _values(column: pa.Array) -> list[Any]:
    if getattr(column.type, "unit", None) == "ns":  # Python's times stop at microseconds.
        column = column.cast(pa.string())
    return column.to_pylist()


class Reader:
    def __init__(self, path: Path, wanted: Sequence[str], options: ReadOptions):
        self.path = path
        try:
            self.schema = pq.read_schema(path)
        except pa.ArrowException as error:
            raise self._damaged(error) from None
        self.columns = self.schema.names

    def batches(self) -> Iterator[pa.RecordBatch]:
        try:
            with pq.ParquetFile(self.path, pre_buffer=False) as file:
                yield from file.iter_batches(_ROWS_PER_BATCH)
        except (pa.ArrowException, OSError) as error:
            raise self._damaged(error) from None

    def rows(self) -> Iterator[Row]:
        cells = (row for b in self.batches() for row in zip(*map(_values, b.columns), strict=True))
        return itertools.starmap(Row, enumerate(cells, start=1))

    def _damaged(self, error: Exception) -> StanceError:
        return StanceError(f"{self.path} is not a whole Parquet file ({first_line(error)}).")


def _fitting_kinds(cell: Any) -> set[type]:
    """The column types that hold this cell exactly."""
    if type(cell) is int:
        limits = {int: 2**63, float: 2**53}
        return {kind for kind, limit in limits.items() if abs(cell) < limit}
    return {float if isinstance(cell, JsonNumber) else type(cell)}


def _column_kinds(source: Source) -> list[type]:
    """A column keeps a type that all its cells fit, and is otherwise text."""
    fitting = [set(_ARROW_TYPES) for _ in source.columns]
    for row in source.rows():
        for kinds, cell in zip(fitting, row.cells, strict=True):
            if cell is not None:
                kinds &= _fitting_kinds(cell)
    return [next((kind for kind in _ARROW_TYPES if kind in kinds), str) for kinds in fitting]


def _array(cells: Iterable[Any], kind: type) -> pa.Array:
    def convert(cell: Any) -> Any:
        if kind is str:
            return well_formed(base.cell_text(cell))
        return float(cell) if kind is float else cell

    return pa.array([None if cell is None else convert(cell) for cell in cells], _ARROW_TYPES[kind])


def write(
    path: Path, draft: Path, source: Source, added: Added, rows: Iterable[tuple[Row, Sequence[Any]]]
) -> None:
    rows = iter(rows)
    kinds = [] if isinstance(source, Reader) else _column_kinds(source)

    def pieces() -> Iterator[tuple[list[pa.Array], list[tuple[Row, Sequence[Any]]]]]:
        if isinstance(source, Reader):
            for batch in source.batches():
                yield batch.columns, list(itertools.islice(rows, len(batch)))
        while piece := list(itertools.islice(rows, _ROWS_PER_BATCH)):
            yield [_array((r.cells[i] for r, _ in piece), k) for i, k in enumerate(kinds)], piece

    if isinstance(source, Reader):
        schema = source.schema
    else:
        schema = pa.schema(
            zip(map(well_formed, source.columns), map(_ARROW_TYPES.get, kinds), strict=True)
        )
    for name, kind in added.items():
        schema = schema.append(pa.field(name, _ARROW_TYPES[kind]))
    with pq.ParquetWriter(draft, schema) as writer:
        for arrays, piece in pieces():
            extra = [_array((e[i] for _, e in piece), k) for i, k in enumerate(added.values())]
            writer.write_batch(pa.record_batch([*arrays, *extra], schema=schema))
