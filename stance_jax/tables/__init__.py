"""The one table reader and writer. A file's extension sets its format."""

from stance_jax.tables.base import NO_FLAGS, Added, Frame, Inert, ReadOptions, Row, cell_text, inert
from stance_jax.tables.formats import among, is_table, stem
from stance_jax.tables.output import (
    SPARE_PREFIX,
    check_output,
    deliver,
    report_statuses,
    require_other,
    require_writable,
    sole,
    write,
    write_rows,
)
from stance_jax.tables.peoples_work import require_no_ones_work
from stance_jax.tables.table import Table

__all__ = [
    "NO_FLAGS", "SPARE_PREFIX", "Added", "Frame", "Inert", "ReadOptions", "Row", "Table", "among",
    "cell_text", "check_output", "deliver", "inert", "is_table", "report_statuses",
    "require_no_ones_work", "require_other", "require_writable", "sole", "stem", "write",
    "write_rows",
]  # fmt: skip
