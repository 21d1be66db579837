"""Scores the runs of the grounding recipes on a split."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stance_jax.data import shots
from stance_jax.data.context import Context
from stance_jax.data.readers import par
from stance_jax.data.store import DataStore
from stance_jax.domain import metrics
from stance_jax.domain.records import split_names
from stance_jax.grounding import actors, links
from stance_jax.grounding import model as model_lib
from stance_jax.grounding.dcf import LinkArchitecture
from stance_jax.grounding.source import Source
from stance_jax.inference.evaluation import Evaluated
from stance_jax.models import params
from stance_jax.runtime.runs import Run


def link_confusions(asked: Sequence[links.Link], logits: np.ndarray) -> dict[str, np.ndarray]:
    found = {}
    for task in links.TASKS:
        if rows := [i for i, link in enumerate(asked) if link.task == task]:
            gold = [asked[i].post.label for i in rows]
            predicted = [links.LABELS[i] for i in logits[rows].argmax(1)]
            found[task] = metrics.confusion(gold, predicted, links.LABELS)
    return found


def _links(run: Run, split: str, limit: int) -> dict[str, np.ndarray]:
    manifest = run.manifest
    most = manifest["config"]["context"]["pretraining_posts"]
    drawn, seen = links.draw(Context.from_dict(manifest["context"]), most)
    asked = shots.some(drawn[split], limit)
    architecture = LinkArchitecture(**manifest["architecture"])
    weights = run.params(params.shapes(architecture))
    features = model_lib.reader_of(run, seen).of_links(asked)
    return link_confusions(asked, features.logits(architecture, weights))


def _posts(
    model: model_lib.GroundedModel, store: DataStore, datasets: Any, split: str, limit: int
) -> dict[str, Evaluated]:
    scores = {}
    for name in split_names(datasets or model.datasets):
        source = Source.open(store, name, model.task)
        posts = source.with_text(split, limit)
        flags, probabilities = model.score(posts)
        model_lib.report_gaps(flags.sum(0))
        gold, predicted = [post.label for post in posts], model.decide(probabilities)
        counts = metrics.confusion(gold, predicted, model.labels)
        textless = sum(not post.text.strip() for post in source.every_row(split))
        report = metrics.with_majority(counts, model.labels) | {"rows_without_text": textless}
        scores[name] = Evaluated(report, posts, predicted, model.labels, probabilities)
    return scores


def scores(
    run: Run, store: DataStore, datasets: Any, split: str, limit: int
) -> dict[str, Evaluated]:
    task = run.task_name
    if task == "dcf_links":
        found = _links(run, split, limit)
        return {
            name: Evaluated(metrics.with_majority(counts, links.LABELS))
            for name, counts in found.items()
        }
    if task == "par":
        examples = store.read(next(store.prepare("par")), split, limit)
        found = actors.confusions(actors.restore(run), examples)
        return {
            name: Evaluated(metrics.with_majority(counts, par.LABELS))
            for name, counts in found.items()
        }
    return _posts(model_lib.GroundedModel(run), store, datasets, split, limit)
