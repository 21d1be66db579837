"""What the words of a target say: its variants, and whether a text mentions it."""

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

import simplemma

# Words such as "no" and "against" turn a target round, so they are not among these.
_FILLERS = frozenset(["a", "an", "the", "of", "and", "in", "on", "is", "are"])
_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")
_POSSESSIVE = re.compile(r"['\u2019]s\b")


def split_hashtags(text: str) -> str:
    return re.sub(r"#(\w+)", lambda tag: _JOINT.sub(" ", tag[1]).replace("_", " "), text)


@functools.lru_cache(2**16)
def _singular(word: str) -> str:
    """Only an ending is ever dropped, as the lemmatiser turns "media" into "medium"."""
    lemma = simplemma.lemmatize(word, "en").lower()
    return lemma if word.endswith("s") and len(word) > 3 else word


def content_words(target: str) -> list[str]:
    plain = _POSSESSIVE.sub("", unicodedata.normalize("NFKC", target)).replace(".", "").casefold()
    words = re.findall(r"[^\W_]+\+*", plain)
    return [_singular(word) for word in [w for w in words if w not in _FILLERS] or words]


def is_explicit(text: str, target: str) -> bool:
    """Akash et al.'s split, which looks for a target's word anywhere, even inside another."""
    return any(word in text.lower() for word in content_words(target))


def group_names(targets: Iterable[str]) -> dict[str, str]:
    """Maps each target to its commonest variant.

    Variants differ in case, punctuation, plurals, articles, spacing or word order.
    """
    counts = Counter(targets)
    names: dict[str, str] = {}
    by_key: dict[str, str] = {}
    for target in sorted(counts, key=lambda target: (-counts[target], target)):
        words = content_words(split_hashtags(target)) or [target]
        keys = "".join(words), " ".join(sorted(words))
        names[target] = next((by_key[key] for key in keys if key in by_key), target)
        for key in keys:
            by_key.setdefault(key, names[target])
    return names
