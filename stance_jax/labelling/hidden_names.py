"""Keeps a model from knowing who a post is about, so that its views of that person do not count."""

import functools
from collections import Counter
from collections.abc import Iterable, Sequence

from stance_jax.data import people
from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.log import log

_FIRST, _LAST = "Alex", "Doe"


def hidden(text: str, target: str, name: str) -> tuple[str, str]:
    """A text without the name keeps it in its target: nothing else says who is meant."""
    changed, without = (people.replaced(part, name, f"{_FIRST} {_LAST}") for part in (text, target))
    return (text, target) if changed == text else (changed, without)


@functools.lru_cache(maxsize=4096)
def _person_of(target: str, names: Sequence[str]) -> str | None:
    return max((n for n in names if people.is_named_in_full(n, target)), key=len, default=None)


def hide(text: str, target: str, names: tuple[str, ...]) -> tuple[str, str]:
    """Hides the person whom the row's target names."""
    return hidden(text, target, name) if (name := _person_of(target, names)) else (text, target)


def _in_words(name: str) -> str:
    first, *rest = name.split()
    parts = f"{first!r} as {_FIRST!r} and {rest[-1]!r}" if rest else repr(first)
    return f"{parts} as {_LAST!r}"


def announce(rows: Iterable[tuple[str, str]], names: tuple[str, ...], is_whole: bool) -> None:
    """Says how often each name can be hidden."""
    counts = Counter((_person_of(row[1], names), hide(*row, names) != row) for row in rows)
    for name in names:
        about = counts[name, True] + counts[name, False]
        if about and is_whole:
            log.info(
                f"The model reads {_in_words(name)}. Rows about {name} that have the name: "
                f"{counts[name, True]} of {about}."
            )
        elif is_whole:
            raise StanceError(
                f"--hide_names has {name!r}, which is in no row's target. Give the person's name "
                "alone, spelt as in the target."
            )
        elif not about:
            log.warning(f"--hide_names has {name!r}, which is in no target of some parts.")
