"""Every dataset by name. `NAME/VARIANT` picks a builder config other than the published one."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from stance_jax.data import pairs, tables
from stance_jax.data.grounding import posts
from stance_jax.data.readers import (
    debates,
    news,
    nli,
    open_target,
    par,
    sample,
    social_media,
    target_sentiment,
    various,
)
from stance_jax.data.spec import PUBLISHED, SOUND, DatasetSpec
from stance_jax.errors import StanceError, unknown
from stance_jax.records import SAME_SIDE, split_names

# In the order of the paper's tables.
BENCHMARK = (
    debates.ARC,
    debates.IAC1,
    debates.PERSPECTRUM,
    debates.POLDEB,
    debates.SCD,
    news.EMERGENT,
    news.FNC1,
    news.SNOPES,
    social_media.MTSD,
    social_media.RUMOR,
    social_media.SEMEVAL2016T6,
    social_media.SEMEVAL2019T7,
    social_media.WTWT,
    various.ARGMIN,
    various.IBMCS,
    various.VAST,
)
_PAIRED = ("ibmcs", "perspectrum", "argmin", "scd", "iac1", "arc", "semeval2016t6")
_WITH_CONTEXT = (target_sentiment.TARGET_SENTIMENT, par.PAR, *posts.SAMPLES)
_OTHERS = (nli.MULTI_NLI, open_target.OTSD, open_target.TSE, *_WITH_CONTEXT)
SPECS = {spec.name: spec for spec in (*BENCHMARK, *sample.SAMPLES, *_OTHERS)}
SPECS |= {
    f"{SAME_SIDE}/{name}": pairs.spec_of(SPECS[name])
    for name in (*_PAIRED, *(spec.name for spec in sample.SAMPLES))
}

TableSpec = Callable[[str], DatasetSpec]  # How the path of a table is read as a dataset.


class Choice(NamedTuple):
    spec: DatasetSpec
    variant: str = PUBLISHED
    is_optional: bool = False  # Asked for only as part of "all".

    @property
    def name(self) -> str:
        return self.spec.name if self.variant == PUBLISHED else f"{self.spec.name}/{self.variant}"


def _expand(name: str, of_table: TableSpec) -> list[Choice]:
    if name in ("all", f"all/{SOUND}"):
        return [
            Choice(spec, SOUND if name != "all" and SOUND in spec.variants else PUBLISHED, True)
            for spec in BENCHMARK
        ]
    if name == "sample":
        return [Choice(spec) for spec in sample.SAMPLES]
    if Path(name).suffix.lower() in tables.SUFFIXES:
        return [Choice(of_table(name))]
    dataset, _, variant = (
        (name, "", "") if name in SPECS or "/" not in name else name.rpartition("/")
    )
    if dataset == SAME_SIDE:
        dataset = name
    if dataset not in SPECS:
        raise unknown("dataset", dataset, [*SPECS, "all", "sample"])
    if variant and variant not in SPECS[dataset].readers:
        raise unknown(f"variant of {dataset}", variant, SPECS[dataset].readers)
    return [Choice(SPECS[dataset], variant or PUBLISHED)]


def choose(names: str | Sequence[str], of_table: TableSpec = nli.spec_of_table) -> list[Choice]:
    chosen = {
        choice.name: choice for name in split_names(names) for choice in _expand(name, of_table)
    }
    if not chosen:
        raise StanceError("No dataset was named. Give names with commas between, or 'all'.")
    return list(chosen.values())


def require_stance(names: str | Sequence[str]) -> list[DatasetSpec]:
    specs = [choice.spec for choice in choose(names)]
    if other := [spec.name for spec in specs if spec in _WITH_CONTEXT]:
        raise StanceError(f"{other[0]} is for the grounding recipes, such as grounding_target.")
    return specs


def require_compatible(names: str) -> None:
    """Whether one stance model can be trained on all these datasets."""
    specs = require_stance(names)
    if twice := [spec.name for spec in specs if specs.count(spec) > 1]:
        raise StanceError(f"data.datasets names two variants of {twice[0]}. Keep one.")
    if len({spec.domain == SAME_SIDE for spec in specs}) > 1:
        raise StanceError("data.datasets mixes pairs of texts with other datasets. Keep one kind.")
