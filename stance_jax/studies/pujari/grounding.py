"""Pujari et al.'s Tables 2 to 6: does knowing the author and the event help?"""

import statistics
from collections.abc import Mapping, Sequence
from typing import Any

from stance_jax import tables
from stance_jax.data import sources
from stance_jax.data.posts import MATCH
from stance_jax.domain.records import split_names
from stance_jax.estimates import entity_view
from stance_jax.grounding.features import FAMILIES
from stance_jax.grounding.source import Source
from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.log import log
from stance_jax.runtime.runs import GROUNDING_TASKS
from stance_jax.studies import markdown
from stance_jax.studies.pujari import grounding_systems, vague_text
from stance_jax.studies.pujari.grounding_baselines import (
    LOOK_UPS,
    lead,
    lead_in_words,
    look_up,
    scored,
)
from stance_jax.studies.pujari.grounding_systems import Answers, Task
from stance_jax.studies.study import Outcome, Study, selection

Found = Mapping[tuple[str, str, int], Answers]
_SHOWN_LOOK_UPS = list(LOOK_UPS)[:3]
_TO_BEAT = "entity look-up"


def _families(study: Study) -> list[str]:
    families = selection(study.config, "systems", FAMILIES)
    if "par" in families and not (study.config.context.par or study.config.study.systems):
        try:
            next(study.store.prepare("par"))
        except sources.MissingData as error:
            log.warning(f"{error} The par system is left out.")
            families.remove("par")
    return families


def _score(task: Task, answers: Answers) -> dict[str, Any]:
    labels = answers["labels"]
    score = scored(task.name, task.test, labels)
    for measure in ("precision", "recall"):
        score[measure] = statistics.fmean(one[measure] for one in score["labels"].values())
    if task.name != "vague_text":
        return score
    for name, rows in vague_text.subsets(task.train, task.test).items():
        if rows:
            part = scored(task.name, [task.test[i] for i in rows], [labels[i] for i in rows])
            score[name] = part["macro_f1" if name in vague_text.UNSEEN else "accuracy"]
    asked = zip(vague_text.questions(task.test), answers.get("choices", ()), strict=False)
    if right := [pick is not None and task.test[rows[pick]].label == MATCH for rows, pick in asked]:
        score["multiple choice"] = 100 * statistics.fmean(right)
    return score


def _task_section(task: Task, scores: Sequence[Mapping[str, Any]]) -> str:
    own = [score for score in scores if score["task"] == task.name]

    def table(keys: Sequence[str]) -> str:
        titles = (key.replace("macro_f1", "macro-F1").replace("_", " ") for key in keys)
        return markdown.by_system(
            own, [(t, {"key": k, "absent": "-"}) for t, k in zip(titles, keys, strict=True)]
        )

    columns = ("precision", "recall", "macro_f1", "accuracy", "rows_without_prediction")
    every = len(task.source.every_row("test"))
    text = (
        f"## {task.name} (Table {3 if task.name == 'vague_text' else 2})\n\n"
        f"{task.source.choice.name}: {len(task.train):,} training rows, and {len(task.test):,} of "
        f"its {every:,} test rows. The look-ups have the same rows.\n\n"
        f"{table(columns)}\n\n{markdown.quoted('grounding/', [task.name])}"
    )
    if task.source.choice.name != "target_sentiment" or len(task.test) < every:
        text += (
            "\n\n**These are not the paper's rows, so its macro-F1 cannot be compared with ours.**"
        )
    if task.name == "vague_text":
        subsets = vague_text.subsets(task.train, task.test)
        sizes = ", ".join(f"{len(rows)} {name}" for name, rows in subsets.items())
        text += (
            "\n\n### Unseen and flipped rows (Table 5), and multiple choice\n\nMacro-F1 on unseen "
            f"rows, and otherwise accuracy. Rows: {sizes}.\n\n"
            f"{table([*subsets, 'multiple choice'])}"
        )
    return text


