"""Counts a table's rows by group, gold label and prediction. It needs no JAX."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.records import label_key, well_formed
from stance_jax.tables import ReadOptions, Table, columns


@dataclass(frozen=True)
class Tally:
    labels: list[str]
    counts: Counter[tuple[str, str, str]]  # By (group, gold, predicted); "" where a cell is empty.


def read(table: Any, gold: str, predicted: str, by: str, options: ReadOptions) -> Tally:
    if label_key(gold) == label_key(predicted):
        raise StanceError(f"The gold and the predicted column are both {gold!r}. Name two.")
    names = [gold, predicted, *([by] if by else [])]
    typed = Counter(map(tuple, Table(table, names, options).texts(*names)))

    uses: Counter[str] = Counter()
    for cells, count in typed.items():
        for label in filter(str.strip, cells[:2]):
            uses[label] += count
    spelling = columns.spellings(uses, f"the columns {gold!r} and {predicted!r}")
    counts: Counter[tuple[str, str, str]] = Counter()
    for (truth, guess, *group), count in typed.items():
        key = well_formed("".join(group).strip()), spelling.get(truth, ""), spelling.get(guess, "")
        counts[key] += count
    return Tally(sorted(set(spelling.values())), counts)
