"""Freezing, LoRA, layer decay and the choice of optimizer."""

import shutil

import jax
import numpy as np
import pytest

import stance_jax
from stance_jax import StanceError, StanceTask
from stance_jax.models import lora, params
from stance_jax.runtime import checkpoint
from stance_jax.training import optimizer
from stance_jax.training.optimizer import Optimizer, Rates
from tests import tiny
from tests.helpers import (
    as_matrix,
    assert_refused,
    logged,
    make_tiny,
    tiny_flags,
    transformers_probabilities,
)

TEXTS, LABELS = ["I love the trams", "They are an awful waste"], ["agree", "disagree", "discuss"]
NEWS = {"data.datasets": "sample_news", "data.max_length": 32, "train.learning_rate": 0.02}
LORA = NEWS | {"model.lora_rank": 2}


def probabilities(model):
    return as_matrix(stance_jax.load(model).predict(TEXTS, "trams", LABELS), LABELS)


def stored(run, item):
    return checkpoint.read_manifest(run / "checkpoints" / "6")["checksums"][item]


@pytest.fixture(scope="module")
def lora_run(nli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lora")
    base = shutil.copytree(nli, folder / "base")
    stance_jax.train(make_tiny("universal", base, LORA), folder / "run")
    return folder / "run"


def test_frozen_weights_stay_and_have_no_optimizer_state(roberta, tmp_path):
    config = make_tiny(
        "multitask_roberta", roberta, NEWS | {"train.freeze": "encoder.layers.0,*.embedding"}
    )
    stance_jax.train(config, tmp_path)
    before = checkpoint.checksums(StanceTask.from_config(config, None).first_weights())
    frozen = {
        name
        for name in before
        if name.startswith("encoder.layers.0.") or name.endswith(".embedding")
    }
    unchanged = {
        name for name, total in stored(tmp_path, "params").items() if before[name] == total
    }
    assert (
        frozen <= unchanged <= frozen | {"encoder.layers.1.attention.key.bias"}
    )  # Its gradient is 0.
    moments = {f"{moment}.{name}" for moment in ("mu", "nu") for name in before.keys() - frozen}
    assert stored(tmp_path, "optimizer").keys() == {"count", *moments}


@pytest.mark.parametrize(
    ("patterns", "words"),
    [
        ("encoder.layer.0", ["'encoder.layer.0'", "matches no weight", "encoder.layers.0"]),
        ("*", ["no weight to train"]),
    ],
)
def test_a_freeze_that_does_nothing_or_all_is_refused(roberta, cli, tmp_path, patterns, words):
    flags = tiny_flags(roberta, {"train.freeze": patterns})
    assert_refused(cli("train", "--config=mole", *flags, workdir=tmp_path / "run"), *words)
    assert not (tmp_path / "run").exists()


def test_an_untrained_adapter_gives_the_base_models_outputs(nli):
    found = []
    for changes in NEWS | {"model.lora_rank": 0}, LORA:
        task = StanceTask.from_config(make_tiny("universal", nli, changes), None)
        model = stance_jax.Model(task, task.first_weights())
        found.append(model.apply(model.params, model.tokenize(TEXTS, "trams")))
    assert np.any(model.params["encoder.layers.0.up.lora_a"])
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-6), *found)


def test_lora_trains_only_adapters_and_the_head(lora_run):
    trained = {
        name.removeprefix("mu.") for name in stored(lora_run, "optimizer") if name[:3] == "mu."
    }
    assert {name.rpartition(".")[2] for name in trained if name.startswith("encoder.")} == {
        "lora_a",
        "lora_b",
    }
    weights = stance_jax.load(lora_run).params
    assert all(np.any(weights[name]) for name in trained if name.endswith("lora_b"))


def test_an_adapter_alone_loads_on_its_base_and_refuses_another(lora_run, cli, tmp_path):
    assert cli("export", "--adapter", model=lora_run, output=tmp_path / "adapter").status == 0
    np.testing.assert_array_equal(probabilities(tmp_path / "adapter"), probabilities(lora_run))
    size = sum(path.stat().st_size for path in (tmp_path / "adapter").rglob("*") if path.is_file())
    weights = lora_run.parent / "base" / "model.safetensors"
    assert size < weights.stat().st_size / 4

    kept = weights.read_bytes()
    tiny.save_model(weights.parent, labels=tiny.NLI_LABELS, intermediate_size=40)
    with pytest.raises(StanceError, match="other weights"):
        stance_jax.load(tmp_path / "adapter")
    tiny.save_model(weights.parent, labels=tiny.NLI_LABELS)
    assert weights.read_bytes() == kept


