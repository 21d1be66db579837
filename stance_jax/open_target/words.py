"""What the words of a target say: its variants, and whether a text mentions it."""

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

import simplemma

from stance_jax.data.hashtags import split_hashtags

# Words such as "no" and "against" turn a target round, so they are not among these.
_FILLERS = frozenset(["a", "an", "the", "of", "and", "in", "on", "is", "are"])
# Letters with their marks, numbers such as 1.5, and names such as C++ and C#.
_WORD = re.compile(r"(?:[^\W_]|[\u0300-\u1fff]|\.)+[+#]*")
_POSSESSIVE = re.compile(r"['\u2019]s\b")


@functools.lru_cache(2**16)
def _singular(word: str) -> str:
    """Only plurals in -s, as the lemmatiser turns "media" into "medium"."""
    may_be_plural = word.endswith("s") and len(word) > 3
    return simplemma.lemmatize(word, "en").lower() if may_be_plural else word


def content_words(target: str) -> list[str]:
    plain = _POSSESSIVE.sub("", unicodedata.normalize("NFKC", target))
    words = _WORD.findall(re.sub(r"\.(?!\d)", "", plain))
    kept = [
        word for i, word in enumerate(words) if word.lower() not in _FILLERS or (i and word == "A")
    ]
    return [word.lower() if word.isupper() else _singular(word.lower()) for word in kept or words]


def is_explicit(text: str, target: str) -> bool:
    """Akash et al.'s split, which looks for a target's word anywhere, even inside another."""
    return any(word in text.lower() for word in content_words(target))


def group_names(targets: Iterable[str]) -> dict[str, str]:
    """Maps each target to its commonest variant.

    Variants differ in case, punctuation, plurals, articles or spacing. Word order can reverse a
    meaning, and so is kept.
    """
    counts = Counter(targets)
    names: dict[str, str] = {}
    by_key: dict[str, str] = {}
    # Capitals are an acronym, and no plural, unless the target also occurs in small letters.
    plainest = {t.casefold(): t for t in sorted(counts)}
    for target in sorted(counts, key=lambda target: (-counts[target], target)):
        spelling = plainest[target.casefold()] if target.isupper() else target
        key = "".join(content_words(split_hashtags(spelling))) or target
        names[target] = by_key.setdefault(key, target)
    return names
