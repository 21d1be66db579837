"""People's sheets, and the table that they belong to, which no output may replace."""

from pathlib import Path

from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.log import holding
from stance_jax.tables.base import NO_FLAGS
from stance_jax.tables.table import Table

_SHEET_COLUMNS = ("item", "label", "note"), ("item", "candidate", "score")
_BESIDE_SHEETS = "sample.json", "key.json"


def _sample_in(table: Table | None) -> str:
    """The name that its drawn rows' items begin with."""
    items = table.texts("gold_item") if table and table.has("gold_item") else ()
    return next((item.partition("-")[0] for (item,) in items if "-" in item), "")


def _has_a_sheets_columns(table: Table | None) -> bool:
    return any(table and all(map(table.has, columns)) for columns in _SHEET_COLUMNS)


def _is_ours(record: Path) -> bool:
    if not record.is_file():
        return False
    with record.open("rb") as stream:
        return b'"format_version"' in stream.read(32)


def require_no_ones_work(path: Path, source: Table | None = None) -> None:
    """`source` is the table whose columns the output will keep, if there is one."""
    if not path.is_file():
        return
    with holding():
        try:
            sample = _sample_in(there := Table(path, [], NO_FLAGS, is_checked=False))
        except StanceError:
            sample, there = "", None
    if sample and sample != _sample_in(source):
        raise StanceError(
            f"The output {path} holds a sample, which coders' sheets belong to. Name another file, "
            "or delete that one."
        )
    is_among_sheets = not sample and any(_is_ours(path.with_name(n)) for n in _BESIDE_SHEETS)
    if is_among_sheets or (_has_a_sheets_columns(there) and not _has_a_sheets_columns(source)):
        raise StanceError(f"The output {path} is a sheet for people's labels. Name another file.")
