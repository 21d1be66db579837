"""Which script and language a text is in, and which of them a vocabulary can read."""

import functools
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable

from stance_jax.data.tokens import Tokenizer
from stance_jax.domain.records import DEFAULT_MODEL, MULTILINGUAL_MODEL
from stance_jax.runtime.log import log

LATIN = "LATIN"
_CHARACTERS_JUDGED, _ROWS_JUDGED = 400, 300
_NO_LANGUAGE = re.compile(r"https?://\S+|@\w+")
_LATIN_HASHTAG = re.compile(r"#\w+", re.ASCII)
_LEARNT_SHARE = 0.02  # Of the training texts. With fewer in a script, a model has not learnt it.
# No other widely written language has many of these, so they spare most texts the identifier.
_OFTEN_ENGLISH = re.compile(r"\b(?:the|and|you|that|this|with|have|they|are|not|it|of|is)\b")
_SURE_MARGIN = 12  # Of the log-likelihood over English's. Chosen by benchmarks/languages.py.
_ENGLISH_WORDS = " although government neighborhood Wednesday"
_OTHER_WORDS = (" gobierno", " Regierung", " gouvernement", " правительство")


@functools.cache
def _script_of_letter(letter: str) -> str:
    """The first word of its Unicode name. Bold, wide and other styled letters are plain ones."""
    plain = unicodedata.normalize("NFKD", letter)[0]
    return LATIN if plain.isascii() else unicodedata.name(plain, "?").split()[0]


def script_of(text: str) -> str:
    """That of most of its letters. A Latin hashtag, common in any language, counts as one."""
    if text.isascii():
        return LATIN
    words = _LATIN_HASHTAG.sub("x", _NO_LANGUAGE.sub("", text[:_CHARACTERS_JUDGED]))
    counts = Counter(map(_script_of_letter, filter(str.isalpha, words)))
    return max(counts, key=counts.__getitem__, default=LATIN)


def scripts_in(texts: Iterable[str]) -> list[str]:
    counts = Counter(map(script_of, texts))
    return sorted(one for one in counts if counts[one] >= _LEARNT_SHARE * counts.total())


def model_for(text: str) -> str:
    """In French, Spanish or Italian, the English model is right more often than the other."""
    return DEFAULT_MODEL if script_of(text) == LATIN else MULTILINGUAL_MODEL


def model_for_most(texts: Iterable[str]) -> str:
    counts = Counter(map(model_for, itertools.islice(filter(str.strip, texts), _ROWS_JUDGED)))
    return max(counts, key=counts.__getitem__, default=DEFAULT_MODEL)


def lead_over_english(text: str) -> float:
    """How much likelier the likeliest language is, as a log-likelihood."""
    import py3langid  # Slow to import.

    if script_of(text) != LATIN:
        return float("inf")
    words = re.sub(r"[#$]\w+", " ", _NO_LANGUAGE.sub(" ", text[:_CHARACTERS_JUDGED])).lower()
    if len({*_OFTEN_ENGLISH.findall(words)}) > 2:
        return 0
    ranked = py3langid.rank(words)
    return ranked[0][1] - dict(ranked)["en"]


def is_english(text: str) -> bool:
    """Also a text that is too short to tell."""
    return lead_over_english(text) < _SURE_MARGIN


def are_mostly_english(texts: Iterable[str]) -> bool:
    first = list(map(is_english, itertools.islice(filter(str.strip, texts), _ROWS_JUDGED)))
    return 2 * sum(first) >= len(first)


@functools.lru_cache(8)
def reads_only_english(tokenizer: Tokenizer) -> bool:
    """A vocabulary has whole words of its own languages, and a large one a few of others."""
    english, *others = map(len, tokenizer.pieces([_ENGLISH_WORDS, *_OTHER_WORDS]))
    return english == len(_ENGLISH_WORDS.split()) and 2 * others.count(1) < len(others)


def can_read(tokenizer: Tokenizer, learnt: Collection[str], text: str) -> bool:
    """Whether a model has the text's script in its vocabulary, or has been trained on it."""
    if script_of(text) in (LATIN, *learnt):
        return True
    return not reads_only_english(tokenizer) and tokenizer.knows_most_of(text[:_CHARACTERS_JUDGED])


def warn_unless_read(tokenizer: Tokenizer, texts: Iterable[str]) -> None:
    if reads_only_english(tokenizer) and not are_mostly_english(texts):
        log.warning(
            "Most of these texts seem not to be in English, where this model is less often right. "
            "Label a sample and `score` it. Other scripts than Latin need stance-multilingual."
        )
