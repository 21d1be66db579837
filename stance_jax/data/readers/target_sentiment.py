"""Pujari et al.'s tweet targets and sentiments, and the context tables that can be had for them."""

import datetime
import functools
import json
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from stance_jax import tables
from stance_jax.data.context import Author, Entity, Event, moment
from stance_jax.data.posts import GROUNDING, NON_TARGET, SENTIMENTS, TARGET
from stance_jax.data.readers import common, par
from stance_jax.data.sources import Sources
from stance_jax.data.spec import DatasetSpec, Splits
from stance_jax.domain.records import SPLITS, Post

_SPLIT_FILE = "target_task_split_v7.json"
_STATUS = re.compile(r"/([^/]+)/status(?:es)?/(\d+)")
_TWITTER_EPOCH_MILLISECONDS = 1288834974657
# By the year of a tweet: the event's key, its name, and the file that describes the wider issue.
_EVENTS = {
    "2018": ("kavanaugh", "Brett Kavanaugh's Supreme Court nomination", "me_too"),
    "2020": ("floyd", "The George Floyd protests", "civil_rights"),
    "2021": ("capitol", "The 2021 United States Capitol attack", "principles_and_values"),
}
_PARTIES = {"D": "Democrat", "R": "Republican", "I": "Independent"}
# What tweets call the commonest entities, and their nodes in PAR's graph.
_ALIASES = {
    "Republican Party (United States)": ("Republicans;GOP", "republican"),
    "Democratic Party (United States)": ("Democrats", "democrat"),
    "United States Senate": ("Senate", "senate"),
    "United States House of Representatives": ("the House", "house"),
    "United States Congress": ("Congress", ""),
    "Supreme Court of the United States": ("Supreme Court;SCOTUS", ""),
    "Federal Bureau of Investigation": ("FBI", ""),
    "Law enforcement in the United States": ("law enforcement", ""),
    "Brett Kavanaugh": ("Kavanaugh", ""),
    "Christine Blasey Ford": ("Dr. Ford", ""),
    "George Floyd": ("GeorgeFloyd", ""),
    "Donald Trump": ("Trump", ""),
    "Joe Biden": ("Biden", ""),
}


def _json_lines(sources: Sources, name: str) -> list[dict[str, Any]]:
    lines = sources.text(name).split("\n") if sources.has(name) else []
    return [json.loads(line) for line in lines if line.strip()]


def _day_files(sources: Sources) -> Iterator[dict[str, Any]]:
    """The tweets in Congress Tweets' files, less retweets."""
    for name in sources.matching("20[0-9][0-9]-[0-9][0-9]-[0-9][0-9].json"):
        yield from (t for t in json.loads(sources.text(name)) if not t["text"].startswith("RT @"))


def _time_of(status: str) -> str:
    seconds = ((int(status) >> 22) + _TWITTER_EPOCH_MILLISECONDS) // 1000
    return moment(datetime.datetime.fromtimestamp(seconds, datetime.UTC).isoformat())


def _labelled(sources: Sources) -> Splits:
    listed = json.loads(sources.text(_SPLIT_FILE))
    splits: Splits = {split: [] for split in SPLITS}
    for split in SPLITS:
        for url, rows in listed[split].items():
            author, status = _STATUS.findall(url)[0]
            time = _time_of(status)
            for row in rows:
                label = row.get("sentiment") or (TARGET if row["label"] else NON_TARGET)
                label = sources.label(label, (*SENTIMENTS, NON_TARGET, TARGET))
                event = _EVENTS[time[:4]][0]
                splits[split].append(Post("", row["choice"], label, author, event, time, status))
    return splits


def _read(sources: Sources) -> Splits:
    splits = _labelled(sources)
    wanted = {post.id for posts in splits.values() for post in posts}
    texts = {t["id"]: t["text"] or "" for t in _json_lines(sources, "labelled_tweets.jsonl")}
    texts |= {str(t["id"]): t["text"] for t in _day_files(sources) if str(t["id"]) in wanted}
    return {s: [p._replace(text=texts.get(p.id, "")) for p in posts] for s, posts in splits.items()}


def _resplit(split_of: Callable[[Post, int], str], sources: Sources) -> Splits:
    """`split_of` is also given a number from 0 to 19 that is the same for all rows of a tweet."""
    splits: Splits = {split: [] for split in SPLITS}
    for post in (post for posts in _read(sources).values() for post in posts):
        splits[split_of(post, zlib.crc32(post.id.encode()) % 20)].append(post)
    return splits


