"""Finds a person's name in a post, and puts another person's in its place."""

import functools
import re

from stance_jax.domain.records import Example

# The people who are targets in the datasets that we read.
WELL_KNOWN = ("Donald Trump", "Joe Biden", "Bernie Sanders", "Hillary Clinton", "Ted Cruz")
_TAG = re.compile(r"([#@]\w+)")
_LETTER = r"[^\W\d_]"
_SHORTEST_IN_A_TAG = 4  # Ted is also in #wanted.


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


def _in_case_of(typed: str, name: str) -> str:
    is_shouted = typed.isupper() and sum(map(str.isalpha, typed)) > 1  # An initial is not.
    return name.lower() if typed.islower() else name.upper() if is_shouted else name


def replaced(text: str, name: str, other: str) -> str:
    """With `other`, a first and a last name, for each mention, also in hashtags and handles."""
    first, last = other.split()

    def replacement(found: re.Match[str]) -> str:
        typed = found[0].split()
        if found.lastgroup == "whole" and len(typed) > 1:
            return f"{_in_case_of(typed[0], first)} {_in_case_of(typed[-1], last)}"
        parts = {"first": first, "last": last, "whole": first + last}
        return _in_case_of(found[0], parts[str(found.lastgroup)])

    parts = enumerate(_TAG.split(text))
    return "".join(_mentions(name, i % 2 == 1).sub(replacement, part) for i, part in parts)


def is_named(name: str, text: str) -> bool:
    return any(_mentions(name, i % 2 == 1).search(part) for i, part in enumerate(_TAG.split(text)))


def is_named_in_full(name: str, text: str) -> bool:
    """Bill Clinton is not Hillary."""
    found = _mentions(name, False).finditer(text)
    return any(one.lastgroup == "whole" or len(name.split()) == 1 for one in found)


def can_rename(example: Example, other: str) -> bool:
    is_about_one = example.target in WELL_KNOWN and is_named(example.target, example.text)
    return is_about_one and not is_named(other, example.text)


def renamed(example: Example, other: str) -> Example:
    """The same post about `other`, in the text and the target."""
    return example._replace(text=replaced(example.text, example.target, other), target=other)
