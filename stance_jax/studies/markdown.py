"""The tables and notes of a study's report."""

import statistics
from collections.abc import Collection, Iterable, Mapping, Sequence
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


def measured(
    scores: Iterable[Mapping[str, Any]],
    datasets: Collection[str] = (),
    key: str = "macro_f1",
    absent: str = NOT_MEASURED,
    **wanted: Any,
) -> str:
    """Of the scores that match `wanted`: the mean over `datasets`, ± its deviation over seeds."""
    runs: dict[Any, list[float]] = {}
    for score in scores:
        is_wanted = wanted.items() <= score.items() and score.get(key) is not None
        if is_wanted and (not datasets or score["dataset"] in datasets):
            runs.setdefault(score.get("seed", score.get("repeat")), []).append(score[key])
    means = [statistics.fmean(run) for run in runs.values() if len(run) >= len(datasets)]
    if not means:
        return absent
    spread = f" ± {statistics.stdev(means):.2f}" if len(means) > 1 else ""
    return f"{statistics.fmean(means):.2f}{spread}"


def papers(figure: str, datasets: Collection[str]) -> str:
    """The paper's mean over the same datasets, if it has them all."""
    theirs = paper.published(figure)
    has_all = theirs.keys() >= {*datasets}
    return f"{statistics.fmean(theirs[name] for name in datasets):.2f}" if has_all else "-"


def distinct(scores: Iterable[Mapping[str, Any]], key: str) -> list[Any]:
    return list(dict.fromkeys(score[key] for score in scores))


def by_system(scores: Sequence[Mapping[str, Any]], keys: Sequence[str]) -> str:
    """A row a system and a column a key. The paper's figure has no spread."""

    def cell(system: str, key: str) -> str:
        own = [score for score in scores if score["system"] == system]
        return measured(own[:1] if key == "paper" else own, key=key, absent="-")

    header = ["system", *(key.replace("macro_f1", "macro-F1").replace("_", " ") for key in keys)]
    return table(header, [[s, *(cell(s, key) for key in keys)] for s in distinct(scores, "system")])


def score_table(scores: Sequence[Mapping[str, Any]]) -> str:
    """A row a dataset, with the paper's figure beside each of ours; then means of the same rows."""
    systems, seeds, datasets = (distinct(scores, key) for key in ("system", "seed", "dataset"))
    rows = {dataset: [dataset] for dataset in datasets} | {"**mean**": datasets}
    if "rumor" in datasets and len(datasets) > 1:
        rows["mean without rumor"] = [dataset for dataset in datasets if dataset != "rumor"]
    header = ["dataset", *(name for system in systems for name in (system, "paper"))]
    body = [
        [name, *(c for s in systems for c in (measured(scores, some, system=s), papers(s, some)))]
        for name, some in rows.items()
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
