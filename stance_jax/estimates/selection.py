"""The options that the estimates share: which columns hold what, and how to group the rows."""

from dataclasses import dataclass
from typing import Any

from stance_jax.estimates import periods
from stance_jax.runtime import arguments
from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.options import option

OF_PERIODS = ("time_column", "every", "date_order")


@dataclass(frozen=True)
class Selection:
    gold_column: str = option(
        "label", "People's labels; empty where unlabelled. By default `label`."
    )
    predicted_column: str = option("prediction", "The model's labels. By default `prediction`.")
    by: str = option("", "A column whose groups each get their own figures.")
    probability_column: str = option(
        "",
        "Each row's chance of being drawn for labelling. By default gold_probability, if the "
        "table has it.",
    )
    cluster_column: str = option(
        "", "What several rows may share, such as an author or a post's id."
    )
    label_map: Any = option(None, 'What labels mean: "1=for,0=neutral,-1=against".')
    time_column: str = option("", "When each was posted.")
    every: str = option("", "The length of a period: day, week, month or year. By default month.")
    date_order: str = option("", "dmy or mdy, for dates such as 03/04/2024.")

    def __post_init__(self) -> None:
        if (self.every or self.date_order) and not self.time_column:
            raise StanceError("Periods need dates. Name their column with --time_column.")
        object.__setattr__(self, "label_map", arguments.pairs("label_map", self.label_map))
        object.__setattr__(self, "every", self.every or ("month" if self.time_column else ""))
        arguments.require_one_of(list(periods.NAMES), every=self.every or "month")
        arguments.require_one_of(periods.ORDERS, date_order=self.date_order or periods.ORDERS[0])

    @property
    def columns(self) -> list[str]:
        optional = self.by, self.probability_column, self.cluster_column, self.time_column
        return [self.gold_column, self.predicted_column, *filter(None, optional)]
