"""Fine-tunes only an encoder's top layers, so that the others read each row just once."""

import copy
import dataclasses
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from stance_jax.data.packed import Packed
from stance_jax.data.pipeline import Batch
from stance_jax.data.tokens import Tokens
from stance_jax.domain.records import Dataset
from stance_jax.models import forward, params
from stance_jax.models.params import Params
from stance_jax.runtime import sharding
from stance_jax.runtime.log import progress
from stance_jax.tasks.base import Terms
from stance_jax.tasks.stance import StanceTask
from stance_jax.training import loop, step

_HIDDEN = "hidden"
_HIGHEST_RATE = 1e-3  # Fewer layers need larger steps to learn as much.


def _looked_up(packed: Packed, hidden: jax.Array) -> Packed:
    """Its ids are rows of `hidden`, and not words."""
    return packed._replace(hidden=hidden[packed.ids])


def _pooled(model: Any, packed: Packed, hidden: jax.Array) -> jax.Array:
    return forward.pooled(model, _looked_up(packed, hidden))


class _FromHidden(StanceTask):
    tokens: Tokens

    def batches(self, start: int) -> Iterator[Batch]:
        return self._feed(start, self.tokens, self._features)

    def loss(self, model: Any, batch: Batch, key: jax.Array) -> Terms:
        packed = _looked_up(batch.packed, batch.features[_HIDDEN])
        return super().loss(model, batch._replace(packed=packed), key)


class TopLayers:
    """So many of the adapted layers of `whole`, and what the rest make of each of `tokens`."""

    def __init__(self, whole: StanceTask, weights: Params, tokens: Tokens, layers: int):
        recipe, encoder = copy.deepcopy(whole.config), whole.architecture.encoder
        recipe.model.lora_layers = layers
        faster = recipe.train.learning_rate * whole.architecture.adapted_layers / layers
        recipe.train.learning_rate = min(faster, _HIGHEST_RATE)
        self._task = _FromHidden(recipe, whole.labels.label_sets, encoder, whole.tokenizer)
        self._numbered = dataclasses.replace(tokens, ids=np.arange(len(tokens.ids), dtype=np.int32))
        placed = forward.Placed(whole.architecture, sharding.REPLICATED.place_state(weights))
        with progress("reading the rows", len(tokens.lengths), "row") as bar:
            hidden = placed.inputs_of_layer(encoder.layers - layers, tokens, bar.update)
        self._task.constants = sharding.REPLICATED.place_state({_HIDDEN: hidden})

    def pooled(self, weights: Params, sequences: np.ndarray) -> np.ndarray:  # [N, D]
        task = self._task
        placed = forward.Placed(
            task.architecture, sharding.REPLICATED.place_state(self._own(weights))
        )
        return placed.start(_pooled, self._some(sequences), task.constants[_HIDDEN])()

    def trained(self, weights: Params, dataset: Dataset, sequences: np.ndarray) -> Params:
        """The weights that change. `sequences` are those of the dataset's examples."""
        task, program = self._task, step.Program.of(self._task)
        task.use([dataset])
        task.tokens = self._some(sequences)
        state = loop.Loop(task).run(step.start_state(self._own(weights), program))
        return program.optimizer.trained(state.params)

    def _own(self, weights: Params) -> Params:
        return {name: weights[name] for name in params.shapes(self._task.architecture)}

    def _some(self, sequences: np.ndarray) -> Tokens:
        own = {n: getattr(self._numbered, n)[sequences] for n in ("lengths", "offsets", "was_cut")}
        return dataclasses.replace(self._numbered, **own)
