"""The table on open-target stance."""

from benchmarks.results_page.stored import devices, ours, results, setup
from stance_jax.studies import markdown, paper

_WHOLE, _LIVE = "open_target", "open_target_live"
_HALVES = ("explicit", "non-explicit")
_MEASURES = {"F1": "macro_f1", "SemSim": "semsim", "BTSD": "btsd"}


def headlines() -> list[list[str]]:
    return [
        [
            f"[Akash et al.](#open-target-stance-akash-et-al-2024): GPT-3.5, {half} targets",
            markdown.papers("open target/GPT-3.5 joint", [half]),
            ours(_LIVE, system="SmolLM2-1.7B-Instruct/joint", half=half)
            + " (a small LLM, 600 rows)",
            ours(_WHOLE, system="local", half=half) + " (no LLM)",
            devices(_LIVE, _WHOLE),
        ]
        for half in _HALVES
    ]


def systems() -> str:
    scores = results(_LIVE)["scores"]
    columns = {
        f"{measure}, {half}": {"key": key, "half": half}
        for measure, key in _MEASURES.items()
        for half in _HALVES
        if any(score[key] is not None for score in scores)
    }
    blanks = ["-"] * (len(columns) - len(_HALVES))
    rows = [
        [f"the paper's {name}, on all rows", *(f"{row[half]:.2f}" for half in _HALVES), *blanks]
        for name, row in paper.starting_with("open target/").items()
        if name in ("TSE mapped", "GPT-3.5 joint")
    ]
    rows += [
        [system, *(ours(_LIVE, system=system, **wanted) for wanted in columns.values())]
        for system in markdown.distinct(scores, "system")
    ]
    return markdown.table(["system", *columns], rows) + setup(_LIVE)
