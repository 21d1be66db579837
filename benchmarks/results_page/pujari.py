"""The tables on social context grounding."""

from benchmarks.results_page.stored import devices, ours, results, setup
from stance_jax.studies import markdown
from stance_jax.studies.pujari.grounding_baselines import lead_in_words

_TASKS, _ENCODERS = ("target_entity", "sentiment"), ("RoBERTa-base", "BERT-large")
_LOOK_UPS = ("entity look-up", "entity and party look-up")
_SPLITS = {"published": "combined", "by event": "combined_by_event"}
_PAPERS_BEST = {"target_entity": ("RoBERTa-base", "dcf_frozen"), "sentiment": ("BERT-large", "dcf")}


def headlines() -> list[list[str]]:
    return [
        [
            f"[Pujari et al.](#social-context-grounding-pujari-et-al-2024): {task}, `{family}`; "
            "ours is a subset",
            markdown.papers(f"grounding/{encoder}/{family}", [task]),
            ours("grounding", system=family, task=task),
            ours("combined", system="combined", task=task),
            devices("grounding", "combined"),
        ]
        for task, (encoder, family) in _PAPERS_BEST.items()
    ]


def families() -> str:
    def cells(system: str, task: str) -> list[str]:
        theirs = (markdown.papers(f"grounding/{e}/{system}", [task]) for e in _ENCODERS)
        return [*theirs, ours("grounding", system=system, task=task)]

    rows = [
        [system, *(cell for task in _TASKS for cell in cells(system, task))]
        for system in markdown.distinct(results("grounding")["scores"], "system")
    ]
    whose = (*(f"the paper's {encoder}" for encoder in _ENCODERS), "our subset")
    header = ["system", *(f"{task}, {who}" for task in _TASKS for who in whose)]
    return markdown.table(header, rows) + setup("grounding")


def combined() -> str:
    rows = [
        [
            f"{split}: {found['task']}",
            *(ours(study, system=s, task=found["task"]) for s in (_LOOK_UPS[0], "combined")),
            lead_in_words(found),
        ]
        for split, study in _SPLITS.items()
        for found in results(study).get("leads", [])
    ]
    header = ["split and task", _LOOK_UPS[0], "combined", "its lead"]
    return markdown.table(header, rows) + setup(*_SPLITS.values())


def look_ups() -> str:
    scores = results("grounding_baselines")["scores"]
    columns = [
        (f"{task}, {system}", {"task": task, "system": system, "subset": "all"})
        for task in _TASKS
        for system in _LOOK_UPS
    ]
    rows = markdown.over({name: [name] for name in markdown.distinct(scores, "dataset")})
    return markdown.pivot(scores, rows, columns, "split")
