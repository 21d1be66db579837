"""emergent, fnc1 and snopes."""

import csv
import functools
import io
import re

from stance_jax.data.readers import common
from stance_jax.data.sources import Sources
from stance_jax.data.spec import DatasetSpec, Splits
from stance_jax.domain.records import DISCUSS, NEGATIVE, POSITIVE, Example

_EMERGENT_LABELS = {"for": POSITIVE, "against": NEGATIVE, "observing": DISCUSS}
_EMERGENT_DEV_CLAIMS = 38  # The paper gives no rule; this one gives its split sizes.


def _read_emergent(sources: Sources) -> Splits:
    columns = ["articleHeadline", "claimHeadline", "articleHeadlineStance"]
    pool, test = (
        [
            Example(text, claim, sources.label(stance, list(_EMERGENT_LABELS)))
            for row in sources.table(f"url-versions-2015-06-14-clean-{part}.csv", columns)
            for text, claim, stance in [row.values()]
        ]
        for part in ("train", "test")
    )
    dev_claims = set(sorted({example.target for example in pool})[-_EMERGENT_DEV_CLAIMS:])
    return {
        "train": [example for example in pool if example.target not in dev_claims],
        "dev": [example for example in pool if example.target in dev_claims],
        "test": test,
    }


EMERGENT = DatasetSpec(
    name="emergent",
    domain="news",
    labels=_EMERGENT_LABELS,
    target_kind="headline",
    context_kind="article",
    read=_read_emergent,
    citation="Ferreira and Vlachos (2016), Emergent: a novel data-set for stance classification.",
    terms=common.NO_LICENCE,
    homepage="https://www.dropbox.com/sh/9t7fd7xfahb0e1v/AABHcvt9dSH6RNFpnSoYqlZra/emergent",
    instructions="Take url-versions-2015-06-14-clean-train.csv and its -test.csv.",
)

_FNC_TRAIN = ("train_stances.csv", "train_bodies.csv")
_FNC_TEST = ("competition_test_stances.csv", "competition_test_bodies.csv")

FNC1 = DatasetSpec(
    name="fnc1",
    domain="news",
    labels=common.FAKE_NEWS_LABELS,
    target_kind="headline",
    context_kind="article",
    read=functools.partial(
        common.read_fake_news_layout, dataset="fnc1", train=_FNC_TRAIN, test=_FNC_TEST
    ),
    citation="Pomerleau and Rao (2017), Fake News Challenge stage 1: Stance Detection.",
    terms=common.NO_LICENCE,
    homepage="https://github.com/FakeNewsChallenge/fnc-1",
    downloads=common.from_github(
        "FakeNewsChallenge/fnc-1/29d473af2d15278f0464d5e41e4cbe7eb58231f2", *_FNC_TRAIN, *_FNC_TEST
    )
    + common.id_lists("fnc1", ["train", "dev"]),
)

_SNOPES_FILE = "snopes_corpus_2.csv"
_SNOPES_SENTENCE = re.compile(r"\d+_\{(.*?)\}\s*(?=\d+_\{|$)", re.DOTALL)


def _read_snopes(sources: Sources) -> Splits:
    """Written from a description of the corpus, and never run on the corpus itself."""
    records = csv.reader(io.StringIO(sources.text(_SNOPES_FILE), ""), strict=True)
    next(records, None)
    examples = {}
    for record in filter(any, records):
        record_id, claim, snippet, stance, evidence = (record[i] for i in (0, 6, 9, 11, 12))
        if stance == "nostance" or "no_evidence" in evidence:
            continue
        sentences = _SNOPES_SENTENCE.findall(snippet)
        for position in filter(str.isdecimal, evidence.split("_")[1:]):
            label = sources.label(stance, ["agree", "refute"])
            text = sentences[int(position)].lower()
            examples[f"{record_id},{position}"] = Example(text, claim.lower(), label)
    return common.split_by_id_lists(sources, "snopes", examples, _SNOPES_FILE)


SNOPES = DatasetSpec(
    name="snopes",
    domain="news",
    labels={"agree": POSITIVE, "refute": NEGATIVE},
    target_kind="claim",
    context_kind="article",
    read=_read_snopes,
    citation="Hanselowski, Stab, Schulz, Li and Gurevych (2019), A Richly Annotated Corpus for "
    "Different Tasks in Automated Fact-Checking.",
    terms="Handed out on request, under terms that come with it.",
    homepage="https://tudatalib.ulb.tu-darmstadt.de/handle/tudatalib/2081",
    instructions="Access must be requested there.",
    downloads=common.id_lists("snopes"),
    caveat="its reader is unverified: it has only been run on a made-up file",
)