def test_export_merges_an_adapter(lora_run, tmp_path):
    exported = stance_jax.export(lora_run, tmp_path / "merged")
    theirs, names = transformers_probabilities(exported, TEXTS, ["The author supports trams."] * 2)
    own = theirs[:, [names.index(label) for label in LABELS]]
    np.testing.assert_allclose(own / own.sum(1, keepdims=True), probabilities(lora_run), atol=1e-5)
    np.testing.assert_allclose(probabilities(exported), probabilities(lora_run), atol=1e-5)


def test_an_export_tells_whoever_gets_it_how_to_word_a_target(lora_run, tmp_path):
    readme = stance_jax.export(lora_run, tmp_path / "merged") / "README.md"
    assert "the text and then 'The author supports {topic}.'" in readme.read_text(encoding="utf-8")


def test_a_fully_tuned_run_has_no_adapter(mole_run, cli, tmp_path):
    assert_refused(cli("export", "--adapter", model=mole_run, output=tmp_path / "a"), "lora_rank")


def test_layer_decay_slows_each_layer_by_its_depth():
    names = [
        "labels.bias",
        "encoder.layers.1.up.bias",
        "encoder.layers.0.up.bias",
        "encoder.norm.bias",
    ]
    weights = {name: np.zeros(1, "f") for name in names}
    rule = Optimizer("sgd", layer_decay=0.5)
    state = jax.tree.map(lambda like: np.zeros(like.shape, like.dtype), rule.fresh(weights))
    moved, _ = rule.update(weights, dict.fromkeys(names, np.ones(1, "f")), state, Rates(8, 0, 99))
    assert [float(moved[name][0]) for name in names] == [-8, -4, -2, -1]


@pytest.mark.parametrize("rule", optimizer._RULES)
def test_each_rules_state_starts_as_zeros_and_has_a_name_for_every_array(rule):
    weights = {"a.kernel": np.ones((128, 130), "f"), "a.bias": np.ones(130, "f")}
    state = Optimizer(rule)._chain(Rates(0, 0, 1)).init(weights)
    assert not any(np.any(leaf) for leaf in jax.tree.leaves(state))
    assert len(optimizer.by_name(state)) == len(jax.tree.leaves(state))
    assert rule in StanceTask.all_keys()["train.optimizer"].choices


def test_a_run_with_another_optimizer_resumes(roberta, tmp_path):
    config = make_tiny("multitask_roberta", roberta, NEWS | {"train.optimizer": "adafactor"})
    stance_jax.train(config, tmp_path)
    before = logged(tmp_path)
    shutil.rmtree(tmp_path / "checkpoints" / "6")
    stance_jax.train(config, tmp_path)
    assert logged(tmp_path) == before


def test_mole_from_a_mole_run_keeps_its_depth_and_its_experts(mole_run, capsys):
    trained = stance_jax.load(mole_run)
    assert trained.expert_names == ["debates", "news", "social_media", "global"]
    task = StanceTask.from_config(make_tiny("mole", mole_run, NEWS), None)
    assert task.architecture.encoder.layers == trained.task.architecture.encoder.layers
    weights = task.first_weights()
    for ours, theirs in (0, 1), (1, 3):
        np.testing.assert_array_equal(
            weights[f"experts.{ours}.layer.up.kernel"],
            trained.params[f"experts.{theirs}.layer.up.kernel"],
        )
    StanceTask.from_config(make_tiny("multitask_roberta", mole_run, NEWS), None)
    assert "becomes layer 3" in capsys.readouterr().err


def test_loras_loop_over_layers_has_the_loss_and_gradient_of_the_merged_weights(tmp_path):
    encoder, key = tiny.save_model(tmp_path, num_hidden_layers=4), jax.random.key(0)
    plain, adapted = (
        StanceTask.from_config(make_tiny("multitask_roberta", encoder, changes), None)
        for changes in (NEWS, LORA)
    )
    generator, batch = np.random.default_rng(0), next(plain.batches(0))
    weights = {
        name: generator.normal(0, 0.1, w.shape).astype("f") if lora.is_adapter(name) else w
        for name, w in adapted.first_weights().items()
    }

    def loss_and_gradient(task, weights):
        def loss(weights):
            return task.loss(params.bind(task.architecture, weights), batch, key)["loss"].mean()

        return jax.jit(jax.value_and_grad(loss))(weights)

    ours, gradient = loss_and_gradient(adapted, weights)
    theirs, whole = loss_and_gradient(plain, lora.merged(weights))
    np.testing.assert_allclose(ours, theirs, atol=1e-5)
    for layer in "encoder.layers.0.up", "encoder.layers.2.attention.value":
        expected = weights[f"{layer}.lora_a"].T @ whole[f"{layer}.kernel"]
        assert np.abs(expected).max() > 1e-5
        np.testing.assert_allclose(gradient[f"{layer}.lora_b"], expected, rtol=1e-3, atol=1e-7)
