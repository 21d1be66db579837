"""What the estimates need of a table: labels, predictions, and how the gold rows were drawn."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stance_jax.domain.records import label_key
from stance_jax.estimates import cells, design, label_columns, periods
from stance_jax.estimates.cells import Coded
from stance_jax.estimates.design import Design
from stance_jax.estimates.selection import Selection
from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.log import log
from stance_jax.tables import SPARE_PREFIX, Table, spelling

PROBABILITY, ITEM = "gold_probability", "gold_item"  # The columns that `sample` adds.
MAX_GROUPS = 1000
_IDENTIFYING = (
    *("id", "post_id", "tweet_id", "text", "author", "author_id", "user", "user_id", "username"),
    *("screen_name", "respondent", "respondent_id"),
)


@dataclass(frozen=True)
class Rows:
    labels: list[str]
    gold: np.ndarray  # [N] indices of the labels, or -1.
    predicted: np.ndarray
    scores: np.ndarray  # [N, S]: the predicted probabilities, where the table has them.
    groups: Coded
    periods: Coded
    design: Design
    selection: Selection  # With the probability column that was used, and meanings by `labels`.
    pools_targets: bool = False

    def __getitem__(self, chosen: np.ndarray) -> "Rows":
        return dataclasses.replace(
            self,
            gold=self.gold[chosen],
            predicted=self.predicted[chosen],
            scores=self.scores[chosen],
            groups=Coded(self.groups.names, self.groups.codes[chosen]),
            periods=Coded(self.periods.names, self.periods.codes[chosen]),
            design=self.design[chosen],
        )

    def has_prediction(self) -> np.ndarray:
        """Shares and regressions are of those rows."""
        kept = self.predicted >= 0
        if not kept.any():
            raise StanceError("No row has a prediction. Run `predict`, or name --predicted_column.")
        if not kept.all():
            log.warning(f"Rows without a prediction, left out: {np.sum(~kept)}.")
        if self.pools_targets:
            log.warning("The table has several targets, which are pooled. See --by=target.")
        golds = np.unique(self.gold[kept & (self.gold >= 0)])
        if len(golds) and not np.isin(golds, self.predicted).any():
            raise StanceError(
                f"The gold and predicted columns share no label ({', '.join(self.labels)}). "
                "Predict with the gold column's own labels, or equate them with --label_map."
            )
        return kept


def score_columns(table: Table, predicted_column: str) -> list[str]:
    """The `p_` columns that `predict` wrote beside its prediction."""
    start = f"{spelling.prefix_of(predicted_column)}p_"
    names = [name for name in table.columns if label_key(name).startswith(start)]
    first = next(table.texts(*names), []) if len({*names}) == len(names) else []
    values = [cells.number(typed, reads_commas=True) for typed in first]
    is_ours = len(values) > 1 and not any(one is None or one < 0 or one > 1 for one in values)
    return names if is_ours else []


def _require_probabilities(
    values: np.ndarray, is_gold: np.ndarray, table: Table, name: str
) -> None:
    is_wrong = (values <= 0) | (values > 1) | (np.isnan(values) & is_gold)
    if is_wrong.any():
        first = int(is_wrong.argmax())
        number = next(row.number for i, row in enumerate(table.rows()) if i == first)
        found = "a gold label and nothing" if np.isnan(values[first]) else f"{values[first]:g}"
        raise StanceError(
            f"{table.path}, row {number}, has {found} in {name!r}. A row's probability of being "
            "drawn is above 0 and at most 1. If the column holds weights, give 1 over them."
        )


def _only_drawn(gold: np.ndarray, items: Coded) -> np.ndarray:
    known = {name: name for name in items.names if name.strip() and not spelling.is_missing(name)}
    is_drawn = items.renamed(known).codes >= 0
    if strays := np.sum(~is_drawn & (gold >= 0)):
        log.warning(f"Labelled rows that `sample` did not draw, not counted as gold: {strays}.")
    if gaps := np.sum(is_drawn & (gold < 0)):
        log.warning(
            f"Rows that `sample` drew and that have no label: {gaps}. If they are the hard ones, "
            "such as open disputes, the result is biased. Label them."
        )
    return np.where(is_drawn, gold, -1)


def _warn_of_unmatched_labels(
    labels: Sequence[str], gold: np.ndarray, predicted: np.ndarray
) -> None:
    """A misspelt label, or a mark such as -99, takes its rows from the real ones."""
    is_gold, is_predicted = (
        np.bincount(x + 1, None, len(labels) + 1)[1:] > 0 for x in (gold, predicted)
    )
    if (is_odd := is_gold & ~is_predicted).any() and is_predicted.any():
        log.warning(
            f"A gold label, but never predicted: {', '.join(np.array(labels)[is_odd])}. If that is "
            "another label's spelling, equate them with --label_map. If it means unlabelled, empty "
            "those cells."
        )


def _warn_of_repeats(ids: Sequence[cells.Ids], groups: Coded) -> None:
    for column in ids:
        if count := column.repeats(within=groups.codes):
            log.warning(
                f"Rows that repeat an earlier row's {column.name!r}: {count}. Unless they are "
                f"independent, the intervals are too narrow: pass --cluster_column={column.name}."
            )
            return


def read(table: Table, selection: Selection, more: Sequence[cells.Column] = ()) -> Rows:
    """`more` are gathered in the same pass."""
    label_columns.check_choice(table, selection.gold_column, selection.predicted_column)
    if not selection.probability_column and table.has(PROBABILITY):
        selection = dataclasses.replace(selection, probability_column=PROBABILITY)
        if table.has(newer := SPARE_PREFIX + PROBABILITY):
            log.warning(f"{PROBABILITY!r} is used, and not {newer!r}. See --probability_column.")
    gold, predicted = cells.Names(selection.gold_column), cells.Names(selection.predicted_column)
    by, time = cells.Names(selection.by), cells.Names(selection.time_column, periods.without_time)
    cluster = cells.Ids(selection.cluster_column)
    chance = cells.Numbers(selection.probability_column, reads_commas=True)
    item = cells.Names(ITEM if chance.name == PROBABILITY and table.has(ITEM) else "")
    scores = [cells.Numbers(name, True) for name in score_columns(table, predicted.name)]
    once = [name for name in _IDENTIFYING if [*map(label_key, table.columns)].count(name) == 1]
    ids = [] if cluster.name else [cells.Ids(name) for name in once]
    told_apart = {label_key(column.name) for column in (by, *more)}
    target = cells.Ids("target" if "target" in table.columns and "target" not in told_apart else "")
    columns = [gold, predicted, by, time, cluster, chance, item, target, *scores, *ids, *more]
    cells.gather(table, [column for column in columns if column.name])

    truth, guess, meant = label_columns.read(table, gold, predicted, selection.label_map)
    golds = _only_drawn(truth.codes, item.coded()) if item.name else truth.codes
    _warn_of_unmatched_labels(truth.names, golds, guess.codes)
    nothing = Coded([], np.full(len(golds), -1, np.int32))
    groups = cells.groups(by, MAX_GROUPS) if by.name else nothing
    _warn_of_repeats(ids, groups)
    if chance.name:
        _require_probabilities(chance.values(), golds >= 0, table, chance.name)
        design.require_every_stratum(chance.values(), golds >= 0, groups, chance.name)
    drawn = Design(
        chance.values() if chance.name else None, cluster.numbers() if cluster.name else None
    )
    return Rows(
        truth.names,
        golds,
        guess.codes,
        np.nan_to_num(np.array([one.values() for one in scores], np.float32)).T.reshape(
            len(golds), len(scores)
        ),
        groups,
        periods.of(time.coded(), selection.every, selection.date_order, time.name)
        if time.name
        else nothing,
        drawn,
        dataclasses.replace(selection, label_map=meant),
        target.has_several(),
    )
