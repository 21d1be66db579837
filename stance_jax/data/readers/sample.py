"""Three tiny datasets that ship with the package. A language model wrote and labelled them."""

import csv
import functools
from collections.abc import Mapping
from pathlib import Path

from stance_jax.data.readers import common
from stance_jax.data.sources import Sources
from stance_jax.data.spec import DatasetSpec, Splits
from stance_jax.domain.records import DISCUSS, NEGATIVE, POSITIVE, SPLITS, Example

FOLDER = Path(__file__).parent.parent / "sample"


def _read(sources: Sources, file: str) -> Splits:
    rows = sources.table(file, ["text", "target", "label", "split"])
    return {
        split: [Example(r["text"], r["target"], r["label"]) for r in rows if r["split"] == split]
        for split in SPLITS
    }


def two_draws() -> list[tuple[list[str], list[str]]]:
    """Two sets of texts with their targets, each spread over all three datasets."""
    rows: list[dict[str, str]] = []
    for name in "posts", "debates", "news":
        with (FOLDER / f"{name}.csv").open(encoding="utf-8", newline="") as stream:
            rows += csv.DictReader(stream)
    draws = rows[::7], rows[3::7]
    return [([row["text"] for row in draw], [row["target"] for row in draw]) for draw in draws]


def _sample(name: str, domain: str, labels: Mapping[str, str], *kinds: str) -> DatasetSpec:
    return DatasetSpec(
        name=f"sample_{name}",
        domain=domain,
        labels=labels,
        target_kind=kinds[0],
        context_kind=kinds[1],
        read=functools.partial(_read, file=f"{name}.csv"),
        citation="Written and labelled by a language model for stance_jax.",
        terms="Apache 2.0.",
        homepage="",
        caveat="it is model-written and far easier than real data",
    )


SAMPLES = (
    _sample("posts", "social_media", common.TWEET_LABELS, "topic", "tweet"),
    _sample("debates", "debates", {"pro": POSITIVE, "con": NEGATIVE}, "topic", "sentence"),
    _sample(
        "news",
        "news",
        {"agree": POSITIVE, "disagree": NEGATIVE, "discuss": DISCUSS},
        "headline",
        "sentence",
    ),
)
