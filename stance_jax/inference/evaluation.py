"""Scores a model on datasets, seen in training or not."""

import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from stance_jax import files, metrics
from stance_jax.config import STANCE_TASKS
from stance_jax.data import catalog
from stance_jax.data.store import DataStore
from stance_jax.errors import StanceError, unknown
from stance_jax.inference import mapping, name_vectors, nli, request
from stance_jax.inference.grounding import evaluation as grounding_evaluation
from stance_jax.inference.loading import Located, Model, locate, open_model
from stance_jax.inference.name_vectors import NameVectors
from stance_jax.inference.network import Network
from stance_jax.inference.readout import Readout
from stance_jax.log import log, progress
from stance_jax.records import NLI, SAME_SIDE, SPLITS, Example, LabelSet, inputs_of


def log_probs(
    model: Network, readout: Readout, examples: Sequence[Example], name: str
) -> np.ndarray:
    texts, targets = inputs_of(examples)
    if readout.needs_target:  # Where the target is implicit, the hypothesis still needs one.
        targets = [target or "this" for target in targets]
    with progress(name, len(examples), "row") as bar:
        return readout.log_probs(model, texts, targets, bar.update)[0]


def confusion(readout: Readout, scores: np.ndarray, examples: Sequence[Example]) -> np.ndarray:
    predicted = readout.decide(readout.probabilities(scores))
    return metrics.confusion([example.label for example in examples], predicted, readout.labels)


def own_labels_confusion(
    model: Network, label_set: LabelSet, examples: Sequence[Example]
) -> np.ndarray:
    readout = Readout.own_labels(model.blueprint.task, label_set)
    return confusion(readout, log_probs(model, readout, examples, label_set.dataset), examples)


def open_name_vectors(source: str) -> NameVectors:
    """From a file of word vectors, or from any encoder that we load."""
    path = files.on_disk(source)
    if path.is_file():
        return name_vectors.from_file(path)
    if path.suffix in (".txt", ".vec"):
        raise StanceError(f"There is no vector file {path}.")
    return name_vectors.from_encoder(open_model(source).network)


def mapped_readout(
    model: Network, label_set: LabelSet, method: str, vectors: NameVectors
) -> Readout:
    task = model.blueprint.task
    groups = dict(zip(label_set.labels, label_set.groups, strict=True))
    assigned = mapping.assign(task.outputs, groups, method, vectors)
    return mapping.readout(task, assigned, f"{label_set.dataset}, by {method} mapping")


def readout_for(
    model: Network, label_set: LabelSet, method: str, vectors: NameVectors
) -> tuple[Readout, str]:
    task = model.blueprint.task
    request.require_fitting_input(task, pairs=label_set.domain == SAME_SIDE)
    if task.is_nli:
        groups = dict(zip(label_set.labels, label_set.groups, strict=True))
        hypothesis = nli.SECOND_TEXT if label_set.domain in (SAME_SIDE, NLI) else nli.STANCE
        return nli.readout(task.label_sets[0], groups, {}, hypothesis), "nli"
    if label_set in task.label_sets:
        return Readout.own_labels(task, label_set), "none"
    return mapped_readout(model, label_set, method, vectors), method


def _score(
    model: Model, choice: catalog.Choice, examples: list[Example], method: str, vectors: NameVectors
) -> dict[str, Any]:
    readout, method = readout_for(model.network, choice.spec.label_set, method, vectors)
    if readout.explanation:
        log.info(readout.explanation)
    counts = confusion(readout, log_probs(model.network, readout, examples, choice.name), examples)
    return {
        **metrics.with_majority(counts, readout.labels),
        "variant": choice.variant,
        "mapping": method,
    }


def _own_data(run: Located) -> Path | str:
    """The prepared data that a run was trained from, if that is still there."""
    named = run.manifest["config"]["data"]["dir"] if run.step else ""
    folder = Path(named).expanduser().absolute()
    return folder if named and folder.is_dir() else ""


def evaluate(
    model: str | Path,
    datasets: str | Sequence[str] = "",
    *,
    split: str = "test",
    mapping: str = "weak",
    label_vectors: str = "",
    limit: int = 0,
    data_dir: str | Path = "",
    manual_dir: str | Path = "",
) -> dict[str, Any]:
    """Scores from 0 to 100: `{"datasets": {NAME: {"macro_f1": ...}}, "mean_macro_f1": ...}`.

    Args:
        model: A run's folder, or an NLI model.
        datasets: By default, those that the run was trained on.
        split: train, dev or test.
        mapping: weak, soft or hard. It applies to datasets that the run has not seen.
        label_vectors: An encoder or a file of word vectors with which to compare label names.
        limit: Score only this many rows of each dataset, a fixed random choice.
        data_dir: The prepared data. By default the run's own, if that is still there.
        manual_dir: Raw files, for datasets that are not yet prepared.
    """
    _check(split, mapping, limit)
    found = locate(model)
    store = DataStore(data_dir or _own_data(found), manual_dir)
    if found.step and found.task not in STANCE_TASKS:
        scores = grounding_evaluation.scores(
            found.step, found.manifest, store, datasets, split, limit
        )
    else:
        if datasets:
            catalog.require_stance(datasets)  # A misspelt name fails before the model is loaded.
        loaded = found.open(to_classify=True)
        loaded.require_classifier()
        if not datasets and not (datasets := loaded.datasets):
            raise StanceError(f"{model} was trained on none of our datasets: name those to score.")
        own_vectors = name_vectors.from_encoder(loaded.network)
        vectors = open_name_vectors(label_vectors) if label_vectors else own_vectors
        scores = {
            choice.name: _score(loaded, choice, store.read(choice, split, limit), mapping, vectors)
            for choice in list(store.prepare(datasets))
        }
    mean = statistics.fmean(score["macro_f1"] for score in scores.values())
    return {"split": split, "datasets": scores, "mean_macro_f1": mean}


def _check(split: str, method: str, limit: int) -> None:
    if split not in SPLITS:
        raise unknown("split", split, SPLITS)
    if method not in mapping.METHODS:
        raise unknown("mapping", method, mapping.METHODS)
    if limit < 0:
        raise StanceError(f"The limit is {limit}, but must be 0 (every row) or more.")
