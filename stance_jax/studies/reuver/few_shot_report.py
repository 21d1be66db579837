"""Tables 1 to 5 and Figures 2 and 3 of Reuver et al. (2024)."""

import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from stance_jax.runtime import figures
from stance_jax.studies import markdown, paper
from stance_jax.studies.reuver.hypotheses import Facts, System

_KINDS = {
    "cross-topic, two labels": "Table 3",
    "cross-topic, more labels": "Table 4",
    "in-topic": "Table 5",
}
_MARKERS = "oXs+^vD*P<"


def _kind(facts: Facts) -> str:
    return list(_KINDS)[int(facts.labels > 2) if facts.is_cross_topic else 2]


def _data_table(statistics_by_dataset: Mapping[str, Mapping[str, int]]) -> str:
    def cell(name: str, dataset: str) -> str:
        ours, theirs = statistics_by_dataset[dataset][name], paper.published(name).get(dataset)
        return str(ours) if theirs is None else f"{ours} ({theirs:.0f})"

    names = next(iter(statistics_by_dataset.values()))
    rows = [[name, *(cell(name, dataset) for dataset in statistics_by_dataset)] for name in names]
    return markdown.table(["", *statistics_by_dataset], rows)


def _hypothesis_table(verdicts: Mapping[str, Mapping[str, Any]]) -> str:
    rows = [
        [
            f"{number} {found['claim']}",
            "-" if found["effect"] is None else f"{found['effect']:+.2f}",
            "{:+.2f} to {:+.2f}".format(*found["interval"]) if found["interval"] else "-",
            found["verdict"],
        ]
        for number, found in verdicts.items()
    ]
    return markdown.table(["hypothesis", "effect", "95% interval over datasets", "verdict"], rows)


def _mean(facts: Facts, choice: str, value: str) -> float:
    return statistics.fmean(f for s, f in facts.scores.items() if getattr(s, choice) == value)


def _style(index: int, facts: Facts) -> dict[str, str]:
    line = "-" if facts.is_cross_topic else "--"
    return {"marker": _MARKERS[index % len(_MARKERS)], "color": f"C{index % 10}", "linestyle": line}


def _draw_choices(datasets: Mapping[str, Facts], systems: Sequence[System], path: Path) -> None:
    with figures.axes_saved_to(path, 10, 4, panels=3) as panels:
        for axes, choice in zip(panels, System._fields, strict=True):
            values = list(dict.fromkeys(getattr(system, choice) for system in systems))
            for i, (name, facts) in enumerate(datasets.items()):
                means = [_mean(facts, choice, value) for value in values]
                axes.plot(values, means, label=name, **_style(i, facts))
            axes.set(title=choice, xlim=(-0.4, len(values) - 0.6))
        panels[0].set_ylabel("macro-F1, mean over the other choices")
        legend = panels[0].get_legend_handles_labels()
        panels[0].figure.legend(*legend, loc="outside right center", title="dashed: in-topic")


def _draw_topics(
    datasets: Mapping[str, Facts],
    counts: Mapping[str, Mapping[str, int]],
    definitions: Sequence[str],
    path: Path,
) -> None:
    with figures.axes_saved_to(path, 3 + 5 * len(definitions), 4, 2 * len(definitions)) as panels:
        for definition, first, second in zip(definitions, panels[0::2], panels[1::2], strict=True):
            for i, (name, facts) in enumerate(datasets.items()):
                topics = counts[name][f"{definition} training topics"]
                score = _mean(facts, "definition", definition)
                style = _style(i, facts) | {"linestyle": ""}
                first.plot(topics, score, label=name, **style)
                second.plot(counts[name]["test topics"] - topics, score, **style)
            first.set(title=definition, xlabel="training topics")
            second.set(title=definition, xlabel="test topics less training topics")
        panels[0].set_ylabel("macro-F1")
        panels[0].figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")


def write(
    folder: Path,
    datasets: Mapping[str, Facts],
    counts: Mapping[str, Mapping[str, int]],
    scores: Sequence[Mapping[str, Any]],
    verdicts: Mapping[str, Mapping[str, Any]],
) -> str:
    systems = list(next(iter(datasets.values())).scores)
    _draw_choices(datasets, systems, folder / "choices.png")
    definitions = list(dict.fromkeys(system.definition for system in systems))
    _draw_topics(datasets, counts, definitions, folder / "topics.png")

    def table(columns: Mapping[str, Sequence[str]]) -> str:
        rows = [(system.name, {"system": system.name}) for system in systems]
        return markdown.pivot(scores, rows, markdown.over(columns, beside=True))

    kinds = {kind: [d for d, facts in datasets.items() if _kind(facts) == kind] for kind in _KINDS}
    kinds = {kind: members for kind, members in kinds.items() if members}
    sections = [
        "# Few-shot stance\n\nTest macro-F1, as mean ± standard deviation over seeds. "
        "The paper's figures, from its own models and settings, are in brackets.",
        f"## Data (Table 1)\n\n{_data_table(counts)}",
        f"## By kind of dataset (Table 2)\n\n{table(kinds)}",
        *(
            f"## {kind.capitalize()} ({_KINDS[kind]})\n\n"
            + table({dataset: [dataset] for dataset in members})
            for kind, members in kinds.items()
        ),
        f"## Hypotheses\n\n{_hypothesis_table(verdicts)}",
        "## The three choices (Figure 2)\n\n![Scores by choice](choices.png)",
        "## Number of topics (Figure 3)\n\n![Scores by number of topics](topics.png)",
    ]
    return "\n\n".join(sections)
