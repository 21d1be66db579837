"""Which examples form which batch, and in what shape."""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from stance_jax.data.packing import SLOTS_PER_ROW, Layout, fill_rows, lay_out, round_up
from stance_jax.data.tokens import Tokens

_MOST_SHAPES = 4
_STEPS_PER_SHAPE = 200  # Each shape is compiled, which a short run would not earn back.
_SAMPLED_BATCHES = 256
_NARROWEST_ROW = 128


class BatchPlan:
    """Batch k follows from the seed and k alone, so a resumed run sees what an unbroken one does.

    A batch comes from one pool, such as a domain. Each step draws uniformly among the pools
    that are not yet used up, and every example is seen once an epoch.
    """

    def __init__(self, pools: np.ndarray, batch_size: int, seed: int):
        self._pools = [np.flatnonzero(pools == pool) for pool in np.unique(pools)]
        self._seed = seed
        self.batch_size = batch_size
        self.steps_per_epoch = sum(math.ceil(len(pool) / batch_size) for pool in self._pools)

    def batches(self, start: int, stop: int) -> Iterator[np.ndarray]:
        for epoch in range(start // self.steps_per_epoch, math.ceil(stop / self.steps_per_epoch)):
            first = epoch * self.steps_per_epoch
            yield from self._epoch(epoch)[max(start - first, 0) : stop - first]

    def _epoch(self, epoch: int) -> list[np.ndarray]:
        generator = np.random.default_rng([self._seed, epoch])
        queues = []
        for pool in self._pools:
            cuts = range(self.batch_size, len(pool), self.batch_size)
            queues.append(np.split(generator.permutation(pool), cuts)[::-1])
        batches = []
        while queues:
            batches.append(queues[generator.integers(len(queues))].pop())
            queues = [queue for queue in queues if queue]
        return batches


class BlendedPlan:
    """Each example comes from a pool drawn by the square root of its size, with replacement."""

    def __init__(self, pools: np.ndarray, batch_size: int, seed: int):
        _, pool, sizes = np.unique(pools, return_inverse=True, return_counts=True)
        self._bounds = np.cumsum(sizes[pool] ** -0.5)
        self._seed = seed
        self.batch_size = batch_size
        self.steps_per_epoch = math.ceil(len(pools) / batch_size)

    def batches(self, start: int, stop: int) -> Iterator[np.ndarray]:
        for step in range(start, stop):
            draws = np.random.default_rng([self._seed, step]).random(self.batch_size)
            yield np.searchsorted(self._bounds, draws * self._bounds[-1])


Plan = BatchPlan | BlendedPlan


def _row_counts(needs: np.ndarray, most: int) -> list[int]:
    """The `most` row counts that hold batches of these sizes with the least padding."""
    *smaller, largest = np.unique(needs).tolist()
    choices = (
        [*some, largest] for some in itertools.combinations(smaller, min(most - 1, len(smaller)))
    )
    return min(choices, key=lambda counts: np.take(counts, np.searchsorted(counts, needs)).sum())


def training_layouts(
    planned: Callable[[int], Iterator[np.ndarray]],
    steps: range,
    tokens: Tokens,
    batch_size: int,
    devices: int,
    texts: int = 1,
    parts: int = 1,
) -> Iterator[Layout]:
    """Packs each part of each batch into one of a few row counts. More devices only add padding.

    `planned(k)` gives the batches from step k on, with `texts` sequences for each example.
    """

    def in_parts(start: int) -> Iterator[tuple[np.ndarray, bool]]:
        for batch in planned(start):
            for part in np.array_split(batch.reshape(-1, texts), parts):
                yield (part.ravel(), True) if len(part) else (batch[:texts], False)

    size = math.ceil(batch_size / parts)
    width = round_up(int(tokens.lengths.max()), 8)
    stride = round_up(max(math.ceil(size * texts / 16), 2), devices)
    # Always from the run's start, so that a resumed run has the same shapes.
    sample = itertools.islice(in_parts(0), _SAMPLED_BATCHES)
    needs = [round_up(len(fill_rows(tokens.lengths[one], width)), stride) for one, _ in sample]
    counts = _row_counts(np.array(needs), min(1 + steps.stop // _STEPS_PER_SHAPE, _MOST_SHAPES))
    counts.append(round_up(size * texts, stride))  # For a batch larger than any sampled.
    for sequences, is_real in in_parts(steps.start):
        rows = fill_rows(tokens.lengths[sequences], width)
        shape = next(count for count in counts if count >= len(rows)), width
        layout = lay_out(rows, sequences, tokens, shape, round_up(size, devices) * texts)
        yield layout._replace(is_real=layout.is_real & is_real)


def inference_layouts(tokens: Tokens, tokens_per_device: int, devices: int) -> Iterator[Layout]:
    """Every example once, with one compiled shape for each power of two in length."""
    widths = np.maximum(2 ** np.ceil(np.log2(tokens.lengths)).astype(int), _NARROWEST_ROW)
    for width in np.unique(widths).tolist():
        members = np.flatnonzero(widths == width)
        rows = fill_rows(tokens.lengths[members], width)
        count = max(tokens_per_device // width, 1) * devices
        for first in range(0, len(rows), count):
            chosen, places = rows[first : first + count], itertools.count()
            numbered = [[next(places) for _ in row] for row in chosen]
            sequences = members[np.concatenate(chosen)]
            yield lay_out(numbered, sequences, tokens, (count, width), count * SLOTS_PER_ROW)
