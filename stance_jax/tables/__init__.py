"""The one table reader and writer. A file's extension sets its format."""

from stance_jax.tables.base import NO_FLAGS, Added, Frame, ReadOptions, Row, cell_text
from stance_jax.tables.table import (
    SUFFIXES,
    Table,
    check_output,
    deliver,
    report_statuses,
    require_writable,
    write,
    write_rows,
)

__all__ = [
    "NO_FLAGS",
    "SUFFIXES",
    "Added",
    "Frame",
    "ReadOptions",
    "Row",
    "Table",
    "cell_text",
    "check_output",
    "deliver",
    "report_statuses",
    "require_writable",
    "write",
    "write_rows",
]
