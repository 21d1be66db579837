"""Keeps a model from knowing who a post is about, so that its views of that person do not count."""

import functools
import re
from collections import Counter
from collections.abc import Callable, Sequence

from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.log import log
from stance_jax.runtime.records import label_key
from stance_jax.tables import Row, Table

_FIRST, _LAST = "Alex", "Doe"
PLACEHOLDER_NAME = f"{_FIRST} {_LAST}"
_TAG = re.compile(r"([#@]\w+)")
_LETTER = r"[^\W\d_]"
_SHORTEST_IN_A_TAG = 4  # Ted is also in #wanted.

Reader = Callable[[Row], tuple[str, str]]


@functools.cache
def _mentions(name: str, in_tag: bool) -> re.Pattern[str]:
    """The whole name, its last word or its first, as groups of those names."""
    words = name.split()

    def pattern(*parts: str) -> str:
        joined = r"[\s_]*".join(map(re.escape, parts))
        is_distinct = in_tag and sum(map(len, parts)) >= _SHORTEST_IN_A_TAG
        return joined if is_distinct else f"(?<!{_LETTER}){joined}(?!{_LETTER})"

    last, whole, first = pattern(words[-1]), pattern(*words), pattern(words[0])
    return re.compile(f"(?P<last>{last})|(?P<whole>{whole})|(?P<first>{first})", re.IGNORECASE)


def _replacement(found: re.Match[str]) -> str:
    typed = found[0]
    whole = PLACEHOLDER_NAME if " " in typed else _FIRST + _LAST
    name = {"first": _FIRST, "last": _LAST, "whole": whole}[str(found.lastgroup)]
    return name.lower() if typed.islower() else name.upper() if typed.isupper() else name


def hidden(text: str, name: str) -> tuple[str, str]:
    """The text and its target. A text without the name keeps it: nothing else says who is meant."""
    parts = enumerate(_TAG.split(text))
    changed = "".join(_mentions(name, i % 2 == 1).sub(_replacement, part) for i, part in parts)
    return (text, name) if changed == text else (changed, PLACEHOLDER_NAME)


def reader(read: Reader, table: Table, names: Sequence[str]) -> Reader:
    """Hides the target of each row that is about one of these people, and says how often it can."""
    listed = {label_key(name): name for name in names}

    def read_hidden(row: Row) -> tuple[str, str]:
        text, target = read(row)
        return hidden(text, target) if label_key(target) in listed else (text, target)

    counts = Counter(
        (key, read_hidden(row)[1] == PLACEHOLDER_NAME)
        for row in table.rows()
        if (key := label_key(read(row)[1])) in listed
    )
    for key, name in listed.items():
        if not (rows := counts[key, True] + counts[key, False]):
            raise StanceError(
                f"--hide_names has {name!r}, which is no row's target. Spell it as the target is."
            )
        log.info(
            f"{name} is hidden in the rows that have that name: {counts[key, True]} of {rows}."
        )
    return read_hidden
