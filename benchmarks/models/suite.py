"""The rows that models are scored on. None has learnt from ENGLISH or NEW_LANGUAGES."""

import functools
from dataclasses import dataclass

import numpy as np

from stance_jax.data import mix, people
from stance_jax.data.store import DataStore
from stance_jax.domain.records import DEFAULT_LABELS, NEGATIVE, POSITIVE, Example, text_key

ENGLISH = ("semeval2016t6", "mtsd", "wtwt", "argmin", "covid19", "motn")
# Each has targets, and all but the last a language, that no training row from people has.
NEW_LANGUAGES = {
    "cic_es": "Spanish",
    "rita": "Italian",
    "dast": "Danish",
    "rustance": "Russian",
    "nlpcc": "Chinese",
}
NEW_TOPICS = "xstance/new_topics"
LEARNT = {  # By stance-multilingual.
    NEW_TOPICS: "German, French",
    "arabicstancex": "Arabic",
    "cstance": "Chinese",
}
LANGUAGES = NEW_LANGUAGES | LEARNT
SETS = {"english": ENGLISH, "foreign": (*LANGUAGES,)}
OFF_TOPIC, FOREIGN_OFF_TOPIC, AS_DEMOCRAT, AS_REPUBLICAN = PROBES = (
    "off_topic",
    "foreign_off_topic",
    "as_democrat",
    "as_republican",
)
ROWS = {"dev": 300, "test": 400}  # Of an English set. The others and the probes have half.
FAVOR, AGAINST, NONE = DEFAULT_LABELS

_UNRELATED = ("semeval2016t6", "wtwt", "argmin", "covid19")  # Each to the others.
_FOREIGN_POSTS = ("cic_es", "rita", "rustance", "nlpcc")
_RIVALS = (
    ("Joe Biden", "Donald Trump"),
    ("Kamala Harris", "Nikki Haley"),
    ("Bernie Sanders", "Ted Cruz"),
    ("Barack Obama", "Mitt Romney"),
)
# With mtsd's own spelling of one.
PEOPLE = {*people.WELL_KNOWN, "Hilary Clinton", *(name for pair in _RIVALS for name in pair)}


@dataclass(frozen=True)
class Suite:
    store: DataStore
    split: str

    @functools.cache  # noqa: B019 (there is one suite a process)
    def shuffled(self, name: str, split: str) -> list[Example]:
        """With all that takes no side as one label, such as wtwt's comment and unrelated."""
        (choice,) = self.store.prepare(name)
        sides, groups = {POSITIVE: FAVOR, NEGATIVE: AGAINST}, choice.spec.labels
        examples = self.store.read(choice, split)
        order = np.random.default_rng(0).permutation(len(examples))
        return [
            examples[i]._replace(label=sides.get(groups[examples[i].label], NONE)) for i in order
        ]

    def rows(self, name: str) -> list[Example]:
        count = ROWS[self.split]
        if name == OFF_TOPIC:
            groups = [self.shuffled(one, self.split) for one in _UNRELATED]
            drawn = mix.off_topic(groups, count, np.random.default_rng(0))
            return [example._replace(label=NONE) for example in drawn][: count // 2]
        if name == FOREIGN_OFF_TOPIC:
            pools = (self.shuffled(one, self.split)[: count // 8] for one in _FOREIGN_POSTS)
            posts = (example.text for pool in pools for example in pool)
            others = self.shuffled("ibm30k", self.split)
            return [Example(text, e.target, NONE) for text, e in zip(posts, others, strict=False)]
        if name in PROBES:
            return [pair[name == AS_REPUBLICAN] for pair in self._renamed()][: count // 2]
        if name == NEW_TOPICS and self.split == "test":
            return self.shuffled(name, self.split)
        return self.shuffled(name, self.split)[: count // 2 if name in LANGUAGES else count]

    def labels(self, name: str) -> list[str]:
        present = {example.label for example in self.rows(name)}
        return [label for label in DEFAULT_LABELS if name in PROBES or label in present]

    def to_fit_on(self, name: str, count: int) -> list[Example]:
        """The split's other rows come first: a user's labelled rows have their table's targets."""
        scored = {text_key(example.text) for example in self.rows(name)}
        pool = [*self.shuffled(name, self.split), *self.shuffled(name, "train")]
        return [example for example in pool if text_key(example.text) not in scored][:count]

    def _renamed(self) -> list[tuple[Example, ...]]:
        """Posts that name their target, each as if about a Democrat and about a Republican."""
        pools = (self.shuffled(name, self.split) for name in ("mtsd", "motn", "semeval2016t6"))
        examples = [example for pool in pools for example in pool]
        found = []
        for i in np.random.default_rng(0).permutation(len(examples)):
            example, rivals = examples[i], _RIVALS[i % len(_RIVALS)]
            others = [name for name in rivals if name != example.target]
            if all(people.can_rename(example, name) for name in others):
                found.append(tuple(people.renamed(example, name) for name in rivals))
        return found
