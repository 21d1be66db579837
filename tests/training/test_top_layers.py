"""`fit` where its time allows for only the top layers."""

import json

import numpy as np
import pytest

from stance_jax.domain.records import Example, LabelRequest
from stance_jax.loading import open_model
from stance_jax.training.fitting import candidates, cost, fit, labelled
from tests import tiny
from tests.helpers import write_csv

ROWS = tiny.sample_rows()[:16]
FOLDS = np.arange(len(ROWS)) % 2
LAYERS = {"deberta-v2": {"num_hidden_layers": 8}, "modernbert": {"num_hidden_layers": 6}}


@pytest.fixture(scope="module")
def starts(tmp_path_factory):
    return {
        family: tiny.save_model(tmp_path_factory.mktemp(family), family, tiny.NLI_LABELS, **size)
        for family, size in LAYERS.items()
    }


def made(start, pairs=False, top_layers=0):
    examples = [Example(row["text"], row["target"], row["label"]) for row in ROWS]
    data = labelled.Labelled(examples, [], ["against", "favor", "none"], pairs)
    found = candidates.Candidates(open_model(start, 64), data, LabelRequest(), None, 0)
    found.top_layers = top_layers
    return found


@pytest.mark.parametrize(("family", "pairs"), [("deberta-v2", False), ("modernbert", True)])
def test_it_learns_what_lora_on_just_those_layers_does(starts, family, pairs, monkeypatch):
    monkeypatch.setitem(candidates._BY_LORA, "train.learning_rate", 1e-3)
    from_stored = made(starts[family], pairs, top_layers=2)
    learnt, frozen = from_stored.fine_tuned(FOLDS), from_stored.frozen(FOLDS)

    two_layers = candidates._tuning(from_stored.task.architecture) | {"model.lora_layers": 2}
    monkeypatch.setattr(candidates, "_tuning", lambda architecture: two_layers)
    expected = made(starts[family], pairs).fine_tuned(FOLDS)
    np.testing.assert_allclose(learnt.log_probs, expected.log_probs, atol=2e-3)
    assert np.abs(learnt.log_probs - frozen.log_probs).max() > 0.02
    for name, weight in expected.weights.items():
        np.testing.assert_allclose(learnt.weights[name], weight, atol=1e-4, err_msg=name)


def test_the_adapters_below_still_count_and_do_not_change(starts):
    top, whole = made(starts["deberta-v2"], top_layers=2), made(starts["deberta-v2"])
    without = made(starts["deberta-v2"])._features
    name = "encoder.layers.4.attention.value.lora_b"
    below = np.random.default_rng(0).normal(size=top._body[name].shape).astype(np.float32)
    top._body[name] = whole._body[name] = below
    np.testing.assert_allclose(top._features, whole._features, atol=1e-4)
    assert np.abs(top._features - without).max() > 0.01
    np.testing.assert_array_equal(top.fine_tuned(FOLDS).weights[name], below)


@pytest.mark.parametrize(
    ("fine_tune", "minutes", "layers"),
    [("auto", 1, None), ("auto", 2, 2), ("auto", 3, 3), ("auto", 9, 0), ("always", 1, 0)],
)
def test_as_many_layers_are_tuned_as_the_time_allows(
    starts, fine_tune, minutes, layers, monkeypatch
):
    monkeypatch.setattr(cost, "top_layers_seconds", lambda _, tokens, layers, rate: 50 * layers)
    monkeypatch.setattr(cost, "training_seconds", lambda *_: 500)
    found = made(starts["deberta-v2"])
    learners = fit._learners(found, fit.Options("label", 2, minutes, fine_tune, 0))
    assert (found.top_layers if fit.FINE_TUNED in learners else None) == layers


def test_fit_says_how_many_layers_it_tunes(starts, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(cost, "training_seconds", lambda *_: 3600)
    table, run = write_csv(tmp_path / "posts.csv", ROWS), tmp_path / "run"
    result = cli("fit", model=starts["deberta-v2"], input=table, workdir=run, folds=2)
    assert "Only the top 3 layers are fine-tuned." in result.err
    assert "fine_tuned" in result.out
    assert json.loads((run / "fit.json").read_text())["top_layers"] == 3
