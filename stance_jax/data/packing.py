"""Fits examples of different lengths into rows of one width."""

import bisect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from stance_jax.data.tokens import Tokens
from stance_jax.models.packed import Packed

SLOTS_PER_ROW = 8


class Layout(NamedTuple):
    """A batch before its tokens are fetched."""

    sources: Any  # [R, T] indices into `Tokens.ids`
    positions: Any
    segments: Any
    starts: Any
    slots: Any
    examples: Any  # [B] indices of the examples
    is_real: Any  # [B]


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def fill_rows(lengths: np.ndarray, width: int) -> list[list[int]]:
    """Fills one row after another, each time with the longest example that still fits."""
    waiting = np.argsort(lengths, kind="stable").tolist()
    sizes = lengths[waiting].tolist()
    rows: list[list[int]] = []
    while waiting:
        row, room = [waiting.pop()], width - sizes.pop()
        while len(row) < SLOTS_PER_ROW and (fitting := bisect.bisect_right(sizes, room)):
            room -= sizes.pop(fitting - 1)
            row.append(waiting.pop(fitting - 1))
        rows.append(row)
    return rows


def lay_out(
    rows: Sequence[Sequence[int]],
    sequences: np.ndarray,
    tokens: Tokens,
    shape: tuple[int, int],
    batch_size: int,
) -> Layout:
    """`rows` hold positions in `sequences`. Spare rows and places come last, as padding."""
    sources, positions, segments = np.zeros((3, *shape), np.int32)
    starts = np.zeros((shape[0], SLOTS_PER_ROW), np.int32)
    slots = np.zeros(batch_size, np.int32)
    for r, row in enumerate(rows):
        start = 0
        for slot, place in enumerate(row):
            length = tokens.lengths[sequences[place]]
            span = r, slice(start, start + length)
            positions[span] = np.arange(length)
            sources[span] = positions[span] + tokens.offsets[sequences[place]]
            segments[span] = slot + 1
            starts[r, slot] = start
            slots[place] = r * SLOTS_PER_ROW + slot
            start += length
    is_real = np.arange(batch_size) < len(sequences)
    slots[~is_real] = slots[0]  # Padding mirrors the first example, labels included.
    examples = np.pad(sequences, (0, batch_size - len(sequences)), constant_values=sequences[0])
    return Layout(sources, positions, segments, starts, slots, examples.astype(np.int32), is_real)


def gather(
    layout: Layout, ids: Any, types: Any, take: Callable[[Any, Any], Any] = np.take
) -> Packed:
    """Fetches the tokens. Padding holds the first token of all, which nothing attends to."""
    return Packed(
        ids=take(ids, layout.sources),
        types=take(types, layout.sources),
        positions=layout.positions,
        segments=layout.segments,
        starts=layout.starts,
        slots=layout.slots,
    )
