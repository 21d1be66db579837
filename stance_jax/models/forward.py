"""Runs a model over any number of examples, in packed batches."""

import collections
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from stance_jax.data import batches, packing
from stance_jax.data.packed import Packed
from stance_jax.data.tokens import Tokens
from stance_jax.domain.records import Pending, Progress, no_progress
from stance_jax.models import mixture, params
from stance_jax.models.encoders.base import Encoder
from stance_jax.models.params import Buildable, Params
from stance_jax.runtime import sharding
from stance_jax.runtime.sharding import REPLICATED, Placement

_TOKENS_PER_BATCH = {"cpu": 512}  # Larger batches ran slower in benchmarks/speed.
_TOKENS_PER_ACCELERATOR_BATCH = 16384
# How far the host may run ahead. JAX itself blocks at 32. A CPU would be slow to stop.
_BATCHES_IN_FLIGHT = {"cpu": 2}
_ACCELERATOR_BATCHES_IN_FLIGHT = 30


def log_probs(model: Any, packed: Packed, mask: jax.Array) -> jax.Array:  # [B, L]
    return mixture.mix(mixture.branch_log_probs(model(packed).logits, mask))


def pooled(model: Any, packed: Packed) -> jax.Array:  # [B, D]
    return model(packed).pooled


def mean_token(model: Any, packed: Packed) -> jax.Array:  # [B, D]
    return model.encoder.mean(packed)


def first_token(model: Any, packed: Packed) -> jax.Array:  # [B, D]
    return model.encoder.first_tokens(packed).astype(np.float32)


@functools.cache  # So that it is compiled once.
def _below(layer: int) -> Callable[[Any, Packed], jax.Array]:
    return lambda model, packed: model.encoder.below(layer, packed)


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def apply(
    head: Callable, architecture: Buildable, placement: Placement, weights: Params, *inputs: Any
) -> Any:
    """`head(model, *inputs)`, whole on every host."""
    with placement.tracing(architecture.dtype):
        output = head(params.bind(architecture, weights), *inputs)
    return jax.lax.with_sharding_constraint(output, placement.replicated)


@functools.partial(jax.jit, static_argnums=(0, 1, 3))
def _constants(architecture: Buildable, placement: Placement, weights: Params, tokens: int) -> Any:
    with placement.tracing(architecture.dtype):
        encoder = getattr(params.bind(architecture, weights), "encoder", None)
        return encoder.constants(tokens) if isinstance(encoder, Encoder) else None


class Placed(NamedTuple):
    """Weights that are on their devices."""

    architecture: Buildable
    weights: Params
    placement: Placement = REPLICATED

    def start(
        self, head: Callable, tokens: Tokens, *constants: Any, on_progress: Progress = no_progress
    ) -> Pending[np.ndarray]:
        """`head`'s output for each example, in order. It returns with batches still queued."""
        lead = _BATCHES_IN_FLIGHT.get(jax.default_backend(), _ACCELERATOR_BATCHES_IN_FLIGHT)
        order, parts = [], []
        queued: collections.deque[tuple[packing.Layout, jax.Array]] = collections.deque()

        def collect(leave: int) -> None:
            while len(queued) > leave:
                layout, output = queued.popleft()
                order.append(layout.examples[layout.is_real])
                parts.append(np.asarray(output)[layout.is_real])
                on_progress(len(order[-1]))

        def finish() -> np.ndarray:
            collect(leave=0)
            return np.concatenate(parts)[np.argsort(np.concatenate(order))]

        for layout, output in self._outputs(head, tokens, *constants):
            output.copy_to_host_async()  # Or the copy would wait behind later batches.
            queued.append((layout, output))
            collect(leave=lead)
        return finish

    def inputs_of_layer(self, layer: int, tokens: Tokens, on_progress: Progress) -> np.ndarray:
        """A vector for each of `tokens.ids`."""
        found = None
        for layout, output in self._outputs(_below(layer), tokens):
            if found is None:
                found = np.zeros((len(tokens.ids), output.shape[-1]), output.dtype)
            is_token = layout.segments > 0
            found[layout.sources[is_token]] = np.asarray(output)[is_token]
            on_progress(int(layout.is_real.sum()))
        return np.asarray(found)

    def _outputs(
        self, head: Callable, tokens: Tokens, *constants: Any
    ) -> Iterator[tuple[packing.Layout, jax.Array]]:
        placement = self.placement
        budget = _TOKENS_PER_BATCH.get(jax.default_backend(), _TOKENS_PER_ACCELERATOR_BATCH)
        constants_for = functools.lru_cache(1)(
            functools.partial(_constants, self.architecture, placement, self.weights)
        )
        for layout in batches.inference_layouts(tokens, budget, placement.data_size):
            share = packing.gather(sharding.own_share(layout), tokens.ids, tokens.types)
            packed = placement.place_batch(share)._replace(constants=constants_for(share.tokens))
            yield (
                layout,
                apply(head, self.architecture, placement, self.weights, packed, *constants),
            )
