"""JSON Lines: one object a line. The columns are the keys, in order of first appearance."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from stance_jax.runtime.errors import StanceError
from stance_jax.tables import base
from stance_jax.tables.base import Added, JsonNumber, ReadOptions, Row, Source


class Reader:
    def __init__(self, path: Path, wanted: Sequence[str], options: ReadOptions):
        self.path = path
        self._options = options
        self.columns = list(
            dict.fromkeys(key for _, _, record in self._records() for key in record)
        )

    def rows(self) -> Iterator[Row]:
        for number, line, record in self._records():
            yield Row(number, [record.get(column) for column in self.columns], line)

    def _records(self) -> Iterator[tuple[int, str, dict[str, Any]]]:
        decoder = json.JSONDecoder(parse_float=JsonNumber)
        for number, line in enumerate(base.text_lines(self.path, self._options), start=1):
            if not (line := line.strip()):
                continue
            try:
                record = decoder.decode(line)
            except (ValueError, RecursionError) as error:
                record = error
            if not isinstance(record, dict):
                cause = f" ({record.msg})" if isinstance(record, json.JSONDecodeError) else ""
                raise StanceError(
                    f"{self.path}, line {number}, is not a JSON object{cause}. "
                    "JSON Lines has one whole object on each line."
                )
            yield number, line, record


def write(
    path: Path, draft: Path, source: Source, added: Added, rows: Iterable[tuple[Row, Sequence[Any]]]
) -> None:
    if not isinstance(source, Reader) and len({*source.columns}) < len(source.columns):
        raise StanceError(f"{source.path} repeats a column name, which JSON cannot hold. Use .csv.")
    # Half an emoji has no UTF-8 form; `backslashreplace` writes it as the JSON escape it was.
    with draft.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as stream:
        for row, extra in rows:
            line = row.original
            if not isinstance(source, Reader):
                line = base.to_json(dict(zip(source.columns, row.cells, strict=True)))
            opening, more = line[:-1].rstrip(), base.to_json(dict(zip(added, extra, strict=True)))
            stream.write(f"{opening}{', ' if opening != '{' and added else ''}{more[1:]}\n")
