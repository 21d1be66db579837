"""An event as its entities: which of them two parties agree on, and which divide them (Table 4)."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stance_jax.data.posts import SENTIMENTS
from stance_jax.domain.records import OTHER, label_key
from stance_jax.labels import meanings
from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.log import log
from stance_jax.tables.spelling import is_missing

FEWEST_ROWS = 3
_WITHOUT_SENTIMENT = ("", "non target", "target")
_MIXED = "mixed"
_MOST_DRAWN = 40


@dataclass(frozen=True)
class View:
    parties: Sequence[str]
    entities: dict[str, list[Counter[str]]]  # Each party's sentiments.
    fewest: int  # With fewer rows, a party has no view of an entity.

    def prevailing(self, sentiments: Counter[str]) -> str:
        if sentiments.total() < self.fewest:
            return ""
        (first, most), *others = sentiments.most_common(2)
        return _MIXED if others and others[0][1] == most else first

    def kind(self, entity: str) -> str:
        first, second = map(self.prevailing, self.entities[entity])
        if not (first and second):
            return f"only {self.parties[not first]}"
        if _MIXED in (first, second):
            return "unclear"
        return "agreed" if first == second else "divisive"

    @property
    def order(self) -> list[str]:
        kinds = ["divisive", "agreed", "unclear", *(f"only {party}" for party in self.parties)]
        size = {name: sum(own.total() for own in both) for name, both in self.entities.items()}
        return sorted(self.entities, key=lambda name: (kinds.index(self.kind(name)), -size[name]))

    def table(self) -> list[list[Any]]:
        header = ["entity", "kind", *(f"{p}{part}" for p in self.parties for part in ("", " rows"))]
        rows: list[list[Any]] = [header]
        for name in self.order:
            sides = (
                cell for own in self.entities[name] for cell in (self.prevailing(own), own.total())
            )
            rows.append([name, self.kind(name), *sides])
        return rows


def _sentiment(label: str) -> str:
    """Empty where the post is not aimed at the entity, or its sentiment is not known."""
    if is_missing(label):
        return ""
    group = meanings.group_of(label)
    if group in SENTIMENTS:
        return group
    if group != OTHER and meanings.plain_name(label) not in _WITHOUT_SENTIMENT:
        raise StanceError(f"The label {label!r} is none of {', '.join(SENTIMENTS)} and non-target.")
    return ""


def build(
    rows: Iterable[Sequence[str]], parties: Sequence[str] = (), fewest: int = FEWEST_ROWS
) -> View:
    """From (entity, party, label) rows. By default the parties are the two commonest."""
    spelling: dict[str, str] = {}
    named = [
        (*(spelling.setdefault(label_key(cell), cell.strip()) for cell in row[:2]), row[2])
        for row in rows
    ]
    sizes = Counter(party for _, party, _ in named if party)
    chosen = [spelling.get(label_key(p), p) for p in parties] or [
        p for p, _ in sizes.most_common(2)
    ]
    if len(chosen) != 2 or not all(party in sizes for party in chosen):
        raise StanceError(
            f"Two parties are needed, and the rows have: {', '.join(sizes) or 'none'}."
        )
    if others := sum(party not in chosen for _, party, _ in named):
        log.info(f"Rows of neither {chosen[0]} nor {chosen[1]}, left out: {others}.")
    counts: dict[str, list[Counter[str]]] = {}
    for entity, party, label in named:
        if (sentiment := _sentiment(label)) and entity and party in chosen:
            counts.setdefault(entity, [Counter(), Counter()])[chosen.index(party)][sentiment] += 1
    kept = {name: both for name, both in counts.items() if max(c.total() for c in both) >= fewest}
    return View(chosen, kept, fewest)


def draw(view: View, path: Path) -> None:
    from stance_jax.runtime import figures

    names = view.order[:_MOST_DRAWN]
    with figures.axes_saved_to(path, 9, 1.4 + 0.27 * len(names)) as axes:
        for side, (party, marker) in enumerate(zip(view.parties, "oD", strict=True)):
            own = {i: view.entities[name][side] for i, name in enumerate(names)}
            net = {
                i: (c["positive"] - c["negative"]) / c.total()
                for i, c in own.items()
                if view.prevailing(c)
            }
            axes.scatter(list(net.values()), list(net), marker=marker, alpha=0.75, label=party)
        axes.set_yticks(range(len(names)), [f"{name[:45]} ({view.kind(name)})" for name in names])
        axes.set(
            xlim=(-1.1, 1.1), ylim=(len(names), -1), xlabel="share positive less share negative"
        )
        axes.grid(axis="y", alpha=0.3)
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
