"""Warns when a model that reads English alone is given another language."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable

from stance_jax.data.tokens import Tokenizer
from stance_jax.runtime.log import log

_ROWS_READ, _ROWS_JUDGED, _CHARACTERS_JUDGED = 2000, 100, 400
_FEWEST_BYTES = 25  # Shorter texts cannot be told apart.
_NO_LANGUAGE = re.compile(r"https?://\S+|[@#]\w+")
_ENGLISH_WORDS = " although government neighborhood Wednesday"
_OTHER_WORDS = (" gobierno", " Regierung", " gouvernement", " правительство")


def _reads_only_english(tokenizer: Tokenizer) -> bool:
    """A vocabulary has whole words of its own languages, and a large one a few of others."""
    english, *others = map(len, tokenizer.pieces([_ENGLISH_WORDS, *_OTHER_WORDS]))
    return english == len(_ENGLISH_WORDS.split()) and 2 * others.count(1) < len(others)


def main_language(texts: Iterable[str]) -> str | None:
    """The commonest other language's code, where most of the first texts are not English."""
    import py3langid

    cleaned = (_NO_LANGUAGE.sub(" ", text[:_CHARACTERS_JUDGED]).strip() for text in texts)
    usable = [
        text.lower() if text.isupper() else text
        for text in itertools.islice(cleaned, _ROWS_READ)
        if len(text.encode(errors="replace")) >= _FEWEST_BYTES
    ]
    judged = usable[:: max(len(usable) // _ROWS_JUDGED, 1)]
    counts = Counter(py3langid.classify(text)[0] for text in judged)
    english = counts.pop("en", 0)
    return counts.most_common(1)[0][0] if counts.total() > english else None


def warn_unless_read(tokenizer: Tokenizer, texts: Iterable[str]) -> None:
    if _reads_only_english(tokenizer) and (code := main_language(texts)):
        log.warning(
            f"Most of these texts seem not to be in English (the commonest language is {code!r}), "
            "and this model reads only English. Use --model=stance-multilingual."
        )
