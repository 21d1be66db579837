"""Counts and overlaps within and between datasets (Hardalov et al., Appendix B)."""

from collections.abc import Mapping, Sequence

import numpy as np
from nltk.tokenize import casual_tokenize
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from stance_jax.data.tokens import Tokenizer
from stance_jax.domain.records import Example

OVERLAPS = [f"{split} {part}" for split in ("dev", "test") for part in ("pair", "target", "text")]
TOKEN_STATISTICS = ["word types", "mean tokens", "lower quartile", "median", "longest"]
_TEXTS_AT_ONCE = 256


def overlap(splits: Mapping[str, Sequence[Example]]) -> dict[str, float]:
    """The percentage of dev and test rows whose pair, target or text is in train (Table 8)."""
    parts = {"pair": slice(0, 2), "target": slice(1, 2), "text": slice(0, 1)}
    if not any(example.target for example in splits["train"]):
        parts = {"text": parts["text"]}
    found = {}
    for part, fields in parts.items():
        seen = {example[fields] for example in splits["train"]}
        for split in ("dev", "test"):
            shared = sum(example[fields] in seen for example in splits[split])
            found[f"{split} {part}"] = 100 * shared / len(splits[split])
    return found


def _distinct_texts(examples: Sequence[Example]) -> list[str]:
    return sorted({text for example in examples for text in (example.text, example.target)})


def word_types(examples: Sequence[Example]) -> set[str]:
    """By NLTK's casual tokenizer, with case kept, as in the paper."""
    return {word for text in _distinct_texts(examples) for word in casual_tokenize(text)}


def token_lengths(examples: Sequence[Example], tokenizer: Tokenizer) -> dict[str, float]:
    """Of text and target together, without special tokens (Table 9)."""
    texts = _distinct_texts(examples)
    length: dict[str, int] = {}
    for start in range(0, len(texts), _TEXTS_AT_ONCE):
        some = texts[start : start + _TEXTS_AT_ONCE]
        length.update(zip(some, map(len, tokenizer.pieces(some)), strict=True))
    lengths = [length[example.text] + length[example.target] for example in examples]
    summary = [np.mean(lengths), *np.percentile(lengths, [25, 50, 100])]
    return dict(zip(TOKEN_STATISTICS[1:], map(float, summary), strict=True))


def vocabulary_overlap(words: Mapping[str, Sequence[str]]) -> list[list[float]]:
    """The share of row i's word types that dataset j has too, stop words aside (Figure 4)."""
    content = [
        {w for w in types if w.lower() not in ENGLISH_STOP_WORDS} for types in words.values()
    ]
    return [[len(row & column) / max(len(row), 1) for column in content] for row in content]


def correlations(
    traits: Mapping[str, Mapping[str, float]], scores: Mapping[str, float]
) -> dict[str, float]:
    """Pearson's r of each trait with the score, over datasets. An absent trait counts as 0."""
    datasets = [dataset for dataset in traits if dataset in scores]
    outcome = np.array([scores[dataset] for dataset in datasets])
    if len(datasets) < 3 or not np.ptp(outcome):
        return {}
    found = {}
    for trait in sorted({trait for dataset in datasets for trait in traits[dataset]}):
        values = np.array([traits[dataset].get(trait, 0) for dataset in datasets], float)
        if np.ptp(values):
            found[trait] = float(np.corrcoef(values, outcome)[0, 1])
    return dict(sorted(found.items(), key=lambda item: item[1]))
