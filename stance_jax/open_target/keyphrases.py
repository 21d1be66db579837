"""The phrases of a text that could be its target."""

import ast
import html
import re

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from stance_jax.data.hashtags import split_hashtags

_CHARACTERS_READ = 2000
_NOISE = re.compile(r"https?://\S*|www\.\S+|@\w+|#SemST\b|\bRT\b", re.I)
_BREAK = re.compile(r"[^\w\s'\u2019-]|\n|\s-+\s")
_CONTRACTION = re.compile(r"['\u2019](t|re|ve|ll|d|m)$")
# scikit-learn's list lacks the first few, and holds some words that name real targets.
_STOP_WORDS = (ENGLISH_STOP_WORDS | {"just", "like", "did", "does", "really", "im", "dont"}) - {
    "bill",
    "fire",
    "interest",
    "system",
}


def _is_content(word: str) -> bool:
    plain = re.sub(r"['\u2019]s$", "", word.lower())
    has_letters = sum(map(str.isalpha, plain)) > 1
    return has_letters and plain not in _STOP_WORDS and not _CONTRACTION.search(plain)


def candidates(text: str, max_words: int) -> list[str]:
    """Each hashtag, and each run of up to `max_words` words with no stop word in it."""
    text = _NOISE.sub(",", html.unescape(text[:_CHARACTERS_READ]))
    tags = [split_hashtags(tag).split() for tag in re.findall(r"#\w+", text)]
    found = [tag for tag in tags if len(tag) <= max_words and any(map(str.isalpha, "".join(tag)))]
    for stretch in _BREAK.split(re.sub(r"#\w+", ",", text)):
        run: list[str] = []
        for word in (word.strip("'\u2019-_") for word in stretch.split()):
            run = [*run, word][-max_words:] if _is_content(word) else []
            found += [run[start:] for start in range(len(run))]
    return list({" ".join(words).lower(): " ".join(words) for words in found}.values())


def listed(cell: str) -> list[str]:
    """The phrases in a cell: a list as Python or JSON writes it, or with semicolons between."""
    try:
        phrases = ast.literal_eval(cell.strip()) if cell.lstrip().startswith("[") else None
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        phrases = None
    if not isinstance(phrases, list):
        phrases = cell.split(";")
    return [phrase for phrase in (str(one).strip() for one in phrases) if phrase]
