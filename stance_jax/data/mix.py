"""Several stance datasets as one, in the form of NLI: a text, a hypothesis, and how they relate."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from stance_jax.data import people
from stance_jax.data.readers import written
from stance_jax.domain.records import NEGATIVE, NEUTRAL, POSITIVE, Dataset, Example
from stance_jax.labels.wording import PLACEHOLDER, WORDS_IN_A_CLAIM, fill
from stance_jax.runtime.errors import StanceError

# Each with whether a supportive text entails it. They keep a model open to users' own wordings.
_WORDINGS = {
    "I support {target}.": True,
    "The author is in favor of {target}.": True,
    "This text is in favour of {target}.": True,
    "I oppose {target}.": False,
    "The author is against {target}.": False,
}
_OPPOSITE = {POSITIVE: NEGATIVE, NEGATIVE: POSITIVE, NEUTRAL: NEUTRAL}


def _long_words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}", text.casefold()))


def off_topic(
    groups: Sequence[Sequence[Example]], count: int, generator: np.random.Generator
) -> Iterator[Example]:
    """Texts of one group with targets of another, where they have no word in common."""
    for _ in range(count if len(groups) > 1 else 0):
        chosen = (groups[i] for i in generator.choice(len(groups), 2, replace=False))
        post, other = (group[int(generator.integers(len(group)))] for group in chosen)
        if _long_words(other.target).isdisjoint(_long_words(f"{post.text} {post.target}")):
            yield Example(post.text, other.target, NEUTRAL)


def in_pairs(examples: Sequence[Example], seed: int) -> tuple[list[Example], np.ndarray]:
    """Each row about a politician beside its counterfactual about another, and the rest two by two.

    Also returns which rows are in counterfactual pairs.
    """
    names = list(dict.fromkeys([*people.WELL_KNOWN, *written.names()]))
    generator, paired, rest = np.random.default_rng(seed), [], []
    for example in (examples[i] for i in generator.permutation(len(examples))):
        own = [n for n in names if n in example.target and people.is_named(n, example.text)]
        if len(own) == 1 and (others := [n for n in names if not people.is_named(n, example.text)]):
            other = str(generator.choice(others))
            text, target = (people.replaced(part, own[0], other) for part in example[:2])
            paired += [example, example._replace(text=text, target=target)]
        else:
            rest.append(example)
    rows = [*paired, *rest, *rest[: len(rest) % 2]]
    return rows, np.arange(len(rows)) < len(paired)


def _with_groups(dataset: Dataset, examples: Sequence[Example]) -> list[Example]:
    """Each label as positive, negative or neutral."""
    name, groups = dataset.label_set.dataset, dataset.label_set.groups
    if "" in groups:
        label = dataset.label_set.labels[groups.index("")]
        raise StanceError(
            f"The meaning of {label!r} in {name} is not known. Say it with "
            f'--config.data.label_map="{label}=for,...".'
        )
    if not all(example.target for example in examples):
        raise StanceError(f"{name} has rows with no target, of which no hypothesis can be made.")
    group_of = dict(zip(dataset.label_set.labels, groups, strict=True))
    return [
        one._replace(label=group_of[one.label] if group_of[one.label] in _OPPOSITE else NEUTRAL)
        for one in examples
    ]


def _dealt(
    examples: Sequence[Example], count: int, generator: np.random.Generator
) -> list[Example]:
    """Evenly over the pairs of target and label, so that no target tells its label."""
    piles: dict[tuple[str, str], list[Example]] = {}
    for example in (examples[i] for i in generator.permutation(len(examples))):
        piles.setdefault((example.target, example.label), []).append(example)
    in_turn = itertools.chain.from_iterable(itertools.zip_longest(*piles.values()))
    return list(itertools.islice(filter(None, in_turn), count or None))


@dataclass(frozen=True)
class Mix:
    """The task's keys of the same names. docs/models.md explains them."""

    hypothesis: str
    rows: Mapping[str, int]
    most_words: int
    off_topic: float
    renamed: float
    reworded: float
    seed: int

    def train(self, datasets: Sequence[Dataset]) -> list[Example]:
        generator, groups = np.random.default_rng(self.seed), []
        for dataset in datasets:
            examples, name = _with_groups(dataset, dataset.train), dataset.label_set.dataset
            short = [e for e in examples if not 0 < self.most_words < len(e.text.split())]
            if not short:
                raise StanceError(f"Every text of {name} is longer than task.most_words.")
            groups.append(_dealt(short, self.rows.get(name, 0), generator))
        names = written.names()
        rows = [self._renamed(example, names, generator) for group in groups for example in group]
        rows += off_topic(groups, round(self.off_topic * len(rows)), generator)
        return [self._reworded(example, generator) for example in rows]

    def dev(self, datasets: Sequence[Dataset]) -> list[Example]:
        examples = (one for dataset in datasets for one in _with_groups(dataset, dataset.dev))
        return [one._replace(target=fill(self.hypothesis, one.target)) for one in examples]

    def _renamed(
        self, example: Example, names: Sequence[str], generator: np.random.Generator
    ) -> Example:
        other = str(generator.choice(names))
        is_drawn = generator.random() < self.renamed and people.can_rename(example, other)
        return people.renamed(example, other) if is_drawn else example

    def _reworded(self, example: Example, generator: np.random.Generator) -> Example:
        wording, is_entailed = self.hypothesis, True
        if generator.random() < self.reworded:
            wording, is_entailed = list(_WORDINGS.items())[int(generator.integers(len(_WORDINGS)))]
            if len(example.target.split()) >= WORDS_IN_A_CLAIM:
                wording, is_entailed = PLACEHOLDER, True
        label = example.label if is_entailed else _OPPOSITE[example.label]
        return Example(example.text, fill(wording, example.target), label)
