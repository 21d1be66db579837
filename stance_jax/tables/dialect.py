"""How a text file separates and quotes its cells, as its first lines show."""

import contextlib
import csv
import dataclasses
import itertools
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from stance_jax.runtime.log import log
from stance_jax.tables import header, limits, packed, text
from stance_jax.tables.base import ReadOptions, Row, is_blank

_SEPARATORS = (",", ";", "\t", "|")
_CHARACTERS_SEARCHED = 2**25
_QUOTED_NAMES = r'"[^"]*"(?:{0}"[^"]*")*\s*'
_WORDS_IN_A_NAME = 3


@dataclasses.dataclass(frozen=True)
class Dialect:
    separator: str
    quoting: bool
    skips_spaces: bool = False  # After a separator.
    has_backslashes: bool = False  # R's write.table has \" for a quote, and \ for a backslash.

    def reader(self, lines: Iterable[str], strict: bool = True) -> Any:
        csv.field_size_limit(limits.CELL_CHARACTERS)
        return csv.reader(
            (line.replace('\\"', '""') for line in lines) if self.has_backslashes else lines,
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quoting else csv.QUOTE_NONE,
            skipinitialspace=self.skips_spaces,
            strict=strict,
        )

    def top(self, lines: Sequence[str]) -> list[Row]:
        reader, start, rows = self.reader(lines, strict=False), 1, []
        with contextlib.suppress(csv.Error):  # Perhaps only the wrong separator.
            for cells in itertools.islice(reader, header.ROWS_SEARCHED):
                rows.append(Row(start, cells[: limits.COLUMNS + 1]))
                start = reader.line_num + 1
        return rows


class Layout(NamedTuple):
    dialect: Dialect
    columns: list[str]
    last_header_line: int
    is_fenced: bool
    has_line_feeds: bool


def usual_separator(path: Path) -> str:
    return "," if packed.inner_suffix(path) == ".csv" else "\t"


def _first_lines(path: Path, options: ReadOptions) -> list[str]:
    lines, size = [], 0
    for line in itertools.islice(text.lines(path, options), 100 * header.ROWS_SEARCHED):
        lines.append(line)
        if (size := size + len(line)) > _CHARACTERS_SEARCHED:
            break
    return lines


def _candidates(path: Path, lines: Sequence[str], quoting: bool) -> list[Dialect]:
    usual = usual_separator(path)
    plain = [Dialect(one, quoting) for one in sorted(_SEPARATORS, key=lambda one: one != usual)]
    if not (quoting and lines):
        return plain
    spaced = [dataclasses.replace(one, skips_spaces=True) for one in plain]
    is_from_r = re.fullmatch(_QUOTED_NAMES.format(" "), lines[0]) and any(
        re.match(r'"[^"]*" \S', line) for line in lines[:2]
    )
    return [*([Dialect(" ", True, has_backslashes=True)] if is_from_r else []), *plain, *spaced]


def _has_row_names(dialect: Dialect, lines: Sequence[str], names: Row, is_quoted: bool) -> bool:
    """R's write.table starts each row with its name, for which the header has no cell."""
    below = [r for r in dialect.top(lines) if r.number > names.number and not is_blank(r.cells)]
    if not below or any(len(row.cells) != len(names.cells) + 1 for row in below):
        return False
    raw = [lines[row.number - 1].rstrip("\r\n") for row in below]
    if all(line.endswith(dialect.separator) for line in raw):
        return False
    if is_quoted:
        return all(line.startswith('"') for line in raw)
    counts_up = all(row.cells[0] == str(i) for i, row in enumerate(below, start=1))
    is_likely = dialect.separator == "\t" and counts_up and len(below) > 1
    if is_likely:
        log.warning(
            "Each row has one cell more than the header, and the first counts up, so it is taken "
            "for R's row name. If it is the last column that has no name, give it one."
        )
    return is_likely


def _looks_like_a_table(tops: Iterable[Sequence[Row]]) -> bool:
    for rows in ([row for row in top if not is_blank(row.cells)] for top in tops):
        is_even = len(rows) > 1 and all(len(row.cells) == len(rows[0].cells) > 1 for row in rows)
        if is_even and all(len(cell.split()) <= _WORDS_IN_A_NAME for cell in rows[0].cells):
            return True
    return False


def find(path: Path, wanted: Sequence[str], options: ReadOptions) -> Layout | None:
    """The one under which a row near the top names the wanted columns. None for a post a line."""
    lines = _first_lines(path, options)
    tops = {one: one.top(lines) for one in _candidates(path, lines, options.quoting)}
    found = [(one, names) for one, top in tops.items() if (names := header.find(top, wanted))]
    if not found:
        is_plain_text = packed.inner_suffix(path) == ".txt" and list(wanted) == ["text"]
        if is_plain_text and not is_blank(lines) and not _looks_like_a_table(tops.values()):
            return None
        likeliest = header.likeliest(row for top in tops.values() for row in top[:5])
        limits.require_columns(len(likeliest), path)
        raise header.missing_column(path, wanted, likeliest, options)

    dialect, names = min(found, key=lambda one: (one[1].number, -len(one[1].cells)))
    if len(names.cells) > 1 and all(cell.startswith(" ") for cell in names.cells[1:]):
        dialect = dataclasses.replace(dialect, skips_spaces=True)
        names = names._replace(cells=[cell.lstrip(" ") for cell in names.cells])
    line, separator = lines[names.number - 1], re.escape(dialect.separator)
    is_quoted = options.quoting and bool(re.fullmatch(_QUOTED_NAMES.format(separator), line))
    escaped = re.compile(rf'\\"[^"{separator}\r\n]')  # No doubled or closing quote looks so.
    if is_quoted and any(map(escaped.search, text.blocks(path, options))):
        dialect = dataclasses.replace(dialect, has_backslashes=True)
    return Layout(
        dialect,
        [*([""] if _has_row_names(dialect, lines, names, is_quoted) else []), *names.cells],
        header.last_row(path, dialect.top(lines), names),
        any(above.startswith(text.FENCE) for above in lines[: names.number - 1]),
        line.endswith("\n"),
    )
