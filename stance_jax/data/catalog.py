"""Every dataset by name. `NAME/VARIANT` picks a builder config other than the published one."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from stance_jax.data import pairs, tables
from stance_jax.data.readers import debates, news, nli, open_target, sample, social_media, various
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
_OTHERS = (nli.MULTI_NLI, open_target.OTSD, open_target.TSE)
SPECS = {spec.name: spec for spec in (*BENCHMARK, *sample.SAMPLES, *_OTHERS)}
SPECS |= {
    f"{SAME_SIDE}/{name}": pairs.spec_of(SPECS[name])
    for name in (*_PAIRED, *(spec.name for spec in sample.SAMPLES))
}


class Choice(NamedTuple):
    spec: DatasetSpec
    variant: str = PUBLISHED
    is_optional: bool = False  # Asked for only as part of "all".

    @property
    def name(self) -> str:
        return self.spec.name if self.variant == PUBLISHED else f"{self.spec.name}/{self.variant}"


def _expand(name: str) -> list[Choice]:
    if name in ("all", f"all/{SOUND}"):
        return [
            Choice(spec, SOUND if name != "all" and SOUND in spec.variants else PUBLISHED, True)
            for spec in BENCHMARK
        ]
    if name == "sample":
        return [Choice(spec) for spec in sample.SAMPLES]
    if Path(name).suffix.lower() in tables.SUFFIXES:
        return [Choice(nli.spec_of_table(name))]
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


def choose(names: str | Sequence[str]) -> list[Choice]:
    chosen = {choice.name: choice for name in split_names(names) for choice in _expand(name)}
    if not chosen:
        raise StanceError("No dataset was named. Give names with commas between, or 'all'.")
    return list(chosen.values())


def require_compatible(names: str) -> None:
    """Whether one model can be trained on all these datasets."""
    specs = [choice.spec for choice in choose(names)]
    if twice := [spec.name for spec in specs if specs.count(spec) > 1]:
        raise StanceError(f"data.datasets names two variants of {twice[0]}. Keep one.")
    if len({spec.domain == SAME_SIDE for spec in specs}) > 1:
        raise StanceError("data.datasets mixes pairs of texts with other datasets. Keep one kind.")
