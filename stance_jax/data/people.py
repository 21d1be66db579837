"""Finds a person's name in a post, and puts another person's in its place."""

import re

from stance_jax.runtime.records import Example

# The people who are targets in the datasets that we read.
WELL_KNOWN = ("Donald Trump", "Joe Biden", "Bernie Sanders", "Hillary Clinton", "Ted Cruz")


def _mentions(name: str) -> re.Pattern[str]:
    """Any of its words, also inside a hashtag or a handle. Not Ted in `wanted`, though."""
    *_, last = parts = list(map(re.escape, name.split()))
    words = (word if len(word) > 3 else rf"\b{word}\b|{word}(?={last})" for word in parts)
    return re.compile("|".join(words), re.IGNORECASE | re.ASCII)


def in_case_of(typed: str, name: str) -> str:
    return name.lower() if typed.islower() else name.upper() if typed.isupper() else name


def is_named(name: str, text: str) -> bool:
    return bool(_mentions(name).search(text))


def can_rename(example: Example, other: str) -> bool:
    is_about_one = example.target in WELL_KNOWN and is_named(example.target, example.text)
    return is_about_one and not is_named(other, example.text)


def renamed(example: Example, other: str) -> Example:
    """The same post about `other`, in the text and the target. Each is a first and a last name."""
    names = dict(zip(example.target.lower().split(), other.split(), strict=True))

    def replacement(found: re.Match[str]) -> str:
        return in_case_of(found[0], names[found[0].lower()])

    text = _mentions(example.target).sub(replacement, example.text)
    return example._replace(text=text, target=other)
