"""Tokens, packing, the batch plan and the pipeline."""

from unittest import mock

import jax
import numpy as np
import pytest
import transformers
from hypothesis import given
from hypothesis import strategies as st

from stance_jax.data import batches, packing, pipeline
from stance_jax.data.tokens import Tokenizer
from tests import tiny

ROWS = tiny.sample_rows("news")


def open_tokenizer(folder):
    return Tokenizer(folder, vocabulary=10_000, token_types=2)


def per_example(tokens, field="ids"):
    return [part.tolist() for part in np.split(getattr(tokens, field), tokens.offsets[1:])]


@pytest.fixture(scope="module")
def tokenizer(roberta):
    return open_tokenizer(roberta)


@pytest.fixture(scope="module")
def tokens(tokenizer):
    texts = [row["text"] * (1 + i % 4) ** 2 for i, row in enumerate(ROWS)]
    return tokenizer.encode(texts, [row["target"] for row in ROWS], 200)


@pytest.mark.parametrize("family", ["roberta", "bert"])
@pytest.mark.parametrize("max_length", [9, 12, 17, 100])
def test_pairs_are_joined_and_cut_as_transformers_does(request, family, max_length):
    folder = request.getfixturevalue(family)
    reference = transformers.AutoTokenizer.from_pretrained(folder)
    texts = [row["text"] for row in ROWS] + ["", "Alone and with no target at all, it goes on"]
    targets = [row["target"] for row in ROWS] + ["a target", ""]
    ours = open_tokenizer(folder).encode(texts, targets, max_length)
    theirs = [
        reference(text, target or None, truncation=True, max_length=max_length)
        for text, target in zip(texts, targets, strict=True)
    ]
    assert per_example(ours) == [one["input_ids"] for one in theirs]
    if family == "bert":
        assert per_example(ours, "types") == [one["token_type_ids"] for one in theirs]


@pytest.mark.parametrize("filler", ["Bike lanes are great. ", " " * 3000 + "bike"])
def test_a_huge_post_is_cut_and_its_target_kept(bert, filler):
    text, tokenizer = filler * (2**20 // len(filler)), open_tokenizer(bert)
    tokens = tokenizer.encode([text, "short"], ["bike lanes"] * 2, 32)
    whole, target = tokenizer.pieces([text, "bike lanes"])
    assert per_example(tokens)[0] == [2, *whole[:27], 3, *target, 3]
    assert tokens.was_cut.tolist() == [True, False]


def test_control_tokens_and_half_an_emoji_are_plain_text(tokenizer):
    (ids,) = per_example(tokenizer.encode(["a </s> b <mask> <pad> \ud83d"], ["<s>"], 100))
    assert [token for token in ids if token < 5] == [0, 2, 2, 2]


@given(st.lists(st.integers(1, 40), min_size=1, max_size=80))
def test_rows_hold_each_example_once_and_never_overflow(sizes):
    lengths = np.array(sizes)
    rows = packing.fill_rows(lengths, 40)
    assert sorted(example for row in rows for example in row) == list(range(len(sizes)))
    assert all(lengths[row].sum() <= 40 and len(row) <= packing.SLOTS_PER_ROW for row in rows)


def test_inference_batches_hold_every_example_whole(tokens):
    found = {}
    for layout in batches.inference_layouts(tokens, tokens_per_device=256, devices=3):
        assert len(layout.sources) % 3 == 0
        ids = packing.gather(layout, tokens.ids, tokens.types).ids
        for slot in np.flatnonzero(layout.is_real):  # On several devices, they stay in their slots.
            example, (row, number) = layout.examples[slot], divmod(slot, packing.SLOTS_PER_ROW)
            assert example not in found
            found[example] = ids[row][layout.segments[row] == number + 1].tolist()
    assert [found[i] for i in range(len(ROWS))] == per_example(tokens)


POOLS = np.repeat(["a", "b", "c"], [40, 7, 25])


def test_an_epoch_shows_each_example_once_in_batches_of_one_pool():
    plan = batches.BatchPlan(POOLS, batch_size=8, seed=0)
    assert plan.steps_per_epoch == 5 + 1 + 4
    first, second = list(plan.batches(0, 10)), list(plan.batches(10, 20))
    for epoch in first, second:
        assert sorted(np.concatenate(epoch)) == list(range(72))
        assert all(len(set(POOLS[batch])) == 1 for batch in epoch)
    assert np.concatenate(first).tolist() != np.concatenate(second).tolist()


def test_a_batch_follows_from_the_seed_and_its_number():
    def listed(seed, start):
        return [batch.tolist() for batch in batches.BatchPlan(POOLS, 8, seed).batches(start, 27)]

    assert listed(0, 13) == listed(0, 0)[13:]
    assert listed(1, 0) != listed(0, 0)


def layouts_of(tokens, steps, shapes=4, devices=1):
    plan = batches.BatchPlan(POOLS, 8, 0)
    return batches.training_layouts(
        lambda k: plan.batches(k, steps.stop), steps.start, tokens, 8, devices, shapes=shapes
    )


def test_a_run_has_few_shapes_and_the_same_ones_when_resumed(tokens):
    def shapes(steps, most=4):
        return [layout.sources.shape for layout in layouts_of(tokens, steps, most)]

    assert len(set(shapes(range(150), most=1))) == 1
    long_run = shapes(range(1000))
    assert 1 < len(set(long_run)) <= 4
    assert shapes(range(900, 1000)) == long_run[900:]


@pytest.mark.parametrize("devices", [1, 2])
def test_the_same_batches_come_with_and_without_tensorflow(tokens, monkeypatch, devices):
    features = {"label": np.arange(72, dtype=np.int32), "mask": np.eye(72, 3, dtype=bool)}

    def made():
        layouts = layouts_of(tokens, range(3, 25), devices=devices)
        return pipeline.batches(layouts, tokens, features, tf_data=True)

    spy = mock.Mock(wraps=pipeline._with_tf_data)
    monkeypatch.setattr(pipeline, "_with_tf_data", spy)
    with_tensorflow = made()
    assert spy.call_count == 1
    monkeypatch.setattr(pipeline.importlib.util, "find_spec", lambda name: None)
    without = made()
    assert spy.call_count == 1
    pairs = list(zip(with_tensorflow, without, strict=True))
    assert len(pairs) == 22
    for one, other in pairs:
        jax.tree.map(lambda a, b: np.testing.assert_array_equal(a, b, strict=True), one, other)


def test_a_long_target_is_kept_whole_when_asked(bert):
    tokenizer, text, target = open_tokenizer(bert), "bike " * 200, "work " * 60
    for keep_target, kept in (False, 48), (True, 60):
        types = tokenizer.encode([text], [target], 100, keep_target).types
        assert (len(types), types.sum()) == (100, kept + 1)
