"""Keeps a model from knowing who a post is about, so that its views of that person do not count."""

import functools
import re
from collections import Counter
from collections.abc import Callable, Sequence

from stance_jax.data.people import in_case_of
from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.log import log
from stance_jax.tables import Row, Table

_FIRST, _LAST = "Alex", "Doe"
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
    whole = f"{_FIRST} {_LAST}" if " " in typed else _FIRST + _LAST
    name = {"first": _FIRST, "last": _LAST, "whole": whole}[str(found.lastgroup)]
    return in_case_of(typed, name)


def _without(text: str, name: str) -> str:
    parts = enumerate(_TAG.split(text))
    return "".join(_mentions(name, i % 2 == 1).sub(_replacement, part) for i, part in parts)


def _is_in(name: str, target: str) -> bool:
    """All of it, since Bill Clinton is not Hillary."""
    found = _mentions(name, False).finditer(target)
    return any(one.lastgroup == "whole" or len(name.split()) == 1 for one in found)


def hidden(text: str, target: str, name: str) -> tuple[str, str]:
    """A text without the name keeps it in its target: nothing else says who is meant."""
    changed = _without(text, name)
    return (text, target) if changed == text else (changed, _without(target, name))


def _in_words(name: str) -> str:
    first, *rest = name.split()
    parts = f"{first!r} as {_FIRST!r} and {rest[-1]!r}" if rest else repr(first)
    return f"{parts} as {_LAST!r}"


def reader(read: Reader, table: Table, names: Sequence[str]) -> Reader:
    """Hides the person whom a row's target names, and says how often it can."""

    @functools.lru_cache(maxsize=4096)
    def person_of(target: str) -> str | None:
        return max((name for name in names if _is_in(name, target)), key=len, default=None)

    def hide(text: str, target: str) -> tuple[str, str]:
        return hidden(text, target, name) if (name := person_of(target)) else (text, target)

    pairs = map(read, table.rows())
    counts = Counter((person_of(pair[1]), hide(*pair) != pair) for pair in pairs)
    for name in names:
        if not (rows := counts[name, True] + counts[name, False]):
            raise StanceError(
                f"--hide_names has {name!r}, which is in no row's target. Give the person's name "
                "alone, spelt as in the target."
            )
        log.info(
            f"The model reads {_in_words(name)}. Rows about {name} that have the name: "
            f"{counts[name, True]} of {rows}."
        )
    return lambda row: hide(*read(row))
