"""Reads filled rating sheets back: majority scores, their distribution, and agreement."""

import itertools
import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from stance_jax import tables
from stance_jax.annotation.rating_sheets import FORMAT_VERSION, KEY_FILE, digest
from stance_jax.domain.records import label_key
from stance_jax.runtime import files
from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.log import log
from stance_jax.tables import NO_FLAGS, ReadOptions, Table, cell_text, spelling

SCALE = (0.0, 0.5, 1.0)
_COLOURS = ("#c44e52", "#dbc27a", "#4c72b0")


def _score(typed: str, place: str) -> float:
    try:
        score = float(typed.replace(",", "."))  # Half the world writes 0,5.
    except ValueError:
        score = -1
    if score not in SCALE:
        raise StanceError(f"{place} has the score {typed!r}. Write 0, 0.5 or 1, or nothing.")
    return score


def _sheet(path: Path, items: Mapping[str, Any], options: ReadOptions) -> dict[str, float]:
    table = Table(path, ["item", "score"], options)
    columns = table.index("item"), table.index("score")
    scores: dict[str, float] = {}
    for row in table.rows():
        item, typed = (cell_text(row.cells[i]).strip() for i in columns)
        place, item = f"{path}, row {row.number},", label_key(item)
        if not typed or spelling.is_missing(typed):
            continue
        if item not in items:
            raise StanceError(f"{place} rates {item!r}, which is no item of these sheets.")
        if scores.setdefault(item, _score(typed, place)) != _score(typed, place):
            raise StanceError(f"{place} gives {item} a second, different score. Keep one.")
    return scores


def _sheet_of(folder: Path, rater: int) -> Path:
    found = tables.among(folder.glob(f"rater_{rater}.*"))
    if len(found) != 1:
        names = ", ".join(sorted(path.name for path in found)) or "none"
        raise StanceError(f"{folder} must hold one sheet named rater_{rater}, and has {names}.")
    return found[0]


def majority(votes: Sequence[float]) -> float:
    """Where no score has more than half of the votes, the middle one, as in the paper."""
    score, count = Counter(votes).most_common(1)[0]
    return score if 2 * count > len(votes) else SCALE[1]


def _agreement(votes: np.ndarray) -> dict[str, float | None]:  # [items, raters]
    """The share of pairs of raters who agree, and Fleiss' kappa, which discounts chance."""
    pairs = list(itertools.combinations(votes.T, 2))
    if not pairs:
        return {"observed": None, "fleiss_kappa": None}
    observed = statistics.fmean(np.mean(first == second) for first, second in pairs)
    chance = float(sum(np.mean(votes == score) ** 2 for score in SCALE))
    kappa = (observed - chance) / (1 - chance) if chance < 1 else None
    return {"observed": observed, "fleiss_kappa": kappa}


def read(folder: Path, options: ReadOptions = NO_FLAGS) -> dict[str, Any]:
    """An empty answer scores 0. A row with an item that lacks a score is left out whole."""
    if not (folder / KEY_FILE).is_file():
        raise StanceError(f"{folder} has no {KEY_FILE}. Name the folder that `sheets` wrote.")
    key = files.read_json(folder / KEY_FILE)
    if key["format_version"] > FORMAT_VERSION:
        raise StanceError(f"{folder} was written by a newer stance_jax. Upgrade it.")
    items, raters = key["items"], range(1, key["raters"] + 1)
    sheets = [_sheet(_sheet_of(folder, n), items, options) for n in raters]
    votes = {name: [s[name] for s in sheets] for name in items if all(name in s for s in sheets)}
    if not votes:
        raise StanceError(f"No item in {folder} has a score from every rater. Fill the sheets in.")
    unrated = {i["row"] for name, i in items.items() if name not in votes and not i["is_empty"]}
    if len(unrated) == len({item["row"] for item in items.values()}):
        raise StanceError(f"No text in {folder} is fully rated by everyone. Fill the sheets in.")
    if unrated:
        log.warning(f"Texts with an item that lacks a rater's score, left out: {len(unrated)}.")

    scores: dict[str, dict[str, list[float]]] = {}
    for name, item in items.items():
        if item["row"] not in unrated:
            score = majority(votes[name]) if name in votes else SCALE[0]
            for group, system in itertools.product(
                {"all", item["group"] or "all"}, item["systems"]
            ):
                scores.setdefault(group, {}).setdefault(system, []).append(score)
    groups = {
        group: {
            system: {
                "mean": statistics.fmean(own),
                "rows": len(own),
                "distribution": {f"{score:g}": own.count(score) / len(own) for score in SCALE},
            }
            for system in key["systems"]
            if (own := scores[group].get(system))
        }
        for group in sorted(scores, key=lambda group: (group != "all", group))
    }
    agreement = _agreement(np.array(list(votes.values())))
    return {"groups": groups, "agreement": agreement, "rows_left_out": len(unrated)}


def rates(folder: Path, system: str, answers: Sequence[str]) -> bool:
    """Whether the sheets in `folder` were written from these answers."""
    return files.read_json(folder / KEY_FILE)["systems"].get(system) == digest(answers)


def draw(groups: Mapping[str, Mapping[str, Any]], path: Path) -> None:
    """Akash et al.'s Figure 1."""
    from stance_jax.runtime import figures

    systems = list(groups["all"])
    with figures.axes_saved_to(
        path, 2 + 3 * len(groups), 1.6 + 0.35 * len(systems), len(groups)
    ) as made:
        for axes, (group, rated) in zip(np.atleast_1d(made), groups.items(), strict=True):
            left = np.zeros(len(systems))
            for score, colour in zip((f"{score:g}" for score in SCALE), _COLOURS, strict=True):
                shares = [rated[s]["distribution"][score] if s in rated else 0 for s in systems]
                axes.barh(systems, shares, left=left, color=colour, label=score)
                left += shares
            axes.set(title=group, xlim=(0, 1), xlabel="share of rows")
        axes.invert_yaxis()
        axes.legend(
            title="majority score", loc="center left", bbox_to_anchor=(1, 0.5), frameon=False
        )
