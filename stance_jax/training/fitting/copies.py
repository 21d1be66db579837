"""Which texts are copies of each other: retweets, cut-off ones, and those with a word changed."""

import re
from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.feature_extraction import FeatureHasher

from stance_jax.domain.records import label_key

_NOT_THE_POST = re.compile(r"\b(?:rt|mt|via) @\w+|(?:https?://|pic\.twitter\.com/)\S+|&amp;")
_ADDRESSEES = re.compile(r"^(?:\W*@\w+)+")
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")
_PHRASE, _FEWEST_PHRASES, _MOST_WORDS = 3, 8, 200
_SHARED = 0.8  # Of the shorter text's phrases.
_PAIRS_AT_ONCE = 2**24


def _words(text: str) -> list[str]:
    key = label_key(text)
    return _WORD.findall(_ADDRESSEES.sub("", _NOT_THE_POST.sub(" ", key))) or [key]


def _first_alike(keys: Sequence[str]) -> np.ndarray:
    first: dict[str, int] = {}
    return np.array([(i, first.setdefault(key, i)) for i, key in enumerate(keys)]).T


def exact(texts: Sequence[str]) -> np.ndarray:
    """[2, links] of indices, between texts that differ only in case or spacing."""
    return _first_alike(list(map(label_key, texts)))


def near(texts: Sequence[str]) -> np.ndarray:
    """As `exact`, for texts with the same words, or with most of their phrases in common."""
    words = list(map(_words, texts))
    phrases = (
        {" ".join(own[i : i + _PHRASE]) for i in range(min(len(own), _MOST_WORDS) - _PHRASE + 1)}
        for own in words
    )
    hasher = FeatureHasher(2**24, input_type="string", alternate_sign=False, dtype=np.float32)
    has = hasher.transform(own if len(own) >= _FEWEST_PHRASES else () for own in phrases)
    sizes, others = np.diff(has.indptr), has.T.tocsr()
    links, step = [_first_alike([" ".join(own) for own in words])], _PAIRS_AT_ONCE // len(texts) + 1
    for start in range(0, len(texts), step):
        shared = sparse.coo_array(has[start : start + step] @ others)
        ends = np.stack([shared.row + start, shared.col])
        links.append(ends[:, shared.data >= _SHARED * sizes[ends].min(0)])
    return np.concatenate(links, axis=1)
