"""The course of any classifier on frozen text vectors."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from stance_jax import metrics
from stance_jax.data import batches, pipeline
from stance_jax.inference.grounding.features import Features, Reader
from stance_jax.models import params
from stance_jax.models.context_classifier import ContextArchitecture
from stance_jax.models.dcf import LinkArchitecture
from stance_jax.tasks import grounding
from stance_jax.training.course import Course, Prepared


class FeatureCourse(Course):
    def __init__(
        self,
        config: ConfigDict,
        architecture: ContextArchitecture | LinkArchitecture,
        train: Features,
        labels: Sequence[int],
        dev: Features,
        confusions: Callable[[np.ndarray], Mapping[str, np.ndarray]],  # Of the dev logits.
    ):
        plan = batches.BatchPlan(np.zeros(len(train)), config.train.batch_size, config.seed)
        super().__init__(config, architecture, grounding.weighted_loss, plan)
        gold = np.array(labels, np.int32)
        targets = {"label": gold, "weight": grounding.class_weights(gold)}
        self._train = Features(train.table, train.columns | targets)
        self._dev, self._confusions = dev, confusions
        self._described = dataclasses.asdict(architecture)

    def batches(self, start: int) -> Iterator[pipeline.Batch]:
        return self._feature_batches(start, self._train.gather)

    def dev_scores(self, weights: params.Params) -> dict[str, float]:
        found = self._confusions(self._dev.logits(self.architecture, weights, self.placement))
        return {name: float(metrics.macro_f1(counts)) for name, counts in found.items()}

    def prepared(self, reader: Reader, given: params.Params, more: Mapping[str, Any]) -> Prepared:
        """The run, still without the fingerprints of its data."""
        manifest = {
            "config": self.config.to_dict(),
            "architecture": self._described,
            "scaling": reader.scaling,
            "encoder_identity": reader.encoder.identity,
            **more,
        }
        weights = params.initialise(self.architecture, self.config.seed, given)
        return Prepared(
            self, manifest, {}, weights, (reader.encoder.manifest, reader.encoder.weights)
        )
