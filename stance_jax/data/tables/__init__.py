"""The one table reader and writer. A file's extension sets its format."""

from stance_jax.data.tables.base import NO_FLAGS, Added, ReadOptions, Row, cell_text
from stance_jax.data.tables.table import (
    SUFFIXES,
    Table,
    check_output,
    report_statuses,
    write,
    write_rows,
)

__all__ = [
    "NO_FLAGS",
    "SUFFIXES",
    "Added",
    "ReadOptions",
    "Row",
    "Table",
    "cell_text",
    "check_output",
    "report_statuses",
    "write",
    "write_rows",
]
