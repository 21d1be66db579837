"""The tables on open-target stance."""

from benchmarks.results_page.stored import devices, ours, results, setup
from stance_jax.studies import markdown, paper

_WHOLE, _LIVE, _JUDGED = "open_target", "open_target_live", "open_target_judged"
_HALVES = ("explicit", "non-explicit")
_MEASURES = {"F1": "macro_f1", "SemSim": "semsim", "BTSD": "btsd"}
_CHECKED = {  # What the judge is given, and the paper's name for it.
    "gold target": "gold target",
    "a third of its words removed": "altered gold target",
    "two thirds removed": "altered gold target",
    "text only": "text only",
    "another gold target": "incorrect target",
    "random words": "random words",
}


def headlines() -> list[list[str]]:
    return [
        [
            f"[Akash et al.](#open-target-stance-akash-et-al-2024): GPT-3.5, {half} targets",
            markdown.papers("open target/GPT-3.5 joint", [half]),
            ours(_LIVE, system="SmolLM2-1.7B-Instruct/joint", half=half)
            + " (a small LLM, 600 rows)",
            ours(_WHOLE, system="local", half=half) + " (no LLM, all rows)",
            devices(_LIVE, _WHOLE),
        ]
        for half in _HALVES
    ]


def systems() -> str:
    study_of = {
        system: study
        for study in (_LIVE, _JUDGED)
        for system in markdown.distinct(results(study)["scores"], "system")
    }
    columns = {
        f"{measure}, {half}": {"key": key, "half": half}
        for measure, key in _MEASURES.items()
        for half in _HALVES
    }
    blanks = ["-"] * (len(columns) - len(_HALVES))
    rows = [
        [f"the paper's {name}, on all rows", *(f"{row[half]:.2f}" for half in _HALVES), *blanks]
        for name, row in paper.starting_with("open target/").items()
        if name in ("TSE mapped", "GPT-3.5 joint")
    ]
    rows += [
        [system, *(ours(study, system=system, **wanted) for wanted in columns.values())]
        for system, study in study_of.items()
    ]
    return markdown.table(["system", *columns], rows) + setup(_LIVE, _JUDGED)


def judge() -> str:
    checks = results(_JUDGED)["btsd_check"]
    rows = [
        [
            kind,
            *(
                f"{markdown.measured(checks, key='btsd', system=kind, half=half)} "
                f"({markdown.papers(f'btsd check/{theirs}', [half])})"
                for half in _HALVES
            ),
        ]
        for kind, theirs in _CHECKED.items()
    ]
    return markdown.table(["the judge is given", *_HALVES], rows)
