"""What several datasets share: the benchmark's id lists and the Fake News Challenge layout."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from stance_jax.data.sources import Download, Sources
from stance_jax.data.spec import Splits
from stance_jax.domain.records import DISCUSS, NEGATIVE, OTHER, POSITIVE, SPLITS, Example

FAKE_NEWS_LABELS = {"agree": POSITIVE, "disagree": NEGATIVE, "discuss": DISCUSS, "unrelated": OTHER}
TWEET_LABELS = {"favor": POSITIVE, "against": NEGATIVE, "none": OTHER}
NO_LICENCE = "No licence is stated. Use it for research and cite its makers."


def from_github(folder: str, *names: str) -> tuple[Download, ...]:
    """Files of OWNER/REPOSITORY/COMMIT/PATH."""
    return tuple(Download(f"https://raw.githubusercontent.com/{folder}/{n}", n) for n in names)


def id_lists(dataset: str, splits: Sequence[str] = SPLITS) -> tuple[Download, ...]:
    """The splits of Schiller, Daxenberger and Gurevych (2021), which the paper follows."""
    return from_github(
        "UKPLab/mdl-stance-robustness/a8ef3f498e7f238d5224debe9bfce478e480201f/data_splits",
        *(f"{dataset}_{split}.csv" for split in splits),
    )


def pick(sources: Sources, items: Mapping[Any, Any], ids: Iterable[Any], holder: str) -> list:
    """The items with these ids, which the file `holder` should have provided."""
    try:
        return [items[i] for i in ids]
    except KeyError as absent:
        referrer = sources.last_read.name
        fault = f"has no record {absent}, which {referrer} refers to"
        raise sources.damaged(sources.path(holder), fault) from None


def split_by_id_lists(
    sources: Sources, dataset: str, examples: Mapping[str, Example], holder: str
) -> Splits:
    return {
        split: pick(sources, examples, sources.text(f"{dataset}_{split}.csv").split(), holder)
        for split in SPLITS
    }


def _fake_news_examples(sources: Sources, stances: str, bodies: str) -> list[Example]:
    texts = {
        r["Body ID"]: r["articleBody"] for r in sources.table(bodies, ["Body ID", "articleBody"])
    }
    rows = sources.table(stances, ["Headline", "Body ID", "Stance"])
    found = pick(sources, texts, (row["Body ID"] for row in rows), bodies)
    return [
        Example(text, row["Headline"], sources.label(row["Stance"], list(FAKE_NEWS_LABELS)))
        for text, row in zip(found, rows, strict=True)
    ]


def read_fake_news_layout(
    sources: Sources, dataset: str, train: tuple[str, str], test: tuple[str, str]
) -> Splits:
    """`train` and `test` each name a file of stances and a file of bodies."""
    pool = dict(enumerate(_fake_news_examples(sources, *train)))
    splits = {
        split: pick(sources, pool, json.loads(sources.text(f"{dataset}_{split}.csv")), train[0])
        for split in ("train", "dev")
    }
    return splits | {"test": _fake_news_examples(sources, *test)}
