"""SetFit (Tunstall et al., 2022): pull texts of one class together, and then fit a linear head."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import scipy.special

from stance_jax.data.pairs import SAME
from stance_jax.data.pipeline import Batch
from stance_jax.domain.records import Dataset, Pending, Progress, no_progress
from stance_jax.labels.readout import LogProbs
from stance_jax.models import forward
from stance_jax.models.architecture import Architecture
from stance_jax.models.encoders.attention import MASKED
from stance_jax.models.encoders.base import EncoderConfig
from stance_jax.models.forward import Placed
from stance_jax.models.params import Params
from stance_jax.models.setfit import SetFit, head_features
from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.keys import Key
from stance_jax.tasks.base import Terms
from stance_jax.tasks.stance import StanceTask

_UNSEEN_LABEL_BIAS = -30.0


class Partners:
    """Draws each example's partner when its batch is made, so that no list of pairs is held."""

    def __init__(self, classes: Sequence[int] | np.ndarray):
        self._order = np.argsort(classes, kind="stable")
        _, inverse, counts = np.unique(classes, return_inverse=True, return_counts=True)
        self._size = counts[inverse]
        self._first = (np.cumsum(counts) - counts)[inverse]

    def draw(
        self, examples: np.ndarray, alike: np.ndarray, generator: np.random.Generator
    ) -> np.ndarray:
        """One of the same class, perhaps the example itself, or else one of another class."""
        size, first, total = self._size[examples], self._first[examples], len(self._order)
        offset = np.where(alike, generator.integers(size), size + generator.integers(total - size))
        return self._order[(first + offset) % total]


class SetFitTask(StanceTask):
    """Tunes the encoder on pairs. The head is fitted whenever a model is wanted.

    An epoch is `task.rounds` rounds. In each, an example meets one partner of its class and one
    of another. A bi-encoder's examples are pairs already, and each is seen once a round.
    """

    keys: ClassVar[Mapping[str, Any]] = {
        "pair_input": Key("joined", choices=("joined", "apart")),
        "rounds": Key(10, 1),
    }
    module = SetFit

    def _architecture(self, encoder: EncoderConfig) -> Architecture:
        own = self.config.task
        if self.config.model.experts or own.adversary_weight:
            raise StanceError("SetFit has no experts or adversary. Start from pro_con_setfit.")
        if own.group_vectors:
            raise StanceError(
                "task.group_vectors goes with neither SetFit nor task.grouped_labels."
            )
        sentences = 2 if self.labels.compares_pairs and own.pair_input == "apart" else 1
        return dataclasses.replace(super()._architecture(encoder), sentences=sentences)

    @property
    def _is_bi_encoder(self) -> bool:
        return self.architecture.sentences == 2

    @property
    def steps_per_epoch(self) -> int:
        return self.config.task.rounds * self.plan.steps_per_epoch

    def use(self, datasets: Sequence[Dataset], turns_per_example: int = 2) -> None:
        super().use(datasets, 1 if self._is_bi_encoder else turns_per_example)

    def batches(self, start: int) -> Iterator[Batch]:
        texts, seconds = zip(*self._inputs(self._texts, self._seconds), strict=True)
        sides = self._features["label"]
        if self._is_bi_encoder:
            differs = [e.label != SAME for dataset in self.datasets for e in dataset.train]
            sides = np.column_stack([np.zeros(len(differs)), differs]).ravel().astype(np.int32)
        return self._feed(start, self.encode(texts, seconds), {"side": sides}, texts=2)

    def _planned(self, start: int) -> Iterator[np.ndarray]:
        partners = Partners(self._features["label"])
        for step, turns in enumerate(super()._planned(start), start):
            if self._is_bi_encoder:
                first, second = 2 * turns, 2 * turns + 1
            else:
                first, is_alike = np.divmod(turns, 2)
                generator = np.random.default_rng([self.config.seed, step, 1])
                second = partners.draw(first, is_alike, generator)
            yield np.column_stack([first, second]).ravel()

    def loss(self, model: Any, batch: Batch, key: jax.Array) -> Terms:
        """The squared error between a pair's cosine and 1 for texts alike, or 0 for others."""
        vectors = model.encoder.mean(batch.packed, key)
        vectors *= jax.lax.rsqrt(jnp.sum(vectors**2, axis=1, keepdims=True) + 1e-12)
        cosine = jnp.sum(vectors[0::2] * vectors[1::2], axis=1)
        side = batch.features["side"]
        return {"loss": (cosine - (side[0::2] == side[1::2])) ** 2}

    def finished(self, weights: Params) -> Params:
        from sklearn.linear_model import LogisticRegression  # Slow to import.

        placed = Placed(self.architecture, weights, self.placement)
        features, _ = self._start_features(placed, self._texts, self._seconds, no_progress)()
        fitted = LogisticRegression(max_iter=1000).fit(features, self._features["label"])
        kernel = np.zeros(weights["labels.kernel"].shape, np.float32)
        bias = np.full(kernel.shape[1], _UNSEEN_LABEL_BIAS, np.float32)
        bias[fitted.classes_] = 0
        # With two classes there is one row of coefficients, for the second.
        learnt = fitted.classes_[-len(fitted.coef_) :]
        kernel[:, learnt], bias[learnt] = fitted.coef_.T, fitted.intercept_
        return weights | self.placement.place_state({"labels.kernel": kernel, "labels.bias": bias})

    def start_log_probs(
        self,
        placed: Placed,
        texts: Sequence[str],
        seconds: Sequence[str],
        visible: Sequence[int],
        keep_target: bool,
        on_progress: Progress,
    ) -> Pending[LogProbs]:
        pending = self._start_features(placed, texts, seconds, on_progress)

        def finish() -> LogProbs:
            features, was_cut = pending()
            head = [placed.weights[name] for name in ("labels.kernel", "labels.bias")]
            kernel, bias = jax.device_get(jax.device_put(head, placed.placement.replicated))
            logits = np.where(
                np.isin(np.arange(len(bias)), visible), features @ kernel + bias, MASKED
            )
            return scipy.special.log_softmax(logits, 1), was_cut

        return finish

    def _inputs(self, texts: Sequence[str], seconds: Sequence[str]) -> list[tuple[str, str]]:
        """What is encoded: each row as one input or, for a bi-encoder, as two in a row."""
        rows = list(zip(texts, seconds, strict=True))
        return [(side, "") for row in rows for side in row] if self._is_bi_encoder else rows

    def _start_features(
        self, placed: Placed, texts: Sequence[str], seconds: Sequence[str], on_progress: Progress
    ) -> Pending[tuple[np.ndarray, np.ndarray]]:
        """What the head reads of each row, and which rows were cut."""
        inputs = self._inputs(texts, seconds)
        distinct = {pair: i for i, pair in enumerate(dict.fromkeys(inputs))}
        tokens = self.encode([text for text, _ in distinct], [second for _, second in distinct])
        share = len(texts) / len(distinct)
        vectors = placed.start(
            forward.mean_token, tokens, on_progress=lambda n: on_progress(n * share)
        )
        places = np.array([distinct[pair] for pair in inputs]).reshape(len(texts), -1).T
        was_cut = np.logical_or.reduce(tokens.was_cut[places])
        return lambda: (head_features(list(vectors()[places])), was_cut)
