"""Rewrites the tables of docs/results.md from the studies' results.json files in docs/results/.

python -m benchmarks.results_page

A table stands between `<!-- NAME -->` and `<!-- end -->`. A study with no file is "not measured".
"""

import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from stance_jax.runtime import files
from stance_jax.studies import markdown, paper, transfer

PAGE = Path(__file__).parents[1] / "docs" / "results.md"
_THIRTEEN = [name for name in paper.published("mole") if name not in ("snopes", "rumor", "vast")]
_PAIRED = ("ibmcs", "perspectrum", "argmin")
_HALVES = ("explicit", "non-explicit")


def _results(study: str) -> dict[str, Any]:
    path = PAGE.with_suffix("") / f"{study}.json"
    return files.read_json(path) if path.exists() else {"scores": []}


def _ours(study: str, datasets: Collection[str] = (), **wanted: Any) -> str:
    return markdown.measured(_results(study)["scores"], datasets, **wanted)


def _setup(study: str) -> str:
    results = _results(study)
    if not results["scores"]:
        return ""
    seeds = sorted({score["seed"] for score in results["scores"] if "seed" in score})
    setup = results["setup"]
    time = f"{setup['seconds'] / 60:.0f} minutes" if setup["seconds"] else "time not recorded"
    seeded = f"; seeds {', '.join(map(str, seeds))}" if seeds else ""
    return f"\n\n`{study}.json`: {setup['devices']}; {time}{seeded}."


def _hardalov() -> str:
    studies = dict.fromkeys(("majority", "logistic_regression"), "baselines")
    studies |= {"multitask_roberta": "in_domain", "mole": "in_domain", "weak": "leave_one_out"}
    rows = [
        [
            system.replace("weak", "mole, held out"),
            markdown.papers(system, _THIRTEEN),
            _ours(study, _THIRTEEN, system=system),
        ]
        for system, study in studies.items()
    ]
    return markdown.table(["system", "the paper", "ours"], rows) + _setup("baselines")


def _universal() -> str:
    settings = transfer.IN_DOMAIN, transfer.HELD_OUT
    rows = [
        [
            "the paper's MoLE",
            markdown.papers("mole", _THIRTEEN),
            markdown.papers("weak", _THIRTEEN),
            "-",
        ]
    ]
    for system in transfer.UNIVERSAL:
        cells = [_ours("transfer", _THIRTEEN, system=system, setting=s) for s in settings]
        rows.append(
            [system, *cells, _ours("transfer", ["vast"], system=system, setting=settings[0])]
        )
    return markdown.table(["system", *settings, "vast, mended"], rows) + _setup("transfer")


def _small_transfer() -> str:
    return transfer.table(_results("transfer_small")["scores"], transfer.HELD_OUT) + _setup(
        "transfer_small"
    )


def _trials() -> str:
    scores = _results("universal_trials")["scores"]
    seen, held_out = (
        markdown.distinct((score for score in scores if score["setting"] == setting), "dataset")
        for setting in (transfer.IN_DOMAIN, transfer.HELD_OUT)
    )
    columns = {
        "in-domain": (seen, ""),
        "held out": (held_out, ""),
        "its tweets": (("semeval2016t6", "wtwt"), ""),
        "held out, with balancing": (held_out, transfer.BALANCED),
    }
    # Seeds differ by more than most trials do, so each has its row and none is averaged.
    runs = dict.fromkeys((score["seed"], score["system"]) for score in scores)
    rows = [
        [
            f"`{system}`",
            seed,
            *(
                markdown.measured(scores, d, system=system + m, seed=seed)
                for d, m in columns.values()
            ),
        ]
        for seed, system in runs
        if not system.endswith(transfer.BALANCED)
    ]
    return markdown.table(["trial", "seed", *columns], rows) + _setup("universal_trials")


def _kept_head() -> str:
    system, groups = "same_side/cross/nli", [*([name] for name in _PAIRED), _PAIRED]
    studies = {"ours, the authors' pairs": "kept_head", "ours, sound pairs": "kept_head_sound"}
    rows = [["the paper's, with a new head", *(markdown.papers(system, group) for group in groups)]]
    rows += [
        [title, *(_ours(study, g, system=system) for g in groups)]
        for title, study in studies.items()
    ]
    return markdown.table(["", *_PAIRED, "mean"], rows) + "".join(map(_setup, studies.values()))


def _reuver() -> str:
    rows = [
        [
            system,
            markdown.papers(system, _PAIRED),
            *(_ours(study, _PAIRED, system=system) for study in ("few_shot", "few_shot_sound")),
        ]
        for system in ("pro_con/bi/nli", "same_side/cross/plain", "same_side/cross/nli")
    ]
    return markdown.table(["system", "the paper", "ours", "ours, sound pairs"], rows) + _setup(
        "few_shot"
    )


def _akash() -> str:
    measures = {"F1": "macro_f1", "SemSim": "semsim"}
    systems = markdown.distinct(_results("open_target")["scores"], "system")
    rows = [
        [f"the paper's {name}", *(f"{row[half]:.2f}" for half in _HALVES), *["-"] * 2]
        for name, row in paper.starting_with("open target/").items()
        if name in ("TSE mapped", "GPT-3.5 joint")
    ]
    rows += [
        [
            s,
            *(
                _ours("open_target", key=key, system=s, half=h)
                for key in measures.values()
                for h in _HALVES
            ),
        ]
        for s in systems
    ]
    header = ["system", *(f"{measure}, {half}" for measure in measures for half in _HALVES)]
    return markdown.table(header, rows) + _setup("open_target")


def _pujari() -> str:
    tasks, encoders = ("target_entity", "sentiment"), ("RoBERTa-base", "BERT-large")
    systems = markdown.distinct(_results("grounding")["scores"], "system")
    rows = [
        [
            s,
            *(
                c
                for t in tasks
                for c in (
                    *(markdown.papers(f"grounding/{e}/{s}", [t]) for e in encoders),
                    _ours("grounding", system=s, task=t),
                )
            ),
        ]
        for s in systems
    ]
    header = [
        "system",
        *(
            f"{task}, {who}"
            for task in tasks
            for who in (*(f"the paper's {e}" for e in encoders), "our subset")
        ),
    ]
    return markdown.table(header, rows) + _setup("grounding")


def _look_ups() -> str:
    scores = _results("grounding_baselines")["scores"]
    tasks, systems = ("target_entity", "sentiment"), ("entity look-up", "entity and party look-up")
    rows = [
        [
            name,
            *(
                _ours("grounding_baselines", [name], system=s, task=t, subset="all")
                for t in tasks
                for s in systems
            ),
        ]
        for name in markdown.distinct(scores, "dataset")
    ]
    return markdown.table(["split", *(f"{t}, {s}" for t in tasks for s in systems)], rows)


_TABLES: dict[str, Callable[[], str]] = {
    "hardalov": _hardalov,
    "universal": _universal,
    "small_transfer": _small_transfer,
    "trials": _trials,
    "reuver": _reuver,
    "kept_head": _kept_head,
    "akash": _akash,
    "pujari": _pujari,
    "look_ups": _look_ups,
}


def rendered(page: str) -> str:
    def filled(found: re.Match[str]) -> str:
        return f"<!-- {found[1]} -->\n\n{_TABLES[found[1]]()}\n\n<!-- end -->"

    return re.sub(r"<!-- (\w+) -->.*?<!-- end -->", filled, page, flags=re.S)


if __name__ == "__main__":
    PAGE.write_text(rendered(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
