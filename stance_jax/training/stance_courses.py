"""The courses that tune an encoder: a stance classifier, and SetFit."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence

import jax
import numpy as np
from ml_collections import ConfigDict

from stance_jax import metrics, sharding
from stance_jax.data import batches, pipeline
from stance_jax.data.pairs import SAME
from stance_jax.data.tokens import Tokens
from stance_jax.inference import evaluation
from stance_jax.inference.network import Blueprint, Network
from stance_jax.models.params import Params
from stance_jax.records import Dataset, inputs_of
from stance_jax.tasks import contrastive
from stance_jax.tasks.wording import fill
from stance_jax.training.course import Course

_UNSEEN_LABEL_BIAS = -30.0
_ACCELERATOR_STEPS_PER_SHAPE = 200
_CPU_WORK_PER_SHAPE = 60 * 16 * 768**2  # Sixty steps of 16 examples, on a base-sized encoder.


class StanceCourse(Course):
    """Trains the whole classifier on labelled examples."""

    wide_rows = True  # Dropout masks follow the rows' width, so a run keeps the rule it began with.

    def __init__(self, config: ConfigDict, blueprint: Blueprint, datasets: Sequence[Dataset]):
        self.blueprint, self.datasets = blueprint, datasets
        task, settings = blueprint.task, config.train
        self._texts, targets = inputs_of(e for dataset in datasets for e in dataset.train)
        self._seconds = [fill(task.template, target) for target in targets]
        parts = [task.features(d.label_set, [e.label for e in d.train]) for d in datasets]
        self._features = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        by = "dataset" if settings.batch_by == "square_root" else settings.batch_by
        pools = np.zeros(len(self._texts)) if by == "mixed" else self._features[by]
        plan = batches.BlendedPlan if settings.batch_by == "square_root" else batches.BatchPlan
        super().__init__(
            config,
            dataclasses.replace(blueprint.architecture, remat=settings.remat),
            contrastive.cosine_loss if task.sentences else task.loss,
            plan(np.repeat(pools, self._turns_per_example), settings.batch_size, config.seed),
        )

    def batches(self, start: int) -> Iterator[pipeline.Batch]:
        return self._feed(start, self._tokens, self._features)

    def dev_scores(self, weights: Params) -> dict[str, float]:
        model = Network(self.blueprint, weights, self.placement)
        return {
            one.label_set.dataset: float(
                metrics.macro_f1(evaluation.own_labels_confusion(model, one.label_set, one.dev))
            )
            for one in self.datasets
        }

    @functools.cached_property
    def _tokens(self) -> Tokens:
        return self.blueprint.encode(self._texts, self._seconds)

    @property
    def _turns_per_example(self) -> int:
        return 1

    def _planned(self, start: int) -> Iterator[np.ndarray]:
        """The sequences of each batch."""
        return self._plan.batches(start, self.total_steps)

    def _shapes_worth_compiling(self) -> int:
        """Each further batch shape saves padding, and has to earn back its compilation."""
        if jax.default_backend() != "cpu":
            return 1 + self.total_steps // _ACCELERATOR_STEPS_PER_SHAPE
        work = self.total_steps * self._plan.batch_size * self.blueprint.encoder.width**2
        return 1 + int(work / _CPU_WORK_PER_SHAPE)

    def _feed(
        self, start: int, tokens: Tokens, features: Mapping[str, np.ndarray], texts: int = 1
    ) -> Iterator[pipeline.Batch]:
        layouts = batches.training_layouts(
            self._planned,
            start,
            tokens,
            self._plan.batch_size,
            self.placement.data_size,
            texts,
            self.config.train.accumulate,
            self._shapes_worth_compiling(),
            self.wide_rows,
        )
        shares = map(sharding.own_share, layouts)
        return pipeline.batches(shares, tokens, features, self.config.data.tf_data)


class SetFitCourse(StanceCourse):
    """Tunes the encoder on pairs. The head is fitted whenever a model is wanted.

    An epoch is `task.rounds` rounds. In each, an example meets one partner of its class and one
    of another. A bi-encoder's examples are pairs already, and each is seen once a round.
    """

    @property
    def steps_per_epoch(self) -> int:
        return self.config.task.rounds * self._plan.steps_per_epoch

    def batches(self, start: int) -> Iterator[pipeline.Batch]:
        inputs = self.blueprint.sentence_inputs(self._texts, self._seconds)
        tokens = self.blueprint.encode(
            [text for text, _ in inputs], [second for _, second in inputs]
        )
        sides = self._features["label"]
        if self._is_bi_encoder:
            differs = [e.label != SAME for dataset in self.datasets for e in dataset.train]
            sides = np.column_stack([np.zeros(len(differs)), differs]).ravel().astype(np.int32)
        return self._feed(start, tokens, {"side": sides}, texts=2)

    def finished(self, weights: Params) -> Params:
        from sklearn.linear_model import LogisticRegression  # Slow to import.

        model = Network(self.blueprint, weights, self.placement)
        features = model.sentence_features(self._texts, self._seconds)
        fitted = LogisticRegression(max_iter=1000).fit(features, self._features["label"])
        kernel = np.zeros(weights["labels.kernel"].shape, np.float32)
        bias = np.full(kernel.shape[1], _UNSEEN_LABEL_BIAS, np.float32)
        bias[fitted.classes_] = 0
        # With two classes there is one row of coefficients, for the second.
        learnt = fitted.classes_[-len(fitted.coef_) :]
        kernel[:, learnt], bias[learnt] = fitted.coef_.T, fitted.intercept_
        return weights | self.placement.place_state({"labels.kernel": kernel, "labels.bias": bias})

    @property
    def _is_bi_encoder(self) -> bool:
        return self.blueprint.task.sentences == 2

    @property
    def _turns_per_example(self) -> int:
        return 1 if self._is_bi_encoder else 2

    def _planned(self, start: int) -> Iterator[np.ndarray]:
        partners = contrastive.Partners(self._features["label"])
        for step, turns in enumerate(super()._planned(start), start):
            if self._is_bi_encoder:
                first, second = 2 * turns, 2 * turns + 1
            else:
                first, is_alike = np.divmod(turns, 2)
                generator = np.random.default_rng([self.config.seed, step, 1])
                second = partners.draw(first, is_alike, generator)
            yield np.column_stack([first, second]).ravel()


def course_for(
    config: ConfigDict, blueprint: Blueprint, datasets: Sequence[Dataset]
) -> StanceCourse:
    return (SetFitCourse if blueprint.task.sentences else StanceCourse)(config, blueprint, datasets)
