"""The open-target test set with the answers stored for it, and the BTSD judge's training data."""

from pathlib import Path
from typing import NamedTuple

from stance_jax.data.readers import common
from stance_jax.data.sources import Sources
from stance_jax.data.spec import DatasetSpec, Splits
from stance_jax.domain.records import Example

EXPLICIT, NON_EXPLICIT = "explicit", "non-explicit"
_FILES = {EXPLICIT: "tse_explicit.csv", NON_EXPLICIT: "tse_implicit.csv"}
_LABELS = list(common.TWEET_LABELS)


class OpenTargetRow(NamedTuple):
    text: str
    target: str
    label: str
    mention: str  # The half in which its authors published it.
    tse_phrases: str
    tse_best: str
    tse_mapped: str
    gpt4o_joint_reply: str
    gpt4o_joint_target: str
    gpt4o_joint_stance: str
    gpt4o_target: str
    gpt4o_stance: str
    gpt35_joint_reply: str
    gpt35_target: str
    gpt35_stance: str
    target_less_a_third: str
    target_less_two_thirds: str


_COLUMNS = {
    "text": "tweet",
    "target": "GT Target",
    "label": "GT Stance",
    "tse_phrases": "Generated Targets",
    "tse_best": "Best Gen Target",
    "tse_mapped": "Mapped Target",
    "gpt4o_joint_reply": "gpt4_tg_n_sd",
    "gpt4o_joint_target": "gpt4_target_tg_n_sd",
    "gpt4o_joint_stance": "gpt4_stance_tg_n_sd",
    "gpt4o_target": "gpt4_target_tg_plus_sd",
    "gpt4o_stance": "gpt4_stance_tg_plus_sd",
    "gpt35_joint_reply": "gpt3.5_cot_tg_n_sd",
    "gpt35_target": "gpt3.5_cot_target_tg_plus_sd",
    "gpt35_stance": "gpt3.5_cot_stance_tg_plus_sd",
    "target_less_a_third": "altered_gt_target_one_third_removed",
    "target_less_two_thirds": "altered_gt_target_two_third_removed",
}


def _read_otsd(sources: Sources) -> Splits:
    rows = []
    for mention, file in _FILES.items():
        for cells in sources.table(file, list(_COLUMNS.values())):
            row = OpenTargetRow(mention=mention, **{k: cells[v] for k, v in _COLUMNS.items()})
            rows.append(row._replace(label=sources.label(row.label, _LABELS)))
    return {"test": rows}


def _read_tse(sources: Sources) -> Splits:
    def examples(file: str | Path, suffix: str = "") -> list[Example]:
        columns = ["Tweet", f"Target{suffix}", f"Stance{suffix}"]
        rows = (row.values() for row in sources.table(file, columns))
        return [Example(text, target, sources.label(s, _LABELS)) for text, target, s in rows]

    dev = examples("val.csv")
    if sources.has("train.csv"):
        return {"train": examples("train.csv"), "dev": dev}
    train = examples("tse_train_part.csv")
    for part in ("argmin", "covid19", "pstance"):
        train += examples(sources.path(part) / "raw_train_all_onecol.csv", " 1")
    return {"train": train, "dev": dev}


OTSD = DatasetSpec(
    name="otsd",
    domain="open_target",
    labels=common.TWEET_LABELS,
    target_kind="topic",
    context_kind="post",
    read=_read_otsd,
    citation="Akash, Fahmy and Trabelsi (2024), from the test set of Li, Garg and Caragea (2023).",
    terms=common.NO_LICENCE,
    homepage="https://github.com/AbuUbaida/opentarget",
    downloads=common.from_github(
        "AbuUbaida/opentarget/43e2620afb49d681287e8610c598cae82276e4af/data/tse", *_FILES.values()
    ),
    record=OpenTargetRow,
    splits=("test",),
)
TSE = DatasetSpec(
    name="tse",
    domain="open_target",
    labels=common.TWEET_LABELS,
    target_kind="topic",
    context_kind="post",
    read=_read_tse,
    citation="Li, Garg and Caragea (2023), from SemEval-2016, AM, COVID-19 stance and P-Stance.",
    terms=common.NO_LICENCE,
    homepage="https://github.com/chuchun8/TSE",
    instructions="Its data/train.csv and data/val.csv are enough.",
    folders=("tse", "ckd_stance", "semeval2016"),
    splits=("train", "dev"),
)
