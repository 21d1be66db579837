"""Hardalov et al.'s Table 6: train on all datasets but one, and map labels to that one's."""

import functools
import itertools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from stance_jax.data.catalog import Choice
from stance_jax.domain import metrics
from stance_jax.inference import evaluation
from stance_jax.labels.readout import Readout
from stance_jax.model import Model
from stance_jax.runtime.errors import StanceError
from stance_jax.studies import markdown
from stance_jax.studies.study import (
    Job,
    Outcome,
    Study,
    entry,
    label_vector_sources,
    seeds,
    selection,
    source_key,
)


class _System(NamedTuple):
    method: str
    source: str  # Of the label names' vectors.
    vectors: Mapping[str, np.ndarray]


def _systems(study: Study) -> dict[str, _System]:
    """Embeds the names first, so that a bad vector file fails before any training."""
    soft = {
        f"soft/{name}": _System("soft", source, study.label_name_vectors(source))
        for name, source in label_vector_sources(study.config).items()
    }
    first = next(iter(soft.values()))
    systems: dict[str, _System] = {}
    for method in selection(study.config, "mappings", ("hard", "weak", "soft")):
        systems |= soft if method == "soft" else {method: first._replace(method=method)}
    return systems


def _run_fold(study: Study, held_out: Choice, seed: int, grouped: bool) -> tuple[Model, np.ndarray]:
    """A model that has seen no split of `held_out`, and its unmasked scores on that one's test."""
    others = ",".join(choice.source for choice in study.datasets if choice != held_out)
    changes = {"seed": seed, "data.datasets": others, "task.grouped_labels": grouped}
    name = f"without_{held_out.spec.name}/{'groups' if grouped else 'labels'}/seed{seed}"
    model = study.open(study.trained(name, study.recipe("mole", changes)))
    space = model.task.labels
    unmasked = Readout.in_one_pass(space.template, range(len(space.outputs)), {})
    return model, unmasked.of_examples(model.scorer, study.read(held_out, "test"), held_out.name)


def _score(
    study: Study,
    held_out: Choice,
    system: _System,
    fold: Callable[[bool], tuple[Model, np.ndarray]],
) -> dict[str, Any]:
    model, log_probs = fold(system.method == "hard")
    readout = evaluation.mapped_readout(
        model.task.labels,
        held_out.spec.label_set,
        system.method,
        lambda names: np.array([system.vectors[name] for name in names]),
    )
    counts = readout.confusion(readout.probabilities(log_probs), study.read(held_out, "test"))
    return metrics.report(counts, readout.labels)


def run(study: Study) -> Outcome:
    if len(study.datasets) < 2:
        raise StanceError("leave_one_out needs two or more datasets in data.datasets.")
    by_name = {choice.spec.name: choice for choice in study.datasets}
    folds = [by_name[name] for name in selection(study.config, "held_out", by_name)]
    systems = _systems(study)
    # The weak and the soft mappings share one model and its scores.
    run_fold = functools.lru_cache(2)(lambda name, *rest: _run_fold(study, by_name[name], *rest))
    runs, jobs = [], []
    for seed, held_out, name in itertools.product(seeds(study.config), folds, systems):
        system, fold = systems[name], functools.partial(run_fold, held_out.spec.name, seed)
        key = [system.method, source_key(system.source), held_out.name, seed]
        compute = functools.partial(_score, study, held_out, system, fold)
        runs.append((name, held_out, seed))
        jobs.append(Job(key, compute, group=[system.method == "hard", held_out.name, seed]))
    scores = [entry(*run, score) for run, score in zip(runs, study.gather(jobs), strict=True)]
    report = (
        f"# Held-out datasets (Table 6)\n\n{markdown.score_table(scores)}\n\n"
        "Each row's models saw no split of that dataset, not even to choose a checkpoint. Hard "
        "mapping chooses among the groups that the held-out dataset has; the paper gives no rule."
    )
    return Outcome(report, scores)
