"""The ways to classify a user's rows. Each can be cross-validated, and built from all rows."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.special
from ml_collections import ConfigDict

from stance_jax import config as config_lib
from stance_jax.domain.records import (
    SAME_SIDE,
    Dataset,
    Example,
    LabelRequest,
    LabelSet,
    inputs_of,
)
from stance_jax.labels import meanings, nli
from stance_jax.labels.readout import Readout
from stance_jax.labels.wording import fill
from stance_jax.model import Model
from stance_jax.models import forward, params
from stance_jax.models.architecture import Architecture
from stance_jax.models.encoders.bert import BertConfig
from stance_jax.models.mole import Mole
from stance_jax.runtime.log import progress
from stance_jax.tasks.stance import StanceTask
from stance_jax.training import loop, step
from stance_jax.training.fitting import cost, probe
from stance_jax.training.fitting.labelled import Labelled, cross_predict
from stance_jax.training.fitting.probe import Head
from stance_jax.training.fitting.top_layers import TopLayers

DATASET = "table"
_BATCH_SIZE = 8
_WHOLE = {"train.epochs": 3, "train.learning_rate": 1e-5}
_BY_LORA = {
    "train.epochs": 2,
    "train.learning_rate": 3e-4,
    "train.freeze": "pooler",
    "model.dropout": False,
}
_RANK = 8
_FEWEST_LAYERS = 2


class Learnt(NamedTuple):
    """Held-out log-probabilities of every row, and the mean of the folds' weights.

    The mean, and not a model trained afresh on all rows: `shares` measures the errors of the
    folds' models, so the rest of the table must be labelled by one that errs as they do.
    """

    log_probs: np.ndarray
    weights: params.Params


def _has_adapter(architecture: Architecture) -> bool:
    """One that `fit` can go on training."""
    return bool(architecture.lora_rank) and architecture.module is Mole and not architecture.domains


def _tuning(architecture: Architecture) -> dict[str, Any]:
    if _has_adapter(architecture):
        rank, layers = architecture.lora_rank, architecture.lora_layers
    elif isinstance(architecture.encoder, BertConfig):  # Its LoRA rate has not been chosen on dev.
        return _WHOLE
    else:
        rank, layers = _RANK, -(-architecture.encoder.layers // 2)
    return _BY_LORA | {"model.lora_rank": rank, "model.lora_layers": layers}


def _recipe(base: Model, asked: LabelRequest, seed: int) -> ConfigDict:
    template = base.task.labels.template
    if base.task.labels.is_nli or not template:
        template = nli.hypothesis_for(base.task.labels, asked).template
    recipe = config_lib.plain_classifier()
    recipe.update_from_flattened_dict(
        {
            "seed": seed,
            "model.encoder": base.task.config.model.encoder,
            "task.target_template": template,
            "data.datasets": DATASET,
            "data.max_length": base.task.max_length,
            "data.tf_data": False,  # A few hundred rows are not worth TensorFlow's start-up.
            "train.batch_size": _BATCH_SIZE,
            **_tuning(base.task.architecture),
        }
    )
    return recipe


class Candidates:
    """All but the untrained model are one plain classifier, made from the base's global branch."""

    def __init__(
        self, base: Model, data: Labelled, asked: LabelRequest, untrained: Readout | None, seed: int
    ):
        self._base, self._data, self.untrained = base, data, untrained
        self._classes = data.classes
        self.recipe = _recipe(base, asked, seed)
        meaning = meanings.by_label(asked.label_map, data.labels)
        groups = tuple(meanings.group_of(meaning.get(label, label)) for label in data.labels)
        self._label_set = LabelSet(
            DATASET, SAME_SIDE if data.pairs else DATASET, tuple(data.labels), groups
        )

        source = base.task
        encoder, body = source.architecture.encoder, base.params
        if not _has_adapter(source.architecture):
            encoder, body = params.global_branch(source.architecture, body)
        self.task = StanceTask(
            self.recipe, [self._label_set], encoder, source.tokenizer, source.base_model
        )
        self._body = params.initialise(self.task.architecture, seed, params.without_labels(body))
        texts, targets = inputs_of(self._both_orders(data.examples))
        seconds = [fill(self.task.labels.template, target) for target in targets]
        self._tokens = self.task.encode(texts, seconds, keep_target=not data.pairs)
        self._heads: dict[bytes, Head] = {}
        self.top_layers = 0  # How many are fine-tuned, if not all that can be.

    def frozen_seconds(self, folds: int, rate: cost.Rate) -> float:
        passes = 1 + (len(self.untrained.passes) if self.untrained and not self._is_linear else 0)
        reading = cost.forward_seconds(self.task.architecture, len(self._tokens.ids), rate)
        heads = cost.head_seconds(self.task.architecture, len(self._classes), folds)
        return passes * reading + heads

    @property
    def choices_of_top_layers(self) -> list[int]:
        """From the dearest down."""
        return [0, *reversed(range(_FEWEST_LAYERS, self.task.architecture.adapted_layers))]

    def fine_tuning_seconds(self, folds: int, top_layers: int, rate: cost.Rate) -> float:
        """Between them, the folds read each row `folds` - 1 times an epoch."""
        passes = (folds - 1) * self.recipe.train.epochs
        steps = passes * -(-len(self._tokens.lengths) // _BATCH_SIZE)
        tokens = passes * len(self._tokens.ids)
        if top_layers:
            return cost.top_layers_seconds(self.task.architecture, tokens, top_layers, rate)
        return cost.training_seconds(self.task.architecture, tokens, steps, rate)

    @property
    def rows_cut(self) -> int:
        return int(self._tokens.was_cut[: len(self._classes)].sum())

    def untrained_log_probs(self) -> np.ndarray:
        readout = self.untrained
        assert readout is not None
        if self._is_linear:  # No second pass over the texts is needed.
            return self._prior.log_probs(self._features)
        texts, targets = inputs_of(self._data.examples)
        with progress("no training", len(texts), "row") as bar:
            scores, _ = readout.start(self._base.scorer, texts, targets, bar.update)()
        return np.log(np.maximum(readout.probabilities(scores), 1e-30))

    def majority(self, folds: np.ndarray) -> Learnt:
        def head(rows: np.ndarray) -> Head:
            counts = np.bincount(self._classes[rows], minlength=len(self._data.labels)) + 0.5
            return Head(np.zeros_like(self._prior.kernel), np.log(counts))

        return self._linear(head, folds)

    def frozen(self, folds: np.ndarray) -> Learnt:
        return self._linear(self._fitted_head, folds)

    def fine_tuned(self, folds: np.ndarray) -> Learnt:
        mean: params.Params = {}
        tune = self._tune_top if self.top_layers else self._tune_all

        def predict(train: np.ndarray, test: np.ndarray) -> np.ndarray:
            examples = self._both_orders([self._data.examples[i] for i in train])
            # From the fitted head, so that early steps do not bend the encoder to a random one.
            first = self._weights(self._fitted_head(train))
            trained, log_probs = tune(first, Dataset(self._label_set, examples), train, test)
            for name, weight in trained.items():
                mean[name] = mean.get(name, 0) + np.asarray(weight) / len(np.unique(folds))
            return log_probs

        return Learnt(cross_predict(folds, predict), self._body | mean)

    def _tune_all(
        self, first: params.Params, dataset: Dataset, train: np.ndarray, test: np.ndarray
    ) -> tuple[params.Params, np.ndarray]:
        """The weights that have changed, and their log-probabilities of the `test` rows."""
        pairs, program = self._data.pairs, step.Program.of(self.task)
        readout = Readout.own_labels(self.task.labels, self._label_set)
        readout = dataclasses.replace(readout, keep_target=not pairs, both_orders=pairs)
        self.task.use([dataset])
        weights = loop.Loop(self.task).run(step.start_state(first, program)).params
        inputs = inputs_of(self._data.examples[i] for i in test)
        scores, _ = readout.start(Model(self.task, weights).scorer, *inputs)()
        return program.optimizer.trained(weights), scipy.special.log_softmax(scores[0], axis=1)

    def _tune_top(
        self, first: params.Params, dataset: Dataset, train: np.ndarray, test: np.ndarray
    ) -> tuple[params.Params, np.ndarray]:
        trained = self._top.trained(first, dataset, self._sequences(train))
        weights = first | trained
        pooled = self._by_row(self._top.pooled(weights, self._sequences(test)))
        head = Head(*params.label_head(self.task.architecture, weights).values())
        return trained, head.log_probs(pooled)

    @functools.cached_property
    def _top(self) -> TopLayers:
        return TopLayers(self.task, self._body, self._tokens, self.top_layers)

    def _sequences(self, rows: np.ndarray) -> np.ndarray:
        """Where in `_tokens` these rows are, in the order of `_both_orders`."""
        return np.concatenate([rows, rows + len(self._classes)]) if self._data.pairs else rows

    def _by_row(self, pooled: np.ndarray) -> np.ndarray:
        # The head is linear, so the mean of a pair's two orders here is that of their logits.
        return pooled.reshape(1 + self._data.pairs, -1, pooled.shape[1]).mean(0)

    def _both_orders(self, examples: list[Example]) -> list[Example]:
        swapped = (one._replace(text=one.target, target=one.text) for one in examples)
        return [*examples, *swapped] if self._data.pairs else examples

    @property
    def _is_linear(self) -> bool:
        """Whether the untrained model is exactly `_prior` on our features."""
        readout = self.untrained
        return (
            readout is not None
            and not self._base.task.architecture.domains
            and self._base.task.architecture.module is Mole
            and readout.passes == (self.task.labels.template,)
            and all(len(sources) == 1 for sources in readout.sources.values())
        )

    @functools.cached_property
    def _prior(self) -> Head:
        """Each label's vector is the mean of the base's outputs that stand for it, if any do."""
        base, readout, labels = self._base, self.untrained, len(self._data.labels)
        reads_our_input = readout and readout.passes == (self.task.labels.template,)
        if not readout or not reads_our_input or base.task.architecture.module is not Mole:
            return Head(np.zeros((base.task.architecture.encoder.width, labels)), np.zeros(labels))
        theirs, their_bias = params.label_head(base.task.architecture, base.params).values()
        mixing = np.zeros((theirs.shape[1], labels))
        for column, sources in enumerate(readout.sources.values()):
            for _, output in sources:
                mixing[output, column] = 1 / len(sources)
        return Head(theirs @ mixing, their_bias @ mixing + readout.bias)

    @functools.cached_property
    def _features(self) -> np.ndarray:
        count = len(self._tokens.lengths)
        if self.top_layers:
            return self._by_row(self._top.pooled(self._body, np.arange(count)))
        model = Model(self.task, self._weights(self._prior))
        with progress("reading the rows", count, "row") as bar:
            pooled = model.placed.start(forward.pooled, self._tokens, on_progress=bar.update)()
        return self._by_row(pooled)

    def _fitted_head(self, rows: np.ndarray) -> Head:
        if (key := rows.tobytes()) not in self._heads:
            known = self._features[rows], self._classes[rows]
            self._heads[key] = probe.fit_head(*known, self._prior)
        return self._heads[key]

    def _weights(self, head: Head) -> params.Params:
        kernel, bias = (part.astype(np.float32) for part in head)
        return self._body | {"labels.kernel": kernel, "labels.bias": bias}

    def _linear(self, fit: Callable[[np.ndarray], Head], folds: np.ndarray) -> Learnt:
        log_probs, head = probe.cross_fit(self._features, folds, fit)
        return Learnt(log_probs, self._weights(head))
