"""arc, iac1, perspectrum, poldeb and scd."""

import functools
import json
from collections.abc import Callable
from typing import Any

from stance_jax.data.readers import common
from stance_jax.data.sources import Download, Sources
from stance_jax.data.spec import SOUND, DatasetSpec, Splits
from stance_jax.domain.records import NEGATIVE, OTHER, POSITIVE, SPLITS, Example

ARC = DatasetSpec(
    name="arc",
    domain="debates",
    labels=common.FAKE_NEWS_LABELS,
    target_kind="headline",
    context_kind="user post",
    read=functools.partial(
        common.read_fake_news_layout,
        dataset="arc",
        train=("arc_stances_train.csv", "arc_bodies.csv"),
        test=("arc_stances_test.csv", "arc_bodies.csv"),
    ),
    citation="Habernal, Wachsmuth, Gurevych and Stein (2018), The Argument Reasoning Comprehension "
    "Task; recast by Hanselowski et al. (2018), A Retrospective Analysis of the Fake News "
    "Challenge Stance-Detection Task.",
    terms="The repository is under Apache 2.0, with no separate terms for the posts.",
    homepage="https://github.com/UKPLab/coling2018_fake-news-challenge",
    downloads=common.from_github(
        "UKPLab/coling2018_fake-news-challenge/6446c4459b520b7f7713bc66117917e341d899dc"
        "/data/fnc-1/corpora/ARC",
        "arc_bodies.csv",
        "arc_stances_train.csv",
        "arc_stances_test.csv",
    )
    + common.id_lists("arc", ["train", "dev"]),
)

_IAC_LABELS = {"pro": POSITIVE, "anti": NEGATIVE, "other": OTHER}
_IAC_HELD_OUT = {
    "climate change": "dev",
    "communism vs capitalism": "dev",
    "existence of god": "test",
    "marijuana legalization": "test",
}


def _read_iac1(sources: Sources, votes_as: Callable[[str], Any]) -> Splits:
    """The published labels compare vote counts as strings, so that "9" beats "10"."""
    rows = sources.table("author_stance.csv", ["topic", "discussion_id", "author", *_IAC_LABELS])
    labels = [max(_IAC_LABELS, key=lambda label: votes_as(row[label])) for row in rows]
    folder = sources.path("discussions")
    posts = {
        discussion: json.loads(sources.text(folder / f"{discussion}.json"))[0]
        for discussion in {row["discussion_id"] for row in rows}
    }
    splits: Splits = {split: [] for split in SPLITS}
    for row, label in zip(rows, labels, strict=True):
        text = " ".join(p[3] for p in posts[row["discussion_id"]] if p[2] == row["author"])
        splits[_IAC_HELD_OUT.get(row["topic"], "train")].append(Example(text, row["topic"], label))
    return splits


IAC1 = DatasetSpec(
    name="iac1",
    domain="debates",
    labels=_IAC_LABELS,
    target_kind="topic",
    context_kind="thread",
    read=functools.partial(_read_iac1, votes_as=str),
    variants={SOUND: functools.partial(_read_iac1, votes_as=int)},
    citation="Walker, Anand, Fox Tree, Abbott and King (2012), A Corpus for Research on "
    "Deliberation and Debate.",
    terms=common.NO_LICENCE,
    homepage="http://nldslab.soe.ucsc.edu/iac/iac_v1.1.zip",
    downloads=(
        Download(
            "http://nldslab.soe.ucsc.edu/iac/iac_v1.1.zip",
            "iac_v1.1.zip",
            ("author_stance.csv", "discussions"),
        ),
    ),
)

_PERSPECTRUM_FILES = (
    "perspective_pool_v1.0.json",
    "dataset_split_v1.0.json",
    "perspectrum_with_answers_v1.0.json",
)


def _read_perspectrum(sources: Sources) -> Splits:
    pool_file, split_file, claims_file = _PERSPECTRUM_FILES
    pool = {entry["pId"]: entry["text"] for entry in json.loads(sources.text(pool_file))}
    split_of = json.loads(sources.text(split_file))
    splits: Splits = {split: [] for split in SPLITS}
    for claim in json.loads(sources.text(claims_file)):
        (split,) = common.pick(sources, split_of, [str(claim["cId"])], split_file)
        for cluster in claim["perspectives"]:
            label = sources.label(cluster["stance_label_3"], ["support", "undermine"])
            texts = common.pick(sources, pool, cluster["pids"], pool_file)
            splits[split] += [Example(text, claim["text"], label) for text in texts]
    return splits


