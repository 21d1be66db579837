"""JSON Lines, and JSON arrays of objects. The columns are the keys, as they first appear."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from stance_jax.runtime.errors import StanceError
from stance_jax.tables import base, limits, packed, text
from stance_jax.tables.base import Added, JsonNumber, ReadOptions, Row, Source

_DECODER = json.JSONDecoder(parse_float=JsonNumber)
_BETWEEN = re.compile(r"[\s,\[\]]*(?:```\w*[\s,\[\]]*)?")

_Record = tuple[int, str, dict[str, Any]]  # With its line's number, and as it was typed.


class Reader:
    def __init__(self, path: Path, wanted: Sequence[str], options: ReadOptions):
        self.path, self._options = path, options
        self._records = self._objects if packed.inner_suffix(path) == ".json" else self._lines
        columns: dict[str, Any] = {}
        for number, typed, record in self._records():
            columns.update(record)
            limits.require_columns(len(columns), path)
            if typed.count("{") + typed.count("[") > limits.NESTING:
                limits.require_shallow(record, f"{path}, line {number},")
        self.columns = list(columns)

    def rows(self) -> Iterator[Row]:
        for number, typed, record in self._records():
            yield Row(number, list(map(record.get, self.columns)), typed)

    def _lines(self) -> Iterator[_Record]:
        for number, line in enumerate(text.lines(self.path, self._options), start=1):
            if not (line := line.strip()) or line.startswith(text.FENCE):
                continue
            try:
                record = _DECODER.decode(line)
            except (ValueError, RecursionError) as error:
                record = error
            if not isinstance(record, dict):
                rule = "JSON Lines has one whole object on each line. Name an array .json."
                raise self._fault(number, record, rule)
            yield number, line, record

    def _objects(self) -> Iterator[_Record]:
        """One at a time, so that a long array needs no more memory than a short one."""
        blocks, held, start, line, open_arrays = text.blocks(self.path, self._options), "", 0, 1, 0
        rule = "A .json table is an array of objects, one for each row."
        while True:
            gap = _BETWEEN.match(held, start)[0]  # type: ignore[index]
            begin = start + len(gap)
            try:
                record, end = _DECODER.raw_decode(held, begin)
            except (ValueError, RecursionError) as error:
                record, end = error, begin
                is_short = len(held) - start <= limits.LINE_CHARACTERS
                if is_short and isinstance(error, ValueError) and (block := next(blocks, "")):
                    held, start = held[start:] + block, 0
                    continue
            line += gap.count("\n")
            open_arrays += gap.count("[") - gap.count("]")
            if open_arrays > limits.NESTING:
                raise limits.too_deep(f"{self.path}, line {line},")
            if begin == len(held) and not open_arrays and not next(blocks, ""):
                return
            if not isinstance(record, dict):
                raise self._fault(line, record, rule)
            typed = held[begin:end]
            yield line, re.sub(r"[\r\n]\s*", " ", typed), record
            start, line = end, line + typed.count("\n")

    def _fault(self, line: int, found: Any, rule: str) -> StanceError:
        if isinstance(found, RecursionError):
            return limits.too_deep(f"{self.path}, line {line},")
        cause = f" ({found.msg})" if isinstance(found, json.JSONDecodeError) else ""
        return StanceError(f"{self.path}, line {line}, is not a JSON object{cause}. {rule}")


def write(
    path: Path, draft: Path, source: Source, added: Added, rows: Iterable[tuple[Row, Sequence[Any]]]
) -> None:
    if not isinstance(source, Reader) and len({*source.columns}) < len(source.columns):
        raise StanceError(f"{source.path} repeats a column name, which JSON cannot hold. Use .csv.")
    is_array = packed.inner_suffix(path) == ".json"
    # Half an emoji has no UTF-8 form; `backslashreplace` writes it as the JSON escape it was.
    with packed.text_writer(path, draft, "backslashreplace") as stream:
        stream.write("[\n" if is_array else "")
        for count, (row, extra) in enumerate(rows):
            line = row.original
            if not isinstance(source, Reader):
                line = base.to_json(dict(zip(source.columns, row.cells, strict=True)))
            opening, more = line[:-1].rstrip(), base.to_json(dict(zip(added, extra, strict=True)))
            line = f"{opening}{', ' if opening != '{' and added else ''}{more[1:]}"
            stream.write((",\n" if count else "") + line if is_array else f"{line}\n")
        stream.write("\n]\n" if is_array else "")
