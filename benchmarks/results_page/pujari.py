"""The tables on social context grounding."""

from benchmarks.results_page.stored import devices, ours, results, setup
from stance_jax.studies import markdown
from stance_jax.studies.pujari.grounding_baselines import lead_in_words

_TASKS, _ENCODERS = ("target_entity", "sentiment"), ("RoBERTa-base", "BERT-large")
_OURS = {"RoBERTa-base": "grounding_base", "MiniLM": "grounding"}
_LOOK_UPS = ("entity look-up", "entity and party look-up")
_SPLITS = {
    "cross": "published",
    "combined": "published",
    "cross_by_event": "by event",
    "combined_by_event": "by event",
}
_PAPERS_BEST = {"target_entity": "dcf_frozen", "sentiment": "dcf"}  # On RoBERTa-base, as ours is.


def headlines() -> list[list[str]]:
    return [
        [
            f"[Pujari et al.](#social-context-grounding-pujari-et-al-2024): {task}, `{family}`; "
            "we have only some rows",
            markdown.papers(f"grounding/RoBERTa-base/{family}", [task]),
            ours("grounding_base", system=family, task=task),
            ours("cross", system="cross_encoder", task=task),
            devices("grounding_base", "cross"),
        ]
        for task, family in _PAPERS_BEST.items()
    ]


def families() -> str:
    def cells(system: str, task: str) -> list[str]:
        theirs = (markdown.papers(f"grounding/{e}/{system}", [task]) for e in _ENCODERS)
        return [*theirs, *(ours(study, system=system, task=task) for study in _OURS.values())]

    header = [*(f"the paper's {name}" for name in _ENCODERS), *(f"our {name}" for name in _OURS)]
    systems = markdown.distinct(results("grounding_base")["scores"], "system")
    tables = (
        markdown.table([task, *header], [[system, *cells(system, task)] for system in systems])
        for task in _TASKS
    )
    return "\n\n".join(tables) + setup(*_OURS.values())


def own_models() -> str:
    rows = [
        [
            f"{split}: {found['task']}",
            found["system"],
            *(ours(study, system=s, task=found["task"]) for s in (found["system"], _LOOK_UPS[0])),
            lead_in_words(found),
        ]
        for study, split in _SPLITS.items()
        for found in results(study).get("leads", [])
    ]
    header = ["split and task", "model", "its score", _LOOK_UPS[0], "its lead"]
    return markdown.table(header, rows) + setup(*_SPLITS)


def look_ups() -> str:
    scores = results("grounding_baselines")["scores"]
    columns = [
        (f"{task}, {system}", {"task": task, "system": system, "subset": "all"})
        for task in _TASKS
        for system in _LOOK_UPS
    ]
    names = markdown.distinct(scores, "dataset")
    rows = markdown.over({name.partition("/")[2] or "published": [name] for name in names})
    return markdown.pivot(scores, rows, columns, "split")
