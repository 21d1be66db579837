"""The ways to classify a user's rows. Each can be cross-validated, and built from all rows."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from stance_jax import config as config_lib
from stance_jax.inference import meanings, network, nli, request
from stance_jax.inference.loading import Model
from stance_jax.inference.network import Blueprint, Network
from stance_jax.inference.readout import Readout
from stance_jax.log import progress
from stance_jax.models import params
from stance_jax.records import Dataset, LabelRequest, LabelSet
from stance_jax.tasks.wording import fill
from stance_jax.training import loop
from stance_jax.training.fitting import cost, probe
from stance_jax.training.fitting.labelled import Labelled
from stance_jax.training.fitting.probe import Head

DATASET = "table"
_BATCH_SIZE, _EPOCHS, _LEARNING_RATE = 8, 3, 1e-5


class Learner(NamedTuple):
    predict: Callable[[np.ndarray, np.ndarray], np.ndarray]  # train rows, test rows -> log-probs
    build: Callable[[np.ndarray], params.Params]  # train rows -> weights


def _recipe(base: Model, asked: LabelRequest, seed: int) -> ConfigDict:
    blueprint = base.network.blueprint
    template = blueprint.task.template
    if request.is_nli(blueprint.task):
        template = asked.hypothesis or nli.HYPOTHESIS
    recipe = config_lib.plain_classifier()
    recipe.update_from_flattened_dict(
        {
            "seed": seed,
            "model.encoder": base.config["model"]["encoder"],
            "task.target_template": template,
            "data.datasets": DATASET,
            "data.max_length": blueprint.max_length,
            "data.tf_data": False,  # A few hundred rows are not worth TensorFlow's start-up.
            "train.batch_size": _BATCH_SIZE,
            "train.epochs": _EPOCHS,
            "train.learning_rate": _LEARNING_RATE,
        }
    )
    return recipe


class Candidates:
    """All but the untrained model are one plain classifier, made from the base's global branch."""

    def __init__(
        self, base: Model, data: Labelled, asked: LabelRequest, untrained: Readout | None, seed: int
    ):
        self._base, self._data, self.untrained, self._seed = base, data, untrained, seed
        self._classes, self._texts = data.classes, data.texts
        self.recipe = _recipe(base, asked, seed)
        meaning = meanings.by_label(asked.label_map, data.labels)
        groups = tuple(meanings.group_of(meaning.get(label, label)) for label in data.labels)
        self._label_set = LabelSet(DATASET, DATASET, tuple(data.labels), groups)

        source = base.network.blueprint
        encoder, self._body = params.global_branch(source.architecture, base.network.weights)
        self.blueprint = Blueprint.from_config(
            self.recipe.to_dict(), [self._label_set], encoder, source.tokenizer
        )
        template = self.blueprint.task.template
        self._tokens = self.blueprint.encode(
            [e.text for e in data.examples], [fill(template, e.target) for e in data.examples]
        )
        self._heads: dict[bytes, Head] = {}

    def frozen_seconds(self) -> float:
        passes = 1 + (len(self.untrained.passes) if self.untrained and not self._is_linear else 0)
        reading = cost.forward_seconds(self.blueprint.architecture, len(self._tokens.ids))
        return passes * reading + cost.head_seconds(self.blueprint.architecture, len(self._classes))

    def fine_tuning_seconds(self, folds: int) -> float:
        """The folds read all rows `folds` - 1 times an epoch, and the final model once more."""
        steps = folds * _EPOCHS * -(-len(self._classes) // _BATCH_SIZE)
        tokens = folds * _EPOCHS * len(self._tokens.ids)
        return cost.training_seconds(self.blueprint.architecture, tokens, steps)

    @property
    def rows_cut(self) -> int:
        return int(self._tokens.was_cut.sum())

    def untrained_log_probs(self) -> np.ndarray:
        readout = self.untrained
        assert readout is not None
        if self._is_linear:  # No second pass over the texts is needed.
            return self._prior.log_probs(self._features)
        texts, targets, _ = zip(*self._data.examples, strict=True)
        with progress("no training", len(texts), "row") as bar:
            scores, _ = readout.log_probs(self._base.network, texts, targets, bar.update)
        return np.log(np.maximum(readout.probabilities(scores), 1e-30))

    def majority(self) -> Learner:
        def head(rows: np.ndarray) -> Head:
            counts = np.bincount(self._classes[rows], minlength=len(self._data.labels)) + 0.5
            return Head(np.zeros_like(self._prior.kernel), np.log(counts))

        return self._linear(head)

    def frozen(self) -> Learner:
        return self._linear(self._fitted_head)

    def fine_tuned(self) -> Learner:
        def build(rows: np.ndarray) -> params.Params:
            # From the fitted head, so that early steps do not bend the encoder to a random one.
            state = loop.start_state(self._weights(self._fitted_head(rows)))
            dataset = Dataset(self._label_set, [self._data.examples[i] for i in rows])
            return loop.Loop(self.recipe, self.blueprint, [dataset]).run(state).params

        def predict(train: np.ndarray, test: np.ndarray) -> np.ndarray:
            texts, targets, _ = zip(*(self._data.examples[i] for i in test), strict=True)
            readout = Readout.own_labels(self.blueprint.task, self._label_set)
            return readout.log_probs(Network(self.blueprint, build(train)), texts, targets)[0][0]

        return Learner(predict, build)

    @property
    def _is_linear(self) -> bool:
        """Whether the untrained model is exactly `_prior` on our features."""
        readout = self.untrained
        return (
            readout is not None
            and not self._base.network.blueprint.task.experts
            and readout.passes == (self.blueprint.task.template,)
            and all(len(sources) == 1 for sources in readout.sources.values())
        )

    @functools.cached_property
    def _prior(self) -> Head:
        """Each label's vector is the mean of the base's outputs that stand for it, if any do."""
        theirs = np.asarray(self._body["labels.kernel"])
        their_bias = np.asarray(self._body.get("labels.bias", np.zeros(theirs.shape[1])))
        mixing = np.zeros((theirs.shape[1], len(self._data.labels)))
        if self.untrained and self.untrained.passes == (self.blueprint.task.template,):
            for column, label in enumerate(self._data.labels):
                for _, output in (sources := self.untrained.sources[label]):
                    mixing[output, column] = 1 / len(sources)
        return Head(theirs @ mixing, their_bias @ mixing)

    @functools.cached_property
    def _features(self) -> np.ndarray:
        model = Network(self.blueprint, self._weights(self._prior))
        with progress("reading the rows", len(self._classes), "row") as bar:
            return model.run(network.pooled, self._tokens, on_progress=bar.update)

    def _fitted_head(self, rows: np.ndarray) -> Head:
        if rows.tobytes() not in self._heads:
            self._heads[rows.tobytes()] = probe.fit_head(
                self._features[rows],
                self._classes[rows],
                self._texts[rows],
                self._prior,
                self._seed,
            )
        return self._heads[rows.tobytes()]

    def _weights(self, head: Head) -> params.Params:
        kernel, bias = (part.astype(np.float32) for part in head)
        return self._body | {"labels.kernel": kernel, "labels.bias": bias}

    def _linear(self, head: Callable[[np.ndarray], Head]) -> Learner:
        return Learner(
            predict=lambda train, test: head(train).log_probs(self._features[test]),
            build=lambda rows: self._weights(head(rows)),
        )
