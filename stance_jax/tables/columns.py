"""Which cells of a user's table are the text, the target and the labels."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.log import log
from stance_jax.runtime.records import MAX_LABELS, in_fixed_order, label_key, well_formed
from stance_jax.tables import Row, Table, cell_text

DEFAULT_TARGET_COLUMN = "target"


@dataclass(frozen=True)
class Columns:
    text: str = "text"
    target_column: str | None = None
    target: str | None = None  # For every row; "" for no target at all.
    pair: str | None = None  # The column of a second text, in place of a target.

    def __post_init__(self) -> None:
        if [self.target_column, self.target, self.pair].count(None) < 2:
            raise StanceError("Give only one of --target, --target_column and --pair_column.")

    @property
    def required(self) -> list[str]:
        return [self.text, *filter(None, [self.target_column, self.pair])]

    def or_as_fitted(
        self, table: Table, target_column: str | None, target: str | None
    ) -> "Columns":
        """Where no flag names a target, takes it from where `fit` did."""
        if self != Columns(self.text):
            return self
        if target_column and table.has(target_column):
            return Columns(self.text, target_column=target_column)
        return Columns(self.text, target=target)

    def reader(self, table: Table) -> Callable[[Row], tuple[str, str]]:
        """Reads a row's text and its target, or its two texts."""
        text = table.index(self.text)
        if self.pair is not None:
            other = table.index(self.pair)
            return lambda row: in_fixed_order(
                cell_text(row.cells[text]), cell_text(row.cells[other])
            )
        if (shared := self.target) is not None:
            return lambda row: (cell_text(row.cells[text]), shared.strip())
        column = self.target_column or DEFAULT_TARGET_COLUMN
        if not table.has(column):
            raise StanceError(
                f"{table.path} has no column {column!r}. Its columns are: "
                f"{', '.join(table.columns)}. Name one with --target_column, or give every row "
                'the same target with --target="...".'
            )
        target = table.index(column)
        return lambda row: (cell_text(row.cells[text]), cell_text(row.cells[target]).strip())


def spellings(counts: Mapping[str, int], column: str) -> dict[str, str]:
    """Maps each way a label was typed to the commonest way, and says what it merged."""
    forms: dict[str, Counter[str]] = {}
    for typed, count in counts.items():
        forms.setdefault(label_key(typed), Counter())[typed] += count
    require_few_labels(len(forms), column)
    chosen: dict[str, str] = {}
    for variants in forms.values():
        name = well_formed(variants.most_common(1)[0][0].strip())
        if len(variants) > 1:
            log.info(f"{' and '.join(map(repr, variants))} are one label, written {name!r}.")
        chosen |= dict.fromkeys(variants, name)
    return chosen


def require_few_labels(count: int, column: str) -> None:
    if count > MAX_LABELS:
        raise StanceError(
            f"There are more than {MAX_LABELS} different labels in {column}, which is the limit. "
            "Check that the column holds labels and not free text."
        )
