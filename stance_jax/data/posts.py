"""The labelled posts of a grounding task: from a prepared dataset, the sample or a user's table."""

import dataclasses
import functools
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from stance_jax.data.context import Context, moment_in, named_cells
from stance_jax.data.spec import DatasetSpec, Splits
from stance_jax.domain.records import SPLITS, Post, label_key
from stance_jax.runtime import files
from stance_jax.runtime.errors import StanceError

GROUNDING = "grounding"
TARGET, NON_TARGET, MATCH, NO_MATCH = "target", "non-target", "match", "no match"
SENTIMENTS = ("positive", "negative", "neutral")
LABELS = {
    "target_entity": (TARGET, NON_TARGET),
    "sentiment": (*SENTIMENTS, NON_TARGET),
    "vague_text": (MATCH, NO_MATCH),
}
SAMPLE_FOLDER = Path(__file__).parent / "sample" / GROUNDING
_SPLIT_NAMES = {"validation": "dev", "val": "dev"}


@dataclass(frozen=True)
class _Format:
    author: str  # The names of the columns for these two.
    target: str
    labels: tuple[str, ...]


_POSTS = _Format("author", "entity", (*SENTIMENTS, NON_TARGET, TARGET))
_VAGUE = _Format("party", "explanation", LABELS["vague_text"])


def _choice(path: Path, number: int, column: str, typed: str, known: tuple[str, ...]) -> str:
    plain = {name.replace("-", " "): name for name in known}
    key = label_key(typed.replace("-", " ").replace("_", " "))
    if (key := _SPLIT_NAMES.get(key, key)) not in plain:
        raise StanceError(
            f"{path}, row {number}, has the {column} {typed!r}. Write one of: {', '.join(known)}."
        )
    return plain[key]


def _read_table(layout: _Format, path: Path) -> Splits:
    splits: Splits = {split: [] for split in SPLITS}
    required = ["text", layout.author, "event", layout.target, "label", "split"]
    for number, cells in named_cells(path, required, ["time"]):
        split = _choice(path, number, "split", cells["split"], SPLITS)
        label = _choice(path, number, "label", cells["label"], layout.labels)
        time = moment_in(path, number, cells["time"]) if cells.get("time") else ""
        author, target = cells[layout.author], cells[layout.target]
        splits[split].append(Post(cells["text"], target, label, author, cells["event"], time))
    return splits


def spec_of_table(path: str, task: str = "sentiment") -> DatasetSpec:
    layout = _VAGUE if task == "vague_text" else _POSTS
    return DatasetSpec(
        name=path,
        domain=GROUNDING,
        labels=dict.fromkeys(layout.labels, ""),
        target_kind=layout.target,
        context_kind="post",
        read=functools.partial(_read_table, layout),
        citation="",
        terms="",
        homepage="",
        base=files.on_disk(path),
        record=Post,
    )


def _sample(name: str, file: str, task: str) -> DatasetSpec:
    spec = spec_of_table(str(SAMPLE_FOLDER / file), task)
    return dataclasses.replace(spec, name=name, caveat="it is model-written, small and easy")


SAMPLES = (
    _sample("sample_grounding", "labelled.csv", "sentiment"),
    _sample("sample_vague_text", "vague_text.csv", "vague_text"),
)


def for_task(posts: Iterable[Post], task: str) -> list[Post]:
    """A target with no sentiment counts for the first task alone."""
    if task == "target_entity":
        return [p._replace(label=NON_TARGET if p.label == NON_TARGET else TARGET) for p in posts]
    return [post for post in posts if post.label != TARGET]


def as_sentence(post: Post, context: Context) -> str:
    """The second segment for a cross-encoder. Trimming takes its end, so the long part is last."""
    author = context.author(post)
    party = f" ({author.party})" if author.party else ""
    return f"{author.name}{party} on {context.event(post).name}: {post.target}"
