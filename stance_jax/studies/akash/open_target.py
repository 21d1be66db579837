"""Akash et al.'s Tables 1 to 3: the quality of generated targets, and the stance towards them."""

import itertools
import statistics
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from stance_jax import tables
from stance_jax.annotation import ratings
from stance_jax.data.readers.open_target import EXPLICIT, NON_EXPLICIT, OTSD, OpenTargetRow
from stance_jax.domain import metrics
from stance_jax.domain.records import DEFAULT_LABELS, Finding
from stance_jax.open_target import words
from stance_jax.runtime import files
from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.log import log
from stance_jax.studies import markdown
from stance_jax.studies.akash import open_target_measures, open_target_systems
from stance_jax.studies.akash.open_target_measures import LEAST_FALL, Measures, degraded_targets
from stance_jax.studies.study import Outcome, Study

_HALVES = (EXPLICIT, NON_EXPLICIT)
_UNSOUND = (
    "BTSD is left out, since this judge fails the check. On explicit rows its score must fall from "
    f"the gold target, through the damaged ones, to random words, by {LEAST_FALL} points or more."
)
Halves = Mapping[str, np.ndarray]  # The indices of each half's rows.


def _f1(rows: Sequence[OpenTargetRow], labels: Sequence[str | None], half: np.ndarray) -> float:
    gold, predicted = [rows[i].label for i in half], [labels[i] for i in half]
    return float(metrics.macro_f1(metrics.confusion(gold, predicted, DEFAULT_LABELS)))


def _lengths(targets: Sequence[str], half: np.ndarray) -> dict[str, float]:
    counts = [len(targets[i].split()) for i in half if targets[i]] or [0]
    return {"words": statistics.fmean(counts), "words_deviation": statistics.pstdev(counts)}


def _scores(
    rows: Sequence[OpenTargetRow],
    halves: Halves,
    measures: Measures,
    findings: Sequence[Finding],
    with_btsd: bool,
) -> dict[str, dict[str, Any]]:
    targets, labels = [one.target for one in findings], [one.label for one in findings]
    similarities = np.array(measures.similarities(targets))
    verdicts = measures.verdicts(targets) if with_btsd else []
    verdicts = [label if target else None for label, target in zip(verdicts, targets, strict=False)]
    scores = {}
    for name, half in halves.items():
        counts = metrics.confusion(
            [rows[i].label for i in half], [labels[i] for i in half], DEFAULT_LABELS
        )
        scores[name] = {
            **metrics.report(counts, DEFAULT_LABELS),
            "semsim": float(similarities[half].mean()),
            "btsd": _f1(rows, verdicts, half) if verdicts else None,
            **_lengths(targets, half),
        }
    return scores


def _table(scores: Sequence[Mapping[str, Any]], columns: Mapping[str, str]) -> str:
    """A row a system, with the mean over its repeats."""
    cells = itertools.product(markdown.distinct(scores, "half"), columns.items())
    return markdown.by_system(
        scores, [(f"{title}, {half}", {"key": key, "half": half}) for half, (title, key) in cells]
    )


def _checks(
    rows: Sequence[OpenTargetRow], halves: Halves, measures: Measures, seed: int
) -> list[dict[str, Any]]:
    return [
        {"system": kind, "half": name, "btsd": _f1(rows, measures.verdicts(targets), half)}
        for kind, targets in degraded_targets(rows, seed).items()
        for name, half in halves.items()
    ]


def _judge_section(
    judge: Mapping[str, Any], checks: Sequence[Mapping[str, Any]], is_sound: bool
) -> str:
    if not judge:
        return "BTSD is not measured. Train `--config=btsd`, and name that run as `study.judge`."
    return (
        f"The judge started from {judge['encoder']} and is at step {judge['step']}. The paper's "
        f"started from BERTweet.\n\n{_table(checks, {'BTSD': 'btsd'})}\n\n"
        + markdown.quoted("btsd check/", _HALVES)
        + ("" if is_sound else f"\n\n**{_UNSOUND}**")
    )


def run(study: Study) -> Outcome:
    if [choice.spec for choice in study.datasets] != [OTSD]:
        raise StanceError("The open_target study runs on otsd. Leave data.datasets as it is.")
    rows: list[Any] = study.read(study.datasets[0], "test")
    mentions = np.array([_HALVES[not words.is_explicit(row.text, row.target)] for row in rows])
    halves = {name: np.flatnonzero(mentions == name) for name in _HALVES if name in mentions}
    measures, sheets = Measures(study, rows), study.config.study.ratings
    rated = ratings.read(files.on_disk(sheets))["groups"] if sheets else {}

    checks = _checks(rows, halves, measures, study.config.seed) if measures.judge else []
    explicit = {one["system"]: one["btsd"] for one in checks if one["half"] == EXPLICIT}
    is_sound = bool(explicit) and open_target_measures.is_sound(explicit)
    if checks and not is_sound:
        log.warning(_UNSOUND)

    found = open_target_systems.find_all(study, rows)
    generated = [[one.target for one in repeats[0]] for repeats in found.values()]
    answers = dict(zip(found, generated, strict=True))
    current = {s for s in found if sheets and ratings.rates(files.on_disk(sheets), s, answers[s])}
    tables.write_rows(
        study.folder / "generated.csv",
        ["text", "reference", "group", *found],
        [
            [row.text, row.target, str(mention), *tables.inert(targets)]
            for row, mention, *targets in zip(rows, mentions, *generated, strict=True)
        ],
    )
    scores = [
        {"system": system, "dataset": f"otsd/{half}", "half": half, "repeat": repeat, **score}
        | {
            "human": rated.get(half, {}).get(system, {}).get("mean")
            if repeat == 0 and system in current
            else None
        }
        for system, repeats in found.items()
        for repeat, findings in enumerate(repeats)
        for half, score in _scores(rows, halves, measures, findings, is_sound).items()
    ]
    gold = [
        {"system": "gold", "half": name, **_lengths([row.target for row in rows], half)}
        for name, half in halves.items()
    ]
    sizes = " and ".join(f"{len(half):,} {name}" for name, half in halves.items())
    sections = {
        "# Open-target stance": f"{sizes} rows. Cells are means over repeats, ± their deviation.",
        "## Generated targets (Table 1)": _table(
            scores, {"SemSim": "semsim", "BTSD": "btsd", "human": "human"}
        )
        + f"\n\nSemSim uses {study.config.study.similarity_encoder}.",
        "## Stance macro-F1 (Table 2)": _table(
            scores, {"F1": "macro_f1", "unanswered": "rows_without_prediction"}
        )
        + f"\n\n{markdown.quoted('open target/', _HALVES)}\n\n"
        "An unanswered row counts as wrong. The `tse` and "
        f"`local` systems take their stance from {study.config.model.encoder}.",
        "## The check of BTSD (Table 3)": _judge_section(measures.judge, checks, is_sound),
        "## Words in a target": _table(
            [*gold, *scores], {"mean": "words", "deviation": "words_deviation"}
        ),
    }
    report = "\n\n".join(f"{title}\n\n{body}" for title, body in sections.items())
    return Outcome(report, scores, {"judge": measures.judge, "btsd_check": checks})
