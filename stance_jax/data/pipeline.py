"""The training input pipeline: tf.data where it is installed, the same batches without it."""

import functools
import importlib.util
import os
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from stance_jax.data.packing import Layout, gather
from stance_jax.data.tokens import Tokens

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


def _with_tf_data(
    layouts: Iterator[Layout], tokens: Tokens, features: Mapping[str, np.ndarray]
) -> Iterator[Batch]:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    import tensorflow as tf

    if tf.config.get_visible_devices("GPU"):  # Its memory is JAX's.
        tf.config.set_visible_devices([], "GPU")
    grid, line = tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None], tf.int32)
    signature = Layout(grid, grid, grid, grid, line, line, tf.TensorSpec([None], tf.bool))
    ids, types, columns = tf.nest.map_structure(
        tf.constant, (tokens.ids, tokens.types, dict(features))
    )

    @tf.autograph.experimental.do_not_convert
    def assemble(layout: Layout) -> Batch:
        return _assemble(layout, ids, types, columns, tf.gather)

    dataset = tf.data.Dataset.from_generator(lambda: layouts, output_signature=signature)
    return dataset.map(assemble).prefetch(_PREFETCHED_BATCHES).as_numpy_iterator()


def _with_numpy(
    layouts: Iterator[Layout], tokens: Tokens, features: Mapping[str, np.ndarray]
) -> Iterator[Batch]:
    take = functools.partial(np.take, axis=0)
    made = (_assemble(layout, tokens.ids, tokens.types, features, take) for layout in layouts)
    with ThreadPoolExecutor(max_workers=1) as worker:
        upcoming = worker.submit(next, made, None)
        while (batch := upcoming.result()) is not None:
            upcoming = worker.submit(next, made, None)
            yield batch


def batches(
    layouts: Iterator[Layout], tokens: Tokens, features: Mapping[str, np.ndarray], tf_data: bool
) -> Iterator[Batch]:
    """Gathers and prefetches the batches that `layouts` describe."""
    if tf_data and importlib.util.find_spec("tensorflow") is not None:
        return _with_tf_data(layouts, tokens, features)
    return _with_numpy(layouts, tokens, features)
