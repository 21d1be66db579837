"""Which cells of a user's table are the text, the target and the labels."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from stance_jax.data.tables import Row, Table, cell_text
from stance_jax.errors import StanceError
from stance_jax.log import log
from stance_jax.records import MAX_LABELS, label_key, well_formed

DEFAULT_TARGET_COLUMN = "target"


@dataclass(frozen=True)
class Columns:
    text: str = "text"
    target_column: str | None = None
    target: str | None = None  # For every row; "" for no target at all.

    def __post_init__(self) -> None:
        if self.target_column is not None and self.target is not None:
            raise StanceError("Give --target or --target_column, not both.")

    @property
    def required(self) -> list[str]:
        return [self.text, *([self.target_column] if self.target_column else [])]

    def reader(self, table: Table, fallback: str | None = None) -> Callable[[Row], tuple[str, str]]:
        """Reads a row's text and target. `fallback` serves where nothing names a target."""
        text = table.index(self.text)
        column = self.target_column or DEFAULT_TARGET_COLUMN
        if self.target is None and table.has(column):
            target = table.index(column)
            return lambda row: (cell_text(row.cells[text]), cell_text(row.cells[target]).strip())
        shared = fallback if self.target is None else self.target
        if shared is None:
            raise StanceError(
                f"{table.path} has no column {column!r}. Its columns are: "
                f"{', '.join(table.columns)}. Name one with --target_column, or give every row "
                'the same target with --target="...".'
            )
        return lambda row: (cell_text(row.cells[text]), shared.strip())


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
