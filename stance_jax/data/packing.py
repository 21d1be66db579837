"""Fits examples of different lengths into rows of one width."""

import bisect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from stance_jax.data.packed import Packed
from stance_jax.data.tokens import Tokens

SLOTS_PER_ROW = 8


class Layout(NamedTuple):
    """A batch before its tokens are fetched."""

    sources: Any  # [R, T] indices into `Tokens.ids`
    positions: Any
    segments: Any
    starts: Any
    examples: Any  # [B] indices of the examples
    is_real: Any  # [B]
    slots: Any = None
    numbers: Any = None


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


def _spans(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For spans of these sizes, end to end: each item's span, and its position in that."""
    span = np.repeat(np.arange(len(sizes)), sizes)
    return span, np.arange(len(span)) - (np.cumsum(sizes) - sizes)[span]


def lay_out(
    rows: Sequence[Sequence[int]],
    sequences: np.ndarray,
    tokens: Tokens,
    shape: tuple[int, int],
    batch_size: int,
) -> Layout:
    """`rows` hold positions in `sequences`. Spare rows and places come last, as padding."""
    places = np.concatenate(rows)
    row, slot = _spans(np.array([len(one) for one in rows]))
    lengths, offsets = tokens.lengths[sequences[places]], tokens.offsets[sequences[places]]
    before = np.cumsum(lengths) - lengths
    start = before - before[np.arange(len(places)) - slot]
    owner, position = _spans(lengths)

    sources, positions, segments = np.zeros((3, *shape), np.int32)
    cells = row[owner], start[owner] + position
    sources[cells] = offsets[owner] + position
    positions[cells] = position
    segments[cells] = slot[owner] + 1
    starts = np.zeros((shape[0], SLOTS_PER_ROW), np.int32)
    starts[row, slot] = start
    slots = np.zeros(batch_size, np.int32)
    slots[places] = row * SLOTS_PER_ROW + slot
    is_real = np.arange(batch_size) < len(sequences)
    slots[~is_real] = slots[0]  # Padding mirrors the first example, labels included.
    examples = np.pad(sequences, (0, batch_size - len(sequences)), constant_values=sequences[0])
    return Layout(sources, positions, segments, starts, examples.astype(np.int32), is_real, slots)


def in_slot_order(layout: Layout) -> Layout:
    """The same batch with a place for every slot, so that each example stays with its row."""
    real = np.flatnonzero(layout.is_real)
    numbers, is_real = np.zeros(layout.starts.size, np.int32), np.zeros(layout.starts.size, bool)
    numbers[layout.slots[real]], is_real[layout.slots[real]] = real, True
    examples = layout.examples[numbers]
    return layout._replace(examples=examples, is_real=is_real, slots=None, numbers=numbers)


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
        numbers=layout.numbers,
    )
