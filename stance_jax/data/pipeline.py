"""The training input pipeline: tf.data where it is installed, the same batches without it."""

import functools
import importlib.util
import itertools
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from stance_jax.data.packing import Layout, gather
from stance_jax.data.tokens import Tokens
from stance_jax.runtime import log

_PREFETCHED_BATCHES = 4


class Batch(NamedTuple):
    packed: Any  # A `Packed`, or None for a model that reads no tokens.
    features: dict[str, Any]  # each [B, ...]
    is_real: Any  # [B]


def _assemble(
    layout: Layout, ids: Any, types: Any, features: Mapping[str, Any], take: Callable
) -> Batch:
    chosen = {name: take(column, layout.examples) for name, column in features.items()}
    return Batch(gather(layout, ids, types, take), chosen, layout.is_real)


@functools.cache
def _tensorflow() -> Any:
    with log.holding_native_output():  # Its start-up lines obey no log level.
        import tensorflow as tf

        if tf.config.get_visible_devices("GPU"):  # Its memory is JAX's.
            tf.config.set_visible_devices([], "GPU")
        tf.constant(0)  # Starts its runtime, which has more to say.
    return tf


def _with_tf_data(
    layouts: Iterator[Layout], tokens: Tokens, features: Mapping[str, np.ndarray]
) -> Iterator[Batch]:
    tf = _tensorflow()
    arrays = ({name: a for name, a in one._asdict().items() if a is not None} for one in layouts)
    if (first := next(arrays, None)) is None:
        return iter(())
    signature = {name: tf.TensorSpec([None] * a.ndim, a.dtype) for name, a in first.items()}
    ids, types, columns = tf.nest.map_structure(
        tf.constant, (tokens.ids, tokens.types, dict(features))
    )

    @tf.autograph.experimental.do_not_convert
    def assemble(layout: dict[str, Any]) -> Batch:
        return _assemble(Layout(**layout), ids, types, columns, tf.gather)

    dataset = tf.data.Dataset.from_generator(
        lambda: itertools.chain([first], arrays), output_signature=signature
    )
    options = tf.data.Options()  # Its own prefetching warns of "starvation" while a step compiles.
    options.experimental_optimization.inject_prefetch = False
    return dataset.map(assemble).with_options(options).as_numpy_iterator()


def _prefetched(made: Iterator[Batch]) -> Iterator[Batch]:
    with ThreadPoolExecutor(max_workers=1) as worker:
        upcoming = deque(worker.submit(next, made, None) for _ in range(_PREFETCHED_BATCHES))
        while (batch := upcoming.popleft().result()) is not None:
            upcoming.append(worker.submit(next, made, None))
            yield batch


def batches(
    layouts: Iterator[Layout], tokens: Tokens, features: Mapping[str, np.ndarray], tf_data: bool
) -> Iterator[Batch]:
    """Gathers and prefetches the batches that `layouts` describe."""
    if tf_data and importlib.util.find_spec("tensorflow") is not None:
        return _prefetched(_with_tf_data(layouts, tokens, features))
    take = functools.partial(np.take, axis=0)
    return _prefetched(_assemble(one, tokens.ids, tokens.types, features, take) for one in layouts)
