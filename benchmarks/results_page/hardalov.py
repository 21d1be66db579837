"""The tables on cross-domain stance, from the files that launch/benchmark.sh leaves."""

from collections.abc import Collection, Mapping
from typing import Any

from benchmarks.results_page.stored import devices, ours, results, setup
from stance_jax.domain import metrics
from stance_jax.studies import markdown, paper

_MAPPINGS = {"hard": "hard", "soft": "soft/roberta-base"}
Reports = Mapping[str, Any]  # By dataset.


def _evaluated(name: str) -> Reports:
    return results(name).get("datasets", {})


def _folds() -> Reports:
    return {name: one for fold in range(3) for name, one in _evaluated(f"fold_{fold}").items()}


def _mean(reports: Reports, datasets: Collection[str]) -> str:
    if not (datasets and reports.keys() >= {*datasets}):
        return "-" if reports else markdown.NOT_MEASURED
    mean = metrics.mean_of([reports[name] for name in datasets])
    return "{:.2f} ({:.1f} to {:.1f})".format(mean["macro_f1"], *mean["macro_f1_interval"])


def _beside(figure: str, mole: Reports, universal: Reports) -> str:
    rows = {name: [name] for name in paper.COMPARABLE} | {"**mean**": [*paper.COMPARABLE]}
    if shared := [name for name in paper.COMPARABLE if name in mole]:
        rows[f"mean of our MoLE's {len(shared)}"] = shared
    body = [
        [title, markdown.papers(figure, names), _mean(mole, names), _mean(universal, names)]
        for title, names in rows.items()
        if len(names) > 1 or title in mole or title in universal
    ]
    return markdown.table(["dataset", "the paper's MoLE", "our MoLE", "`universal`"], body)


def in_domain() -> str:
    return _beside("mole", _evaluated("mole"), _evaluated("universal"))


def held_out() -> str:
    table = _beside("weak", _evaluated("mole_weak"), _folds())
    rows = [
        [f"{name}, {mapping}", markdown.papers(figure, [name]), _mean({name: report}, [name])]
        for mapping, figure in _MAPPINGS.items()
        for name, report in _evaluated(f"mole_{mapping}").items()
    ]
    header = ["dataset and other mapping", "the paper's MoLE", "our MoLE"]
    return f"{table}\n\n{markdown.table(header, rows)}"


def headlines() -> list[list[str]]:
    settings = {
        "in-domain": ("mole", _evaluated("mole"), _evaluated("universal"), "universal"),
        "held out": ("weak", _evaluated("mole_weak"), _folds(), "fold_0"),
    }
    rows = []
    for title, (figure, mole, universal, study) in settings.items():
        shared = [name for name in paper.COMPARABLE if name in mole]
        rows += [
            [
                f"[Hardalov et al.](#cross-domain-stance-hardalov-et-al-2021): {title}, "
                f"{len(names)} datasets",
                markdown.papers(figure, names),
                *(_mean(reports, names).partition(" (")[0] for reports in (mole, universal)),
                devices(study, "mole") if names is shared else devices(study),
            ]
            for names in (paper.COMPARABLE, shared)
            if names
        ]
    return rows


def baselines() -> str:
    rows = [
        [s, markdown.papers(s, paper.COMPARABLE), ours("baselines", paper.COMPARABLE, system=s)]
        for s in ("majority", "logistic_regression")
    ]
    return markdown.table(["system", "the paper", "ours"], rows) + setup("baselines")
