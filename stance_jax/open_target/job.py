"""`discover`, from table to table."""

import contextlib
import itertools
import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from stance_jax import tables
from stance_jax.domain.records import OK, Finding
from stance_jax.inference import journal
from stance_jax.llm.replies import LONGEST_KEPT
from stance_jax.open_target import words
from stance_jax.runtime import files
from stance_jax.runtime.log import progress
from stance_jax.tables import Table

ADDED: tables.Added = dict.fromkeys(
    ("prediction", "predicted_target", "status", "target_group", "raw_reply"), str
)
_WINDOW = 128  # A kill loses this many rows at most.


@contextlib.contextmanager
def resumable(
    find: Callable[[list[list[str]]], list[Finding]],
    rows: Iterator[list[str]],
    output: Path | None,
    settings: Sequence[Any],
    table: Table,
) -> Iterator[Iterator[Finding]]:
    """Each row's finding. Those of a killed attempt with the same `settings` are reused."""

    def findings() -> Iterator[Finding]:
        while window := list(itertools.islice(rows, _WINDOW)):
            keys = [journal.key(*row) for row in window]
            found = done.results(
                keys, window, lambda new: (json.dumps(f).encode() for f in find(new))
            )
            yield from (Finding(*json.loads(stored)) for stored in found)

    with journal.opened(output, files.json_digest(settings), table.digest()) as done:
        yield findings()


def write(
    findings: Iterator[Finding], table: Table, output: Path | None
) -> tuple[Any, list[list[Any]]]:
    """The table, and a summary with its header: each group of targets and its stances."""
    found = []
    with progress("discovering", table.row_count, "row", lasting=True) as bar:
        for finding in findings:
            found.append(finding)
            bar.update()
    groups = words.group_names(one.target for one in found if one.target)

    def cells(one: Finding) -> list[Any]:
        said = one.target, one.status, groups.get(one.target), one.reply[:LONGEST_KEPT]
        return [one.label, *tables.inert(said)]

    rows = zip(table.rows(), map(cells, found), strict=True)
    labelled = tables.deliver(output, table, ADDED, rows)
    tables.report_statuses(Counter(one.status for one in found), output)

    sizes = Counter(groups[one.target] for one in found if one.target)
    stances = Counter((groups[one.target], one.label) for one in found if one.status == OK)
    labels = sorted({str(label) for _, label in stances})
    summary = [
        [name, n, *(stances[name, label] for label in labels)] for name, n in sizes.most_common()
    ]
    return labelled, [["target", "texts", *labels], *summary]
