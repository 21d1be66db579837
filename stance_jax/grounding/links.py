"""DCF's two pre-training tasks, drawn from the context's unlabelled posts."""

import dataclasses
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stance_jax.data.context import Context, mentions
from stance_jax.domain.records import SPLITS, Post
from stance_jax.runtime.errors import StanceError

TASKS = ("authorship", "entity")
UNLINKED, LINKED = LABELS = ("unlinked", "linked")
_BLANK = "___"
_SPLIT_BY_TENTH = ("dev", "test", *["train"] * 8)


class Link(NamedTuple):
    task: str
    post: Post  # Its label says whether the link is real.


def _split_of(text: str) -> str:
    return _SPLIT_BY_TENTH[zlib.crc32(text.encode()) % len(_SPLIT_BY_TENTH)]


def _authorship(posts: Sequence[Post]) -> Iterator[Link]:
    """The false post is the last one by somebody else on that event, so its date tells nothing."""
    last_two: dict[str, list[Post]] = {}
    for post in posts:
        others = [one for one in last_two.get(post.event, []) if one.author != post.author]
        if others and others[-1].text != post.text:
            yield Link(TASKS[0], post._replace(label=LINKED))
            yield Link(TASKS[0], post._replace(label=UNLINKED, text=others[-1].text))
        last_two[post.event] = [*others[-1:], post]


def _entities(posts: Sequence[Post], context: Context) -> Iterator[Link]:
    """The false entity is one that another post names, so that being common tells little."""
    named = []
    patterns = {key: mentions(entity) for key, entity in context.entities.items()}
    for post in posts:
        counts = {key: n for key, names in patterns.items() if (n := len(names.findall(post.text)))}
        if counts:
            named.append((post, max(counts, key=counts.__getitem__), counts))
    generator = np.random.default_rng(0)
    for post, entity, counts in named:
        drawn = (named[i][1] for i in generator.integers(len(named), size=20))
        if false := next((key for key in drawn if key not in counts), None):
            masked = post._replace(text=patterns[entity].sub(_BLANK, post.text))
            yield Link(TASKS[1], masked._replace(target=entity, label=LINKED))
            yield Link(TASKS[1], masked._replace(target=false, label=UNLINKED))


def draw(context: Context, most_posts: int) -> tuple[dict[str, list[Link]], Context]:
    """The links of each split, and the context less the held-out posts, to build graphs from.

    With `most_posts`, whole authors are taken, in a fixed order, until there are so many posts.
    """
    authors = sorted(context.posts, key=lambda author: zlib.crc32(author.encode()))
    if most_posts:
        totals = np.cumsum([len(context.posts[author]) for author in authors])
        authors = authors[: np.searchsorted(totals, most_posts) + 1]
    posts = [Post(p.text, "", "", a, p.event, p.time) for a in authors for p in context.posts[a]]
    posts.sort(key=lambda post: (post.time, post))
    links = {}
    for split in SPLITS:
        own = [post for post in posts if _split_of(post.text) == split]
        links[split] = [*_authorship(own), *_entities(own, context)]
        if not links[split]:
            raise StanceError(
                f"The context's {len(posts)} posts give no {split} links. Pre-training needs a "
                "posts table with several authors and some dozens of posts."
            )
    seen = {a: [p for p in context.posts[a] if _split_of(p.text) == "train"] for a in authors}
    return links, dataclasses.replace(context, posts=seen)
