"""What the loop is handed: a task's batches, its loss, and how its weights are scored."""

import abc
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from stance_jax.data import batches, pipeline
from stance_jax.data.packing import round_up
from stance_jax.models.params import Buildable, Params
from stance_jax.sharding import Placement, own_share


class Course(abc.ABC):
    def __init__(
        self, config: ConfigDict, architecture: Buildable, loss: Callable, plan: batches.Plan
    ):
        self.config, self.architecture, self.loss, self._plan = config, architecture, loss, plan
        self.placement = Placement.from_config(config.to_dict())
        self.constants: dict[str, np.ndarray] = {}  # Features that every example shares.

    @property
    def steps_per_epoch(self) -> int:
        return self._plan.steps_per_epoch

    @property
    def total_steps(self) -> int:
        return self.config.train.steps or self.config.train.epochs * self.steps_per_epoch

    def batch_sizes(self, start: int) -> Iterator[int]:
        return map(len, self._plan.batches(start, self.total_steps))

    @abc.abstractmethod
    def batches(self, start: int) -> Iterator[pipeline.Batch]:
        """This host's share of each batch from step `start` on, in `train.accumulate` parts."""

    @abc.abstractmethod
    def dev_scores(self, weights: Params) -> dict[str, float]:
        """Macro-F1 by dataset or task. Their mean chooses the best checkpoint."""

    def finished(self, weights: Params) -> Params:
        """The weights with which to predict."""
        return weights

    def _feature_batches(
        self, start: int, gather: Callable[[np.ndarray], dict[str, np.ndarray]]
    ) -> Iterator[pipeline.Batch]:
        """Batches without tokens. `gather` gives the features of the examples with some indices."""
        parts = self.config.train.accumulate
        size = round_up(math.ceil(self._plan.batch_size / parts), self.placement.data_size)
        for chosen in self._plan.batches(start, self.total_steps):
            for part in np.array_split(chosen, parts):
                padded = np.pad(part, (0, size - len(part)), constant_values=chosen[0])
                padded, is_real = own_share((padded, np.arange(size) < len(part)))
                yield pipeline.Batch(None, gather(padded), is_real)


@dataclass(frozen=True)
class Prepared:
    """A run that is ready to be trained."""

    course: Course
    manifest: Mapping[str, Any]  # What each checkpoint says about itself.
    fingerprints: Mapping[str, str]  # Of its data.
    first_weights: Params  # Empty where the run resumes.
    # What never changes, such as a frozen encoder, and is stored once: a manifest and arrays.
    frozen: tuple[Mapping[str, Any], Params] | None = None

    @property
    def base_model(self) -> str:
        """The pretrained model that it comes from, if any."""
        return (self.frozen[0] if self.frozen else self.manifest).get("base_model", "")
