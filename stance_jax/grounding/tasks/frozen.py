"""What the classifiers on frozen text vectors share."""

import abc
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import jax
import numpy as np

from stance_jax.data.pipeline import Batch
from stance_jax.domain import metrics
from stance_jax.grounding.features import FAMILIES, Features, Reader
from stance_jax.models import params
from stance_jax.models.mixture import cross_entropy
from stance_jax.runtime.keys import Key
from stance_jax.tasks.base import Task, Terms


def class_weights(labels: np.ndarray) -> np.ndarray:
    """For each example, the inverse of its class's frequency, scaled to a mean of 1."""
    weights = 1 / np.bincount(labels)[labels]
    return (weights / weights.mean()).astype(np.float32)


class FrozenVectorTask(Task):
    keys: ClassVar[Mapping[str, Any]] = {
        "context.family": Key("wikipedia", choices=FAMILIES),
        "context.dir": "",
        "context.posts": Key(8, 0),
        "context.page_sentences": Key(10, 1),
        "context.dcf": "",
        "context.par": "",
        "context.stance_model": "",
        "context.pretraining_posts": Key(0, 0),
    }
    architecture: Any
    given: params.Params  # Pre-trained weights.
    described: Mapping[str, Any]  # More for the manifest.

    def use(self, reader: Reader, train: Features, labels: Sequence[int], dev: Features) -> None:
        gold = np.array(labels, np.int32)
        targets = {"label": gold, "weight": class_weights(gold)}
        self._train, self._dev = Features(train.table, train.columns | targets), dev
        self._reader, self.frozen = reader, (reader.encoder.manifest, reader.encoder.weights)
        self.shuffle(len(train))

    def manifest(self) -> dict[str, Any]:
        return super().manifest() | {
            "architecture": dataclasses.asdict(self.architecture),
            "scaling": self._reader.scaling,
            "encoder_identity": self._reader.encoder.identity,
            **self.described,
        }

    def first_weights(self) -> params.Params:
        return params.initialise(self.architecture, self.config.seed, self.given)

    def gather(self, examples: np.ndarray) -> dict[str, np.ndarray]:
        return self._train.gather(examples)

    def loss(self, model: Any, batch: Batch, key: jax.Array) -> Terms:
        log_probs = jax.nn.log_softmax(model(batch.features, key))
        return {
            "loss": batch.features["weight"] * cross_entropy(log_probs, batch.features["label"])
        }

    def score(self, weights: params.Params) -> dict[str, float]:
        found = self.confusions(self._dev.logits(self.architecture, weights, self.placement))
        return {name: float(metrics.macro_f1(counts)) for name, counts in found.items()}

    @abc.abstractmethod
    def confusions(self, dev_logits: np.ndarray) -> Mapping[str, np.ndarray]: ...