PERSPECTRUM = DatasetSpec(
    name="perspectrum",
    domain="debates",
    labels={"support": POSITIVE, "undermine": NEGATIVE},
    target_kind="claim",
    context_kind="sentence",
    read=_read_perspectrum,
    citation="Chen, Khashabi, Yin, Callison-Burch and Roth (2019), Seeing Things from a "
    "Different Angle.",
    terms="CC BY-SA 4.0.",
    homepage="https://github.com/CogComp/perspectrum",
    downloads=common.from_github(
        "CogComp/perspectrum/b42c27b85f20f2a35c0a0895698fa242ccf160ab/data/dataset",
        *_PERSPECTRUM_FILES,
    ),
)

_POLDEB_FOLDERS = {
    "train": ("gayRights", "god", "guns", "healthcare"),
    "dev": ("abortion",),
    "test": ("creation",),
}
# The corpus is in Windows-1252, but for these.
_POLDEB_UTF8_POSTS = {
    "creation/post_1082",
    "creation/post_1085",
    "creation/post_1091",
    "creation/post_1155",
    "creation/post_1192",
    "creation/post_1198",
    "creation/post_1208",
    "creation/post_1216",
    "creation/post_1224",
    "god/post_934",
    "guns/post_1003",
    "guns/post_1023",
    "guns/post_1042",
}


def _poldeb_examples(sources: Sources, folder: str) -> list[Example]:
    examples = []
    for path in sorted(sources.path(folder).glob("post_*")):
        encoding = "utf-8" if f"{folder}/{path.name}" in _POLDEB_UTF8_POSTS else "cp1252"
        stance, _, topic, text = sources.text(path, encoding, "replace").split("\n", 3)
        label = sources.label(stance.partition("=")[2], {"stance1": "for", "stance2": "against"})
        target = topic.partition("=")[2].replace("-", " ").replace("_", " ").strip()
        examples.append(Example(text.strip(), target, label))
    return examples


def _read_poldeb(sources: Sources) -> Splits:
    return {
        split: [example for folder in folders for example in _poldeb_examples(sources, folder)]
        for split, folders in _POLDEB_FOLDERS.items()
    }


POLDEB = DatasetSpec(
    name="poldeb",
    domain="debates",
    labels={"for": POSITIVE, "against": NEGATIVE},
    target_kind="topic",
    context_kind="debate post",
    read=_read_poldeb,
    citation="Somasundaran and Wiebe (2010), Recognizing Stances in Ideological On-Line Debates.",
    terms=common.NO_LICENCE,
    homepage="http://mpqa.cs.pitt.edu/corpora/political_debates/",
    instructions="It is the archive of six folders of posts, from abortion to healthcare.",
)

_SCD_SPLITS = {"abortion": "train", "gayRights": "train", "marijuana": "dev", "obama": "test"}


def _read_scd(sources: Sources) -> Splits:
    splits: Splits = {split: [] for split in SPLITS}
    seen = set()
    for topic, split in _SCD_SPLITS.items():
        for path in sorted(sources.path(topic).glob("*.data")):
            text = sources.text(path)
            if text in seen:
                continue
            seen.add(text)
            lines = sources.text(path.with_suffix(".meta")).splitlines()
            stance = dict(line.split("=", 1) for line in lines if line)["Stance"]
            # One post has no stance; it backs a post that is for, and the benchmark says "for".
            label = sources.label(stance or "+1", {"+1": "for", "-1": "against"})
            splits[split].append(Example(text.strip(), "", label, topic))
    return splits


SCD = DatasetSpec(
    name="scd",
    domain="debates",
    labels={"for": POSITIVE, "against": NEGATIVE},
    target_kind="none",
    context_kind="debate post",
    read=_read_scd,
    citation="Hasan and Ng (2013), Stance Classification of Ideological Debates: Data, Models, "
    "Features, and Constraints.",
    terms="Its makers forbid sharing it without their permission.",
    homepage="https://www.hlt.utdallas.edu/~saidul/stance/stance.zip",
    downloads=(
        Download(
            "https://www.hlt.utdallas.edu/~saidul/stance/stance.zip",
            "stance.zip",
            tuple(_SCD_SPLITS),
        ),
    ),
)
