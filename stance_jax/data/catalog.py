"""Every dataset by name. `NAME/VARIANT` picks a builder config other than the published one."""

from collections.abc import Sequence
from typing import NamedTuple

from stance_jax.data.readers import debates, news, sample, social_media, various
from stance_jax.data.spec import PUBLISHED, SOUND, DatasetSpec
from stance_jax.errors import StanceError, unknown
from stance_jax.records import split_names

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
SPECS = {spec.name: spec for spec in (*BENCHMARK, *sample.SAMPLES)}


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
    dataset, _, variant = name.partition("/")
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


def require_one_variant_each(names: str) -> None:
    datasets = [choice.spec.name for choice in choose(names)]
    if twice := [name for name in datasets if datasets.count(name) > 1]:
        raise StanceError(f"data.datasets names two variants of {twice[0]}. Keep one.")
