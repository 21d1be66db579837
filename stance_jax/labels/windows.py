"""A text that is too long for a model, read as overlapping passages."""

import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from stance_jax.labels.readout import Readout

MOST_TOKENS = 128  # Of a passage. NLI and stance models have learnt from texts that are shorter.
_SENTENCE = re.compile(r"\S.*?(?:[.!?]+[\"'\u201d\u2019)]*(?=\s)|[\u3002\uff01\uff1f]+|$)", re.M)
_SURE = 0.5

Span = tuple[int, int]  # Of characters.
Count = Callable[[Sequence[str]], list[int]]  # Each text's tokens.


def _pieces(text: str, parts: list[Span], count: Count, room: int) -> Iterator[tuple[Span, int]]:
    """The parts with their sizes. One that would not fit is halved, at a space if it has one."""
    for (start, end), size in zip(parts, count([text[a:b] for a, b in parts]), strict=True):
        if size <= room or end - start == 1:
            yield (start, end), size
            continue
        middle = (start + end) // 2
        middle = text.rfind(" ", (start + middle) // 2 + 1, middle) + 1 or middle
        yield from _pieces(text, [(start, middle), (middle, end)], count, room)


def spans(text: str, count: Count, room: int) -> list[Span]:
    """Whole sentences, with `room` tokens at most. One starts with the last of the one before."""
    found: list[Span] = []
    held: list[tuple[Span, int]] = []
    for span, size in _pieces(text, [one.span() for one in _SENTENCE.finditer(text)], count, room):
        if held and size + sum(tokens for _, tokens in held) > room:
            found.append((held[0][0][0], held[-1][0][1]))
            held = held[-1:] if len(held) > 1 and size + held[-1][1] <= room else []
        held.append((span, size))
    return [*found, (held[0][0][0], held[-1][0][1])]


def verdict(readout: Readout, log_probs: np.ndarray) -> tuple[np.ndarray, int]:
    """One text's probabilities from its passages' outputs, and the passage that decided.

    Most of a speech is about other things, so only the passages that take a side are averaged.
    Where none does, the one that comes nearest stands alone.
    """
    probabilities = readout.probabilities(log_probs)
    takes_a_side = np.array([label not in readout.sideless for label in readout.labels])
    if takes_a_side.all():  # The share of neither is then what the labels leave over.
        strength = np.exp(readout.scores(log_probs)).sum(1)
        speaks = strength > _SURE
    else:
        strength = probabilities[:, takes_a_side].sum(1)
        speaks = takes_a_side[probabilities.argmax(1)]
    heard = np.flatnonzero(speaks) if speaks.any() else strength.argmax(keepdims=True)
    mean = probabilities[heard].mean(0)
    return mean, int(heard[probabilities[heard, mean.argmax()].argmax()])