def _by_tweet(post: Post, lot: int) -> str:
    return "dev" if lot < 2 else "test" if lot < 6 else "train"


def _by_event(post: Post, lot: int) -> str:
    return "test" if post.event == "capitol" else "dev" if lot < 2 else "train"


def _authors(sources: Sources, pages: dict[str, str]) -> dict[str, Author]:
    found: dict[str, tuple[dict[str, Any], str]] = {}
    accounts = "historical-users-filtered.json"
    for user in json.loads(sources.text(accounts)) if sources.has(accounts) else []:
        for account in user["accounts"]:
            former = account.get("prev_names", [])
            former = [
                name if isinstance(name, str) else next(iter(name.values())) for name in former
            ]
            found |= {name.lower(): (user, "") for name in [*former, account["screen_name"]]}
    for user in _json_lines(sources, "authors.jsonl"):
        found[user["screen_name"].lower()] = user, user["bio_2017"] or user["bio_2023"] or ""
    authors = {name: Author(name, page=pages.get(name.lower(), "")) for name in _PARTIES.values()}
    for handle, (user, bio) in found.items():
        node = user.get("par_name") or user["name"].lower()
        party = _PARTIES.get(user.get("party", ""), "")
        authors[handle] = Author(user["name"], party, bio, pages.get(node, ""), node)
    return authors


def _earlier_posts(sources: Sources, labelled: list[Post]) -> Iterator[list[str]]:
    for tweet in _json_lines(sources, "earlier_tweets.jsonl"):
        yield [tweet["author"], tweet["text"], tweet["time"], ""]
    for tweet in _json_lines(sources, "event_tweets.jsonl"):
        yield [tweet["screen_name"], tweet["text"], tweet["time"], tweet["event"]]
    authors, ids = {post.author.lower() for post in labelled}, {post.id for post in labelled}
    for tweet in _day_files(sources):
        if tweet["screen_name"].lower() in authors and str(tweet["id"]) not in ids:
            yield [tweet["screen_name"], tweet["text"], _time_of(tweet["id"]), ""]


def _write_context(sources: Sources, folder: Path) -> None:
    labelled = [post for posts in _labelled(sources).values() for post in posts]
    pages = par.summaries(sources)
    events = {}
    for key, name, issue in _EVENTS.values():
        file = f"{issue}_background.txt"
        events[key] = Event(name, issue=sources.text(file) if sources.has(file) else "")
    entities: dict[str, Entity] = {}
    for name in sorted({post.target for post in labelled}):
        aliases, node = _ALIASES.get(name, ("", ""))
        entities.setdefault(
            name.lower(), Entity(name, pages.get(node or name.lower(), ""), aliases)
        )
    described: dict[tuple[str, str], dict[str, Any]] = {
        ("authors", "author"): _authors(sources, pages),
        ("events", "event"): events,
        ("entities", "entity"): entities,
    }
    for (file, column), rows in described.items():
        header = [column, *next(iter(rows.values()))._fields]
        tables.write_rows(folder / f"{file}.jsonl", header, ([k, *row] for k, row in rows.items()))
    if posts := list(_earlier_posts(sources, labelled)):
        tables.write_rows(folder / "posts.jsonl", ["author", "text", "time", "event"], posts)


TARGET_SENTIMENT = DatasetSpec(
    name="target_sentiment",
    domain=GROUNDING,
    labels=dict.fromkeys((*SENTIMENTS, NON_TARGET, TARGET), ""),
    target_kind="entity",
    context_kind="tweet",
    read=_read,
    citation="Pujari, Wu and Goldwasser (2024).",
    terms=common.NO_LICENCE,
    homepage="https://github.com/pujari-rajkumar/language-in-context",
    instructions="It is in the archive that the authors link to.",
    variants={
        "by_tweet": functools.partial(_resplit, _by_tweet),
        "by_event": functools.partial(_resplit, _by_event),
    },
    folders=(
        "target_sentiment",
        "grounding_target_sentiment",
        "grounding_context",
        "congresstweets",
        "congress_accounts",
        "par",
    ),
    record=Post,
    extras=_write_context,
)
