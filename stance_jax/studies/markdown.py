"""The tables and notes of a study's report."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ml_collections import ConfigDict

from stance_jax import config as config_lib
from stance_jax.data.catalog import Choice
from stance_jax.data.spec import PUBLISHED
from stance_jax.studies import paper

NOT_MEASURED = "not measured"


def _cell(value: Any) -> str:
    return " ".join(str(value).split()).replace("|", "\\|")


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *rows]
    return "\n".join("| " + " | ".join(map(_cell, line)) + " |" for line in lines)


def mean_and_spread(values: Sequence[float]) -> str:
    spread = f" ± {statistics.stdev(values):.2f}" if len(values) > 1 else ""
    return f"{statistics.fmean(values):.2f}{spread}"


def by_system(scores: Sequence[Mapping[str, Any]], keys: Sequence[str]) -> str:
    """A row a system and a column a key, each cell over that system's seeds."""

    def cell(system: str, key: str) -> str:
        values = [s[key] for s in scores if s["system"] == system and s.get(key) is not None]
        return mean_and_spread(values[:1] if key == "paper" else values) if values else "-"

    systems = dict.fromkeys(score["system"] for score in scores)
    header = ["system", *(key.replace("macro_f1", "macro-F1").replace("_", " ") for key in keys)]
    return table(header, [[system, *(cell(system, key) for key in keys)] for system in systems])


def score_table(scores: Sequence[Mapping[str, Any]]) -> str:
    """A row a dataset, with the paper's figure beside each of ours; then means of the same rows."""
    value = {(s["system"], s["seed"], s["dataset"]): s["macro_f1"] for s in scores}
    systems, seeds, datasets = (list(dict.fromkeys(key[i] for key in value)) for i in range(3))
    rows = {dataset: [dataset] for dataset in datasets} | {"**mean**": datasets}
    if "rumor" in datasets and len(datasets) > 1:
        rows["mean without rumor"] = [dataset for dataset in datasets if dataset != "rumor"]

    def cells(system: str, members: list[str]) -> list[str]:
        ours = [statistics.fmean(value[system, seed, d] for d in members) for seed in seeds]
        theirs = paper.published(system)
        if not theirs.keys() >= {*members}:
            return [mean_and_spread(ours), "-"]
        return [mean_and_spread(ours), f"{statistics.fmean(theirs[d] for d in members):.2f}"]

    header = ["dataset", *(name for system in systems for name in (system, "paper"))]
    body = [
        [name, *(c for s in systems for c in cells(s, members))] for name, members in rows.items()
    ]
    spread = ", as mean ± standard deviation" if len(seeds) > 1 else ""
    return f"Test macro-F1{spread}. Seeds: {', '.join(map(str, seeds))}.\n\n{table(header, body)}"


def conditions(config: ConfigDict, datasets: Sequence[Choice]) -> str:
    """What a reader must know before setting our figures beside the paper's."""
    notes = [f"Datasets: {', '.join(choice.spec.name for choice in datasets)}."]
    for choice in datasets:
        if choice.spec.variants:
            differs = "" if choice.variant == PUBLISHED else ", while the paper's figure does not"
            notes.append(f"{choice.spec.name} uses its {choice.variant} form{differs}.")
        if choice.spec.caveat:
            notes.append(f"{choice.spec.name}: {choice.spec.caveat}.")
    for key, value in config_lib.changed_from(
        config_lib.get_config(config.study.name), config
    ).items():
        if key not in config_lib.OPERATIONAL | {"data.datasets", "seed"}:
            notes.append(f"`{key}` is `{value}` throughout, which is not the paper's setting.")
    return "## Conditions\n\n" + "\n".join(f"- {note}" for note in notes)
