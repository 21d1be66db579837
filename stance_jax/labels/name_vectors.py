"""Vectors of label names, from a file of word vectors."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from stance_jax.runtime.errors import StanceError

NameVectors = Callable[[Sequence[str]], np.ndarray]  # N names -> [N, D]


def from_file(path: Path) -> NameVectors:
    """fastText's .vec, GloVe's or SSWE's text format. A name is the mean of its words."""
    known: dict[str, np.ndarray] = {}

    def embed(names: Sequence[str]) -> np.ndarray:
        if wanted := {word for name in names for word in name.split()} - known.keys():
            known.update(_read_words(path, wanted))
        if len({len(vector) for vector in known.values()}) > 1:
            raise StanceError(f"The vectors in {path} differ in length. It may be cut short.")
        return np.array([np.mean([known[w] for w in name.split()], axis=0) for name in names])

    return embed


def _read_words(path: Path, words: set[str]) -> dict[str, np.ndarray]:
    found: dict[str, np.ndarray] = {}
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        for number, line in enumerate(lines, start=1):
            word, *rest = line.split(maxsplit=1) or [""]
            if word not in words or word in found or not rest:
                continue
            try:
                vector = np.array(rest[0].split(), np.float32)
            except ValueError:  # GloVe has entries of several words, such as "at name@domain".
                continue
            if number > 1 or len(vector) > 1:  # fastText's first line holds two sizes.
                found[word] = vector
            if len(found) == len(words):
                return found
    raise StanceError(
        f"{path} has no vector for {', '.join(sorted(words - found.keys()))}. It must be a text "
        "file with a word and its numbers on each line, not a binary or compressed one."
    )
