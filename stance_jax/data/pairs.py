"""Same-side datasets: pairs of texts on one topic, labelled by whether they take the same side."""

import functools
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from stance_jax.data.spec import SOUND, DatasetSpec, Splits
from stance_jax.domain.records import (
    DIFFERENT,
    NEGATIVE,
    POSITIVE,
    SAME,
    SAME_SIDE,
    SPLITS,
    Example,
    stored_key,
)
from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.log import log

Sides = dict[str, tuple[list[str], list[str]]]  # topic -> its pro texts and its con texts


def _sides(examples: Iterable[Example], groups: Mapping[str, str]) -> Sides:
    if not {POSITIVE, NEGATIVE} <= {*groups.values()}:
        raise StanceError(
            f"Pairs need to know which of {', '.join(groups)} are for and against. Say so with "
            "--config.data.label_map."
        )
    sides: Sides = {}
    for example in examples:
        if (group := groups[example.label]) in (POSITIVE, NEGATIVE):
            both = sides.setdefault(example.topic or example.target, ([], []))
            both[group == NEGATIVE].append(example.text)
    return sides


def _halves(texts: Sequence[str]) -> list[tuple[str, str]]:
    middle = (len(texts) + 1) // 2
    return list(zip(texts[:middle], texts[middle:], strict=False))


def _authors_pairs(sides: Sides) -> list[Example]:
    """Reuver et al.'s rule. The pro text always comes first, which a model can exploit."""
    same = [
        Example(*pair, SAME, topic)
        for side in (1, 0)
        for topic, texts in sides.items()
        for pair in _halves(texts[side])
    ]
    return same + [
        Example(*pair, DIFFERENT, topic)
        for topic, texts in sides.items()
        for pair in zip(*texts, strict=False)
    ]


def _published(base: Splits, spec: DatasetSpec) -> Splits:
    sides = {split: _sides(base[split], spec.labels) for split in SPLITS}
    if lopsided := sum(not all(texts) for topics in sides.values() for texts in topics.values()):
        log.info(f"Topics of {spec.name} with one side only, so no different pair: {lopsided}.")
    return {split: _authors_pairs(sides[split]) for split in SPLITS}


def _balanced_pairs(
    topic: str, pro: list[str], con: list[str], generator: np.random.Generator
) -> list[Example]:
    """Each text is in one same and one different pair, so that no text alone gives a label away."""
    count = min(len(pro), len(con)) // 2 * 2
    pro, con = (
        [texts[i] for i in generator.permutation(len(texts))[:count]] for texts in (pro, con)
    )
    labelled = [(pair, SAME) for pair in _halves(pro) + _halves(con)]
    labelled += [(pair, DIFFERENT) for pair in zip(pro, con, strict=True)]
    return [
        Example(*(pair[::-1] if generator.random() < 0.5 else pair), label, topic)
        for pair, label in labelled
    ]


def _sound(base: Splits, spec: DatasetSpec) -> Splits:
    generator = np.random.default_rng(0)
    splits: Splits = {}
    taken, skipped = {""}, 0
    for split in reversed(SPLITS):  # A text that several splits share stays in the test split.
        pairs = []
        for topic, both in _sides(base[split], spec.labels).items():
            pro, con = ({stored_key(text): text for text in texts} for texts in both)
            unusable = taken | (pro.keys() & con.keys())
            sides = [
                [text for key, text in side.items() if key not in unusable] for side in (pro, con)
            ]
            pairs += (made := _balanced_pairs(topic, sides[0], sides[1], generator))
            skipped += not made
        taken |= {stored_key(text) for pair in pairs for text in (pair.text, pair.target)}
        splits[split] = [pairs[i] for i in generator.permutation(len(pairs))]
    if skipped:
        log.info(f"Topics of {spec.name} skipped for fewer than two texts on a side: {skipped}.")
    return splits


def spec_of(base: DatasetSpec) -> DatasetSpec:
    return DatasetSpec(
        name=f"{SAME_SIDE}/{base.name}",
        domain=SAME_SIDE,
        labels={SAME: POSITIVE, DIFFERENT: NEGATIVE},
        target_kind=base.context_kind,
        context_kind=base.context_kind,
        read=functools.partial(_published, spec=base),
        variants={SOUND: functools.partial(_sound, spec=base)},
        citation=f"{base.citation} Paired as by Reuver, Verberne and Fokkens (2024).",
        terms=base.terms,
        homepage=base.homepage,
        caveat=base.caveat,
        base=base,
    )
