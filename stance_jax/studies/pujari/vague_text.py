"""The multiple-choice questions of the vague-text task, and the test subsets of Table 5."""

from collections.abc import Sequence

from stance_jax.data.context import key_of
from stance_jax.data.posts import MATCH
from stance_jax.domain.records import Post, text_key

UNSEEN = ("unseen party", "unseen event")
_FLIPS = ("flipped party", "flipped event", "flipped text")


def _situation(post: Post) -> tuple[str, str, str]:
    return key_of(post.author), key_of(post.event), key_of(post.text)


def questions(test: Sequence[Post]) -> list[list[int]]:
    """The rows of each party, event and text that has several explanations, one of them right."""
    rows: dict[tuple[str, str, str], list[int]] = {}
    for i, post in enumerate(test):
        rows.setdefault(_situation(post), []).append(i)
    # In an order that the table's, where the right one may always be first, does not show in.
    return [
        sorted(own, key=lambda i: text_key(test[i].text + test[i].target))
        for own in rows.values()
        if len(own) > 1 and sum(test[i].label == MATCH for i in own) == 1
    ]


def subsets(train: Sequence[Post], test: Sequence[Post]) -> dict[str, list[int]]:
    """A flipped row is a false one whose explanation is true in training, but for one element."""
    seen = {_situation(post)[:2] for post in train}
    events = {event for _, event in seen}
    true_for: dict[str, set[tuple[str, str, str]]] = {}
    for post in train:
        if post.label == MATCH:
            true_for.setdefault(key_of(post.target), set()).add(_situation(post))
    found: dict[str, list[int]] = {name: [] for name in (*UNSEEN, *_FLIPS)}
    for i, post in enumerate(test):
        own = _situation(post)
        if own[:2] not in seen:
            found[UNSEEN[own[1] not in events]].append(i)
        others = true_for.get(key_of(post.target), set()) if post.label != MATCH else set()
        differing = {tuple(a != b for a, b in zip(own, other, strict=True)) for other in others}
        for flags in differing:
            if sum(flags) == 1:
                found[_FLIPS[flags.index(True)]].append(i)
    return found
