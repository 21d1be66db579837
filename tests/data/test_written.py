import csv
import re
from collections import Counter, defaultdict

import pytest

from stance_jax.data.readers import written
from stance_jax.data.store import DataStore


@pytest.fixture(scope="module")
def splits():
    store = DataStore()
    (choice,) = store.prepare("written")
    return {split: store.read(choice, split) for split in ("train", "dev")}


def test_every_mark_is_filled_and_no_pair_has_two_labels(splits):
    labels = defaultdict(set)
    for example in splits["train"] + splits["dev"]:
        assert not re.search(r"<\w+>", example.text + example.target)
        labels[example.text, example.target].add(example.label)
    assert {len(own) for own in labels.values()} == {1}
    assert {e.text for e in splits["train"]}.isdisjoint(e.text for e in splits["dev"])


def test_rivals_get_each_stance_equally_often(splits):
    counts = Counter((example.target, example.label) for example in splits["train"])
    with (written.FOLDER / "rivals.csv").open(encoding="utf-8") as stream:
        for pair in csv.DictReader(stream):
            for label in "favor", "against":
                assert counts[pair["first"], label] == counts[pair["second"], label] > 0


def test_many_texts_take_opposite_sides_and_each_label_is_common(splits):
    sides = defaultdict(set)
    for example in splits["train"]:
        sides[example.text].add(example.label)
    assert sum({"favor", "against"} <= own for own in sides.values()) > 250
    counts = Counter(example.label for example in splits["train"])
    assert min(counts.values()) > len(splits["train"]) / 4


def test_texts_in_other_languages_have_targets_of_every_label():
    store = DataStore()
    train = store.read(*store.prepare("written_languages"), "train")
    assert len({(example.text, example.target) for example in train}) == len(train)
    counts = Counter(example.label for example in train)
    assert len(counts) == 3
    assert min(counts.values()) > len(train) / 5
