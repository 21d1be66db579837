"""The tables on few-shot same-side stance."""

from benchmarks.results_page.stored import devices, ours, results, setup
from stance_jax.studies import markdown
from stance_jax.studies.reuver.hypotheses import HYPOTHESES

_PAIRED = ("ibmcs", "perspectrum", "argmin")
_NLI, _PLAIN = "same_side/cross/nli", "same_side/cross/plain"
# By title: the results file, or none for the paper's own figures, and the system.
_ROWS = {
    "the paper, without NLI": ("", _PLAIN),
    "its recipe, without NLI": ("few_shot", _PLAIN),
    "the paper, with NLI": ("", _NLI),
    "its recipe, with NLI": ("few_shot", _NLI),
    "the NLI head kept": ("kept_head", _NLI),
    "the NLI head kept, sound pairs": ("kept_head_sound", _NLI),
    "from `stance-large`, sound pairs": ("same_side", _NLI),
}
_PAPERS_FINDINGS = {
    "1.1": "only for cross-encoders",
    "1.2": "holds",
    "2.1": "holds",
    "2.2": "only for same-side",
    "3.1": "mostly holds",
}
_VERDICTS = {"supported": "holds", "contradicted": "does not hold"}


def headlines() -> list[list[str]]:
    return [
        [
            "[Reuver et al.](#few-shot-same-side-stance-reuver-et-al-2024): same side, 3 datasets",
            markdown.papers(_NLI, _PAIRED),
            ours("few_shot", _PAIRED, system=_NLI) + " (1,000 test pairs each)",
            ours("kept_head", _PAIRED, system=_NLI) + " (400 each)",
            devices("few_shot", "kept_head"),
        ],
        [
            "same side, on our [`sound` pairs](few-shot.md#pair-datasets); "
            "our model has seen two of the three datasets",
            "-",
            "-",
            ours("same_side", _PAIRED, system=_NLI),
            devices("same_side"),
        ],
    ]


def table() -> str:
    groups = [*([name] for name in _PAIRED), _PAIRED]
    rows = [
        [title, *(ours(study, g, system=s) if study else markdown.papers(s, g) for g in groups)]
        for title, (study, s) in _ROWS.items()
    ]
    studies = dict.fromkeys(study for study, _ in _ROWS.values() if study)
    return markdown.table(["", *_PAIRED, "mean"], rows) + setup(*studies)


def grid() -> str:
    scores = results("grid")["scores"]
    datasets = markdown.distinct(scores, "dataset")

    def cell(system: str) -> str:
        return f"{ours('grid', datasets, system=system)} ({markdown.papers(system, datasets)})"

    columns = ["cross/plain", "cross/nli", "bi/plain", "bi/nli"]
    rows = [[row, *(cell(f"{row}/{c}") for c in columns)] for row in ("pro_con", "same_side")]
    return markdown.table(["", *columns], rows) + setup("grid")


def hypotheses() -> str:
    rows = [
        [
            number,
            HYPOTHESES[number][0],
            _PAPERS_FINDINGS[number],
            "{:+.1f} ({:+.1f} to {:+.1f})".format(found["effect"], *found["interval"]),
            _VERDICTS.get(found["verdict"], "inconclusive"),
        ]
        for number, found in results("grid")["hypotheses"].items()
    ]
    return markdown.table(["", "hypothesis", "the paper", "our effect", "our verdict"], rows)
