"""The public Task: what the one training loop is handed."""

import abc
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import jax
import numpy as np
from ml_collections import ConfigDict

from stance_jax.data import batches
from stance_jax.data.packing import round_up
from stance_jax.data.pipeline import Batch
from stance_jax.models import params
from stance_jax.models.params import Buildable, Params
from stance_jax.runtime import keys as keys_lib
from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.keys import Key
from stance_jax.runtime.runs import Run
from stance_jax.runtime.sharding import Placement, own_share

Terms = dict[str, jax.Array]  # Each [B]. The loop minimises the mean of "loss", and logs them all.


class Task(abc.ABC):
    """Config keys, data, a model, a loss and a score. docs/extending.md walks through one.

    Attributes:
        keys: Defaults by name, added to those of the base classes. A name with no dot is under
            `task`, and one there that ends in `_weight` can change without recompiling.
        architecture: A frozen dataclass whose `build(rngs)` gives the Flax module.
        plan: Which examples form each batch. Only a task that has read its data has one.
        fingerprints: A digest of each dataset, so that a run never resumes on other data.
        constants: Features that every example shares, such as a graph.
        frozen: A manifest and arrays that never change, and are stored once for the run.
    """

    keys: ClassVar[Mapping[str, Any]] = keys_lib.SHARED
    architecture: Buildable
    plan: batches.Plan
    fingerprints: Mapping[str, str] = {}
    constants: Mapping[str, np.ndarray] = {}
    frozen: tuple[Mapping[str, Any], Params] | None = None

    def __init__(self, config: ConfigDict | Mapping[str, Any]):
        self.config = keys_lib.as_stored(config, self.all_keys())
        self.placement = Placement.from_config(self.config)

    @classmethod
    def all_keys(cls) -> dict[str, Key]:
        declared = (item for one in cls.mro()[::-1] for item in vars(one).get("keys", {}).items())
        return {
            name if "." in name or name == "seed" else f"task.{name}": (
                key if isinstance(key, Key) else Key(key)
            )
            for name, key in declared
        }

    @classmethod
    @abc.abstractmethod
    def from_config(cls, config: ConfigDict, saved: Run | None) -> "Task":
        """Reads the data, to train from the start or from the `saved` step."""

    @classmethod
    def from_manifest(cls, manifest: Mapping[str, Any]) -> Self:
        """The task of a stored run, with its architecture and without its data."""
        return cls(manifest["config"])

    def manifest(self) -> dict[str, Any]:
        """The JSON that each checkpoint carries, for `from_manifest`."""
        return {"config": self.config.to_dict()}

    def first_weights(self) -> Params:
        return params.initialise(self.architecture, self.config.seed, {})

    @abc.abstractmethod
    def loss(self, model: Any, batch: Batch, key: jax.Array) -> Terms:
        """It is compiled, and of the task it sees only `config.task` and `architecture`."""

    @abc.abstractmethod
    def score(self, weights: Params) -> dict[str, float]:
        """Dev scores by name, of 0 or more. The highest mean chooses the best checkpoint."""

    def scored(self, weights: Params) -> tuple[Params, dict[str, float]]:
        """The weights to keep if they are the best so far, and their dev scores."""
        return weights, self.score(weights)

    def finished(self, weights: Params) -> Params:
        """The weights with which to predict."""
        return weights

    def gather(self, examples: np.ndarray) -> dict[str, np.ndarray]:
        """The features of the training examples with these indices."""
        raise StanceError(f"{type(self).__name__} must define gather or batches.")

    def batches(self, start: int) -> Iterator[Batch]:
        """This host's share of each batch from step `start` on, in `train.accumulate` parts."""
        parts = self.config.train.accumulate
        size = round_up(math.ceil(self.plan.batch_size / parts), self.placement.data_size)
        for chosen in self.plan.batches(start, self.total_steps):
            for part in np.array_split(chosen, parts):
                padded = np.pad(part, (0, size - len(part)), constant_values=chosen[0])
                padded, is_real = own_share((padded, np.arange(size) < len(part)))
                yield Batch(None, self.gather(padded), is_real)

    def shuffle(self, examples: int) -> None:
        """Plans batches that show each of so many examples once an epoch."""
        self.plan = batches.BatchPlan(
            np.zeros(examples), self.config.train.batch_size, self.config.seed
        )

    @property
    def steps_per_epoch(self) -> int:
        return self.plan.steps_per_epoch

    @property
    def total_steps(self) -> int:
        return self.config.train.steps or self.config.train.epochs * self.steps_per_epoch


def own_settings(config: ConfigDict) -> tuple[tuple[str, Any], ...]:
    """The keys under `task` that a compiled program may depend on: all but the loss weights."""
    return tuple((k, v) for k, v in config.task.items() if not k.endswith("_weight"))


def loss_weights(config: ConfigDict) -> dict[str, float]:
    return {k: float(v) for k, v in config.task.items() if k.endswith("_weight")}


@dataclass(frozen=True)
class Objective:
    """A task's loss without its data. Runs with equal ones share a compiled step."""

    task: type[Task]
    architecture: Buildable
    settings: tuple[tuple[str, Any], ...]

    @classmethod
    def of(cls, task: Task) -> "Objective":
        return cls(type(task), task.architecture, own_settings(task.config))

    def __call__(
        self, weights: Params, batch: Batch, key: jax.Array, traced: Mapping[str, Any]
    ) -> Terms:
        # Any other attribute would be baked into a step that another run then reuses.
        bare = object.__new__(self.task)
        bare.architecture = self.architecture
        bare.config = ConfigDict({"task": {**dict(self.settings), **traced}})
        return bare.loss(params.bind(self.architecture, weights), batch, key)
