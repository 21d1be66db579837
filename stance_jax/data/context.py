"""What is known around a post: four ordinary tables in one folder."""

import bisect
import dataclasses
import datetime
import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from stance_jax import tables
from stance_jax.domain.records import Post, stored_key, well_formed
from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.log import log
from stance_jax.tables import NO_FLAGS, Table

GAPS = ("an unknown author", "an unknown event", "an unknown entity", "no time")


class Author(NamedTuple):
    name: str = ""
    party: str = ""
    bio: str = ""
    page: str = ""
    par_name: str = ""  # Their node in PAR's graph, where that is not their name.


class Event(NamedTuple):
    name: str = ""
    page: str = ""
    issue: str = ""  # A description of the wider issue.


class Entity(NamedTuple):
    name: str = ""
    page: str = ""
    aliases: str = ""  # With semicolons between.


class Earlier(NamedTuple):
    time: str
    text: str
    event: str = ""


_KINDS: dict[str, tuple[str, Any]] = {
    "authors": ("author", Author),
    "events": ("event", Event),
    "entities": ("entity", Entity),
}


def key_of(name: str) -> str:
    return stored_key(well_formed(name)).removeprefix("@")


def moment(typed: str, latest: bool = False) -> str:
    """A time in UTC, as text that sorts. A bare day is its first second or, if asked, its last.

    Raises ValueError for any form but ISO 8601, since 03/04 is two different days.
    """
    when = datetime.datetime.fromisoformat(typed.strip())
    if latest and not when.tzinfo and when.time() == datetime.time():
        when += datetime.timedelta(days=1, seconds=-1)
    when = when.astimezone(datetime.UTC) if when.tzinfo else when
    return when.replace(tzinfo=None).isoformat(timespec="seconds") + "Z"


def moment_in(path: Path, number: int, typed: str, latest: bool = False) -> str:
    try:
        return moment(typed, latest)
    except (ValueError, OverflowError):
        raise StanceError(
            f"{path}, row {number}, has the time {typed!r}. Write it like 2020-06-01 or "
            "2020-06-01 14:30."
        ) from None