def _leads(tasks: Mapping[str, Task], found: Found) -> list[dict[str, Any]]:
    by_seed: dict[tuple[str, str], list[Any]] = {}
    for (name, system, _), answers in found.items():
        if system not in LOOK_UPS:
            by_seed.setdefault((name, system), []).append(answers["labels"])
    return [
        {"task": name, "system": system}
        | lead(name, tasks[name].test, seeds, found[name, _TO_BEAT, 0]["labels"])
        for (name, system), seeds in by_seed.items()
    ]


def _disagreements(study: Study, tasks: Sequence[Task], found: Found, pair: list[str]) -> str:
    rows = []
    for task in tasks:
        runs = [next((a for k, a in found.items() if k[:2] == (task.name, s)), None) for s in pair]
        if not (runs[0] and runs[1]):
            return f"Not measured: it needs both {pair[0]} and {pair[1]}."
        for post, first, second in zip(
            task.test, runs[0]["labels"], runs[1]["labels"], strict=True
        ):
            if first != second:
                shown = post.author, post.event, post.text, post.target
                rows.append([task.name, *shown, post.label, first, second])
    header = ["task", "author", "event", "text", "entity", "label", *pair]
    tables.write_rows(study.folder / "disagreements.csv", header, rows)
    first_right, second_right = (sum(row[-3] == row[i] for row in rows) for i in (-2, -1))
    return (
        f"With their first seed, {pair[0]} and {pair[1]} differ on {len(rows)} rows, listed in "
        f"disagreements.csv. The first is right on {first_right} and the second on {second_right}."
    )


def _entity_views(study: Study) -> str:
    source = Source(study.store, study.datasets[0], "sentiment")
    context = source.context(study.config.context.dir)
    posts = [post for split in ("train", "dev", "test") for post in source.every_row(split)]
    parts = []
    for number, event in enumerate(dict.fromkeys(post.event for post in posts), start=1):
        rows = [(p.target, context.author(p).party, p.label) for p in posts if p.event == event]
        if len({party for _, party, _ in rows} - {""}) < 2:
            continue
        view = entity_view.build(rows)
        if view.entities:
            entity_view.draw(view, study.folder / f"entities_{number}.png")
            header, *body = view.table()
            parts.append(
                f"### {event}\n\n{markdown.table(header, body)}\n\n![](entities_{number}.png)"
            )
    return "\n\n".join(parts) or "No event has enough rows from two parties."


def _encoders(study: Study, scores: markdown.Scores) -> str:
    usual = own = study.config.model.encoder
    if "combined" in markdown.distinct(scores, "system"):
        own = study.recipe("grounding_combined", {}).model.encoder
    return usual if own == usual else f"{usual}, but {own} for combined"


def run(study: Study) -> Outcome:
    pair = split_names(study.config.study.compare)
    if len(pair) != 2:
        raise StanceError("study.compare must name two systems, such as wikipedia,dcf.")
    names = selection(study.config, "tasks", GROUNDING_TASKS)
    tasks = {name: Task.open(study, name) for name in names}
    found: dict[tuple[str, str, int], Answers] = {
        (task.name, name, 0): {"labels": look_up(name, task.context, task.train, task.test)}
        for task in tasks.values()
        for name in _SHOWN_LOOK_UPS
    }
    found |= grounding_systems.trained(study, list(tasks.values()), _families(study))
    found |= grounding_systems.prompted(study, list(tasks.values()))
    scores = [
        {"system": system, "dataset": tasks[name].source.choice.name, "task": name, "seed": seed}
        | _score(tasks[name], answers)
        for (name, system, seed), answers in found.items()
    ]
    leads = _leads(tasks, found)
    sections = [
        "# Social context grounding\n\nCells are means over seeds, ± their standard deviation. "
        f"The encoder is {_encoders(study, scores)}. The paper's figures are macro-F1.",
        *(_task_section(task, scores) for task in tasks.values()),
        f"## The lead over the {_TO_BEAT}\n\nMeans over seeds, with 95% paired intervals.",
        markdown.table(
            ["task", "system", "macro-F1"],
            [[o["task"], o["system"], lead_in_words(o)] for o in leads],
        ),
        "## Where two models disagree (Table 6)",
        _disagreements(study, list(tasks.values()), found, pair),
        "## Each event's entities, from the gold labels (Table 4)",
        _entity_views(study),
    ]
    return Outcome("\n\n".join(sections), scores, {"leads": leads})
