"""Where a run that tunes an encoder starts: a pretrained model, or one of our runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from stance_jax import checkpoint
from stance_jax.data import catalog, shots
from stance_jax.data.store import DataStore
from stance_jax.data.tokens import Tokenizer
from stance_jax.errors import StanceError
from stance_jax.inference import nli
from stance_jax.inference.loading import locate
from stance_jax.inference.network import Blueprint
from stance_jax.log import log
from stance_jax.models import hub, params, pretrained
from stance_jax.models.encoder import EncoderConfig
from stance_jax.records import NEGATIVE, NEUTRAL, POSITIVE, Dataset
from stance_jax.training.course import Prepared
from stance_jax.training.stance_courses import course_for


@dataclass(frozen=True)
class Start:
    """An encoder, with its pooler if it has a trained one. Any number of runs may start from it."""

    name: str
    encoder: EncoderConfig
    weights: params.Params
    tokenizer: Tokenizer
    group_outputs: Mapping[str, int]  # The outputs of its head that stand for whole label groups.
    base_model: str = ""  # As in `Blueprint`.

    @classmethod
    def load(cls, name: str) -> "Start":
        if (found := locate(name)).step:
            run = found.open().network
            task = run.blueprint.task
            encoder, weights = params.global_branch(run.blueprint.architecture, run.weights)
            groups = {
                output.group: i
                for i, output in enumerate(task.outputs)
                if (task.is_nli or not output.dataset) and not task.sentences
            }
            tokenizer, base_model = run.blueprint.tokenizer, run.blueprint.base_model
            return cls(name, encoder, weights, tokenizer, groups, base_model)
        model = pretrained.describe(name)
        tokenizer, (weights, labels) = Tokenizer.of(model), pretrained.load(model)
        outputs, pinned = nli.label_set(labels), model.source.pinned
        groups = {group: i for i, group in enumerate(outputs.groups if outputs else ())}
        return cls(name, model.config, weights, tokenizer, groups, pinned)

    @classmethod
    def of_recipe(cls, config: ConfigDict) -> "Start":
        try:
            return cls.load(config.model.encoder)
        except hub.Unavailable as error:
            if not (fallback := config.model.fallback_encoder):
                raise
            log.warning(f"{error} Starting from {fallback} instead.")
            return cls.load(fallback)

    def blueprint(self, config: ConfigDict, datasets: Sequence[Dataset]) -> Blueprint:
        label_sets = [dataset.label_set for dataset in datasets]
        return Blueprint.from_config(
            config.to_dict(), label_sets, self.encoder, self.tokenizer, self.base_model
        )

    def first_weights(self, blueprint: Blueprint, seed: int) -> params.Params:
        given = params.without_labels(self.weights)
        if blueprint.task.group_vectors:
            given |= self._group_head(blueprint)
        return params.initialise(blueprint.architecture, seed, given)

    def _group_head(self, blueprint: Blueprint) -> params.Params:
        """Each label starts as its group, and each group as the same one here, or as neutral."""
        outputs = blueprint.task.outputs
        kernel = np.zeros((self.encoder.width, len(outputs)), np.float32)
        bias = np.zeros(len(outputs), np.float32)
        for i, output in enumerate(outputs):
            takes_a_side = output.group in (POSITIVE, NEGATIVE)
            neutral = None if takes_a_side else self.group_outputs.get(NEUTRAL)
            source = self.group_outputs.get(output.group, neutral)
            if not output.dataset and source is not None:
                kernel[:, i] = self.weights["labels.kernel"][:, source]
                bias[i] = self.weights["labels.bias"][source]
        return {"labels.kernel": kernel, "labels.bias": bias}


def read_dataset(config: ConfigDict, store: DataStore, choice: catalog.Choice) -> Dataset:
    data = config.data
    if choice.spec.is_for_testing:
        raise StanceError(f"{choice.name} has no training rows. Score a model on it with evaluate.")
    sample = shots.draw(store.read(choice, "train"), data.shots, data.shots_seed, choice.name)
    return Dataset(choice.spec.label_set, sample, store.read(choice, "dev", data.eval_limit))


def prepare_datasets(
    config: ConfigDict,
    datasets: Sequence[Dataset],
    fingerprints: Mapping[str, str],
    saved: Path | None,
) -> Prepared:
    """From a `saved` step the run resumes, and needs nothing of the model it started from."""
    stored = checkpoint.read_manifest(saved) if saved else {"wide_rows": True}
    if saved:
        blueprint = Blueprint.from_manifest(stored)
        started_from, first_weights = stored.get("started_from", config.model.encoder), {}
    else:
        start = Start.of_recipe(config)
        blueprint = start.blueprint(config, datasets)
        started_from, first_weights = start.name, start.first_weights(blueprint, config.seed)
    manifest = blueprint.manifest(config.to_dict(), list(fingerprints))
    course = course_for(config, blueprint, datasets)
    course.wide_rows = stored.get("wide_rows", False)
    manifest |= {"started_from": started_from, "wide_rows": course.wide_rows}
    return Prepared(course, manifest, fingerprints, first_weights)


def prepare(config: ConfigDict, saved: Path | None) -> Prepared:
    catalog.require_compatible(config.data.datasets)
    store = DataStore(config.data.dir, config.data.manual_dir)
    choices = list(store.prepare(config.data.datasets))
    datasets = [read_dataset(config, store, choice) for choice in choices]
    fingerprints = {choice.name: store.fingerprint(choice) for choice in choices}
    return prepare_datasets(config, datasets, fingerprints, saved)