def named_cells(
    path: Path, required: Sequence[str], optional: Sequence[str]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's number, and its cells in those of the columns that the table has."""
    table = Table(path, required, NO_FLAGS)
    columns = {n: table.text_reader(n) for n in (*required, *optional) if table.has(n)}
    for row in table.rows():
        yield row.number, {name: well_formed(read(row)).strip() for name, read in columns.items()}


def _table_named(folder: Path, name: str) -> Path | None:
    found = tables.among(path for path in folder.iterdir() if tables.stem(path).lower() == name)
    if len(found) > 1:
        raise StanceError(f"Both {found[0]} and {found[1]} could be meant. Remove one.")
    return found[0] if found else None


def _described(path: Path, column: str, record: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for number, cells in named_cells(path, [column], record._fields):
        if not (name := cells.pop(column)):
            raise StanceError(f"{path}, row {number}, names no {column}. Fill it in or remove it.")
        described = record(**cells | {"name": cells.get("name") or name})
        if found.setdefault(key_of(name), described) != described:
            raise StanceError(f"{path}, row {number}, describes {name!r} a second time. Keep one.")
    return found


def _earlier_posts(path: Path) -> dict[str, list[Earlier]]:
    posts: dict[str, set[Earlier]] = {}
    unusable = 0
    for number, cells in named_cells(path, ["author", "text", "time"], ["event"]):
        if not (cells["author"] and cells["text"] and cells["time"]):
            unusable += 1
            continue
        time = moment_in(path, number, cells["time"], latest=True)
        post = Earlier(time, cells["text"], key_of(cells.get("event", "")))
        posts.setdefault(key_of(cells["author"]), set()).add(post)
    if unusable:
        log.warning(f"Rows of {path} left out for lacking author, text or time: {unusable}.")
    return {author: sorted(own) for author, own in sorted(posts.items())}


@dataclass(frozen=True)
class Context:
    """Everything is under its `key_of`. What is not known stands for itself, by its name."""

    authors: Mapping[str, Author] = field(default_factory=dict)
    events: Mapping[str, Event] = field(default_factory=dict)
    entities: Mapping[str, Entity] = field(default_factory=dict)
    posts: Mapping[str, Sequence[Earlier]] = field(default_factory=dict)  # Oldest first.

    @classmethod
    def read(cls, folder: Path) -> "Context":
        if not folder.is_dir():
            raise StanceError(f"There is no context folder {folder}.")
        found = {
            name: _described(path, *kind)
            for name, kind in _KINDS.items()
            if (path := _table_named(folder, name))
        }
        if path := _table_named(folder, "posts"):
            found["posts"] = _earlier_posts(path)
        if not found:
            raise StanceError(
                f"{folder} holds no table named authors, events, entities or posts, such as "
                "authors.csv."
            )
        return cls(**found)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Context":
        described = {
            name: {key: record(*cells) for key, cells in stored[name].items()}
            for name, (_, record) in _KINDS.items()
        }
        posts = {key: [Earlier(*cells) for cells in own] for key, own in stored["posts"].items()}
        return cls(**described, posts=posts)

    def to_dict(self) -> dict[str, Any]:
        return {part.name: dict(getattr(self, part.name)) for part in dataclasses.fields(self)}

    def updated(self, newer: "Context") -> "Context":
        posts = {key: sorted({*own, *self.posts.get(key, ())}) for key, own in newer.posts.items()}
        added = newer.to_dict() | {"posts": posts}
        return Context(**{name: own | added[name] for name, own in self.to_dict().items()})

    def author(self, post: Post) -> Author:
        return self.authors.get(key_of(post.author)) or Author(post.author)

    def event(self, post: Post) -> Event:
        return self.events.get(key_of(post.event)) or Event(post.event)

    def entity(self, post: Post) -> Entity:
        return self.entities.get(key_of(post.target)) or Entity(post.target)

    def members(self, party: str) -> list[Author]:
        return self._by_party.get(key_of(party), [])

    @functools.cached_property
    def _by_party(self) -> dict[str, list[Author]]:
        found: dict[str, list[Author]] = {}
        for author in self.authors.values():
            if author.party:
                found.setdefault(key_of(author.party), []).append(author)
        return found

    def before(self, post: Post, count: int) -> Sequence[Earlier]:
        """The author's latest posts from strictly before this one. With no time there are none."""
        own = self.posts.get(key_of(post.author), ())
        end = bisect.bisect_left(own, post.time, key=lambda earlier: earlier.time)
        return own[max(end - count, 0) : end]

    def gaps(self, post: Post, has_entity: bool, reads_posts: bool) -> tuple[bool, ...]:
        """Which of `GAPS` the post has."""
        return (
            key_of(post.author) not in self.authors,
            key_of(post.event) not in self.events,
            has_entity and key_of(post.target) not in self.entities,
            reads_posts and not post.time and key_of(post.author) in self.posts,
        )


@functools.lru_cache(4096)
def mentions(entity: Entity) -> re.Pattern[str]:
    """Finds the entity's name, less a closing bracket such as "(band)", or one of its aliases."""
    names = {re.sub(r"\s*\(.*\)$", "", entity.name), *map(str.strip, entity.aliases.split(";"))}
    either = "|".join(map(re.escape, sorted(names - {""}, key=lambda name: (-len(name), name))))
    return re.compile(rf"(?<!\w)(?:{either or '(?!)'})(?!\w)", re.I)


def report_gaps(counts: Sequence[float]) -> None:
    for gap, count in zip(GAPS, counts, strict=True):
        if count:
            effect = "read without earlier posts" if gap == GAPS[-1] else "read by its name alone"
            log.warning(f"Rows with {gap}, {effect}: {int(count)}.")
