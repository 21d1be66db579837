import dataclasses
import re
import shutil
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

import stance_jax
from stance_jax.data.packed import Packed
from stance_jax.model import Model
from stance_jax.models import int8, lora, params, precision, processor, products
from stance_jax.tasks.stance import StanceTask
from tests import tiny
from tests.helpers import as_matrix, assert_refused, make_tiny, read_csv

TEXTS = [row["text"] for row in tiny.sample_rows()[:12]]
LABELS = ["favor", "against", "none"]


def probabilities(model):
    return as_matrix(model.predict(TEXTS, "trams"), LABELS)


def pretend(monkeypatch, **seconds):
    timed = {"float32": 1.0, "bfloat16": 1.3, "int8": 0.9} | seconds  # As with AVX2 alone.
    monkeypatch.setattr(processor, "product_seconds", lambda: timed)


@pytest.fixture(autouse=True)
def a_processor_with_no_faster_product(monkeypatch):
    pretend(monkeypatch)


@pytest.fixture(scope="module")
def deberta(tmp_path_factory):
    return tiny.save_model(tmp_path_factory.mktemp("deberta"), "deberta-v2", tiny.NLI_LABELS)


@pytest.mark.parametrize(("asked", "kernel"), [("bfloat16", jnp.bfloat16), ("int8", np.int8)])
def test_a_lower_precision_is_close_is_cached_and_leaves_the_weights(
    deberta, monkeypatch, asked, kernel
):
    exact, model = stance_jax.load(deberta), stance_jax.load(deberta, precision=asked)
    assert (exact.precision, model.precision) == ("float32", asked)
    assert 0 < np.abs(probabilities(model) - probabilities(exact)).max() < 0.02
    assert model.placed.weights["encoder.layers.0.up.kernel"].dtype == kernel
    assert model.placed.weights["encoder.layers.0.down.kernel"].dtype != np.int8
    jax.tree.map(np.testing.assert_array_equal, model.params, exact.params)

    monkeypatch.setattr(precision.Original, "_changed", lambda *_: pytest.fail("converted again"))
    again = stance_jax.load(deberta, precision=asked)
    np.testing.assert_array_equal(probabilities(again), probabilities(model))

    for one in model, exact:  # A researcher's own weights are never passed over.
        one.params["labels.bias"] = jnp.array([3.0, 0, 0])
    np.testing.assert_array_equal(probabilities(model), probabilities(exact))
    assert model.precision == "float32"


def test_int8_bears_a_feature_that_is_a_hundred_times_the_rest():
    generator = np.random.default_rng(0)
    x = generator.standard_normal((2, 1, 256, 64), np.float32)
    x[..., 3] = 100 + 30 * x[..., 3]
    kernel = generator.standard_normal((64, 32), np.float32)
    kernel[3] /= 30
    weights, _ = int8._quantized(x[0], kernel, 0.5)
    error = int8.product(x[1], weights) - (x[1] @ kernel + 0.5)
    assert error.std() < 0.02 * (x[1] @ kernel).std(1).mean()


def test_a_layer_that_int8_harms_stays_in_floats(deberta, tmp_path, monkeypatch):
    monkeypatch.setattr(int8, "_MOST_ERROR", 1e-4)
    model = stance_jax.load(shutil.copytree(deberta, tmp_path / "copy"), precision="int8")
    assert {weight.dtype for weight in model.placed.weights.values()} == {np.dtype(np.float32)}


@pytest.mark.parametrize(
    ("seconds", "order"),
    [
        ({}, []),
        ({"bfloat16": 0.62, "int8": 0.72}, ["bfloat16", "int8"]),
        ({"bfloat16": 0.6, "int8": 0.3}, ["int8", "bfloat16"]),
        ({"int8": 0.4}, ["int8"]),
    ],
)
def test_only_a_clear_gain_counts(monkeypatch, seconds, order):
    pretend(monkeypatch, **seconds)
    assert processor.faster_than_float32() == order


def test_products_are_timed_once_for_a_machine(tmp_path, monkeypatch):
    monkeypatch.undo()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(processor, "_ROUNDS", 1)
    first, second = (processor.product_seconds.__wrapped__() for _ in range(2))
    assert first == second
    assert first.keys() == {"float32", "bfloat16", "int8"}


@pytest.mark.parametrize(
    ("seconds", "asked", "dtype"),
    [(0.5, "auto", "bfloat16"), (1.3, "auto", "float32"), (0.5, "float32", "float32")],
)
def test_training_takes_bfloat16_where_it_is_faster(roberta, monkeypatch, seconds, asked, dtype):
    pretend(monkeypatch, bfloat16=seconds)
    task = StanceTask.from_config(make_tiny("mole", roberta, {"model.dtype": asked}), None)
    assert task.architecture.dtype == dtype


def test_a_run_that_auto_trained_in_bfloat16_predicts_in_float32(roberta, monkeypatch, tmp_path):
    pretend(monkeypatch, bfloat16=0.5)
    stance_jax.train(make_tiny("multitask_roberta", roberta, {"train.steps": 1}), tmp_path)
    assert stance_jax.load(tmp_path).precision == "float32"


def test_auto_takes_the_fastest_that_keeps_the_results(deberta, monkeypatch, capsys):
    assert stance_jax.load(deberta, precision="auto").precision == "float32"
    pretend(monkeypatch, int8=0.3)
    assert stance_jax.load(deberta, precision="auto").precision == "int8"
    assert stance_jax.load(deberta).precision == "float32"
    monkeypatch.setattr(precision, "MOST_DRIFT", 1e-6)
    assert stance_jax.load(deberta, precision="auto").precision == "float32"
    assert "int8 would be faster, but changes" in capsys.readouterr().err
    assert stance_jax.load(deberta, precision="int8").precision == "int8"
    assert "enough to change labels" in capsys.readouterr().err


@pytest.mark.parametrize(("most_drift", "chosen"), [(0.05, "bfloat16"), (1e-6, "float32")])
def test_on_an_accelerator_auto_falls_back_too(deberta, tmp_path, monkeypatch, most_drift, chosen):
    model = stance_jax.load(deberta)
    monkeypatch.setattr(precision, "jax", SimpleNamespace(default_backend=lambda: "gpu"))
    monkeypatch.setattr(precision.sharding, "compute_dtype", lambda asked: "bfloat16")
    monkeypatch.setattr(precision, "MOST_DRIFT", most_drift)
    model.use_precision("auto", tmp_path, "first")
    assert model.precision == chosen


def test_an_adapter_is_merged_before_it_is_rounded(deberta, tmp_path):
    model = stance_jax.load(deberta)
    before = probabilities(model)
    model.task.architecture = dataclasses.replace(model.task.architecture, lora_rank=2)
    weights = params.initialise(model.task.architecture, 0, model.params)
    generator = np.random.default_rng(0)
    for name in filter(lora.is_adapter, list(weights)):
        weights[name] = 0.2 * generator.standard_normal(weights[name].shape, np.float32)
    adapted = Model(model.task, weights)
    expected = probabilities(adapted)
    moved = np.abs(expected - before).max()
    for asked, tolerance in ("float32", 1e-5), ("int8", moved / 4):
        adapted.use_precision(asked, tmp_path, "first")
        np.testing.assert_allclose(probabilities(adapted), expected, atol=tolerance)


def test_bfloat16s_gradient_is_right_and_multiplies_in_bfloat16():
    x, kernel = (jax.random.normal(jax.random.key(0), s, "bfloat16") for s in ((2, 5, 8), (8, 3)))
    ours, plain = (
        jax.grad(lambda x, w, f=f: jnp.sin(f(x, w)).sum(), (0, 1))
        for f in (products.in_bfloat16, jnp.matmul)
    )
    for found, expected in zip(ours(x, kernel), plain(x, kernel), strict=True):
        np.testing.assert_allclose(np.float32(found), np.float32(expected), atol=0.04)
    dots = re.findall("dot_general.*", jax.jit(ours).lower(x, kernel).as_text())
    assert len(dots) == 3
    assert all(re.search(r"bf16>, tensor<\S+bf16>\) -> tensor<\S+f32>", dot) for dot in dots)


def test_a_biass_gradient_counts_every_token_in_bfloat16():
    layer, tokens = lora.linear(8, 3, 0, "bfloat16", nnx.Rngs(0)), jnp.ones((32, 128, 8))
    gradient = nnx.jit(nnx.grad(lambda layer: layer(tokens).astype("float32").sum()))(layer)
    np.testing.assert_array_equal(gradient.bias[...], [32 * 128] * 3)


@pytest.mark.parametrize("family", ["roberta", "deberta-v2", "modernbert"])
def test_no_gradient_of_a_classifier_is_summed_in_bfloat16(family, tmp_path):
    config = stance_jax.load(tiny.save_model(tmp_path, family)).task.architecture.encoder
    rngs, ones = nnx.Rngs(0), np.ones((3, 32), int)
    encoder = config.encoder("bfloat16", rngs, False, (0,) * config.layers)
    graph, state = nnx.split(nnx.List([encoder, config.pooler("bfloat16", rngs)]))
    packed = Packed(ones, 0 * ones, ones.cumsum(1) - 1, ones, 0 * ones[:, :1])

    def total(state):
        encoder, pooler = nnx.merge(graph, state)
        return pooler(encoder.summary(packed, jax.random.key(0))).sum()

    program = jax.jit(jax.grad(total)).lower(state).as_text()
    assert set(re.findall(r"applies stablehlo.add across .*x(\w+)>$", program, re.M)) == {"f32"}


def test_the_commands_take_a_precision(cli, deberta, posts, tmp_path):
    flags = {"model": deberta, "input": posts, "output": tmp_path / "out.csv"}
    found = []
    for asked in "float32", "int8":
        assert f"Number format: {asked}." in cli("predict", **flags, precision=asked).err
        found.append([float(row["p_favor"]) for row in read_csv(flags["output"])])
    assert 0 < np.abs(np.subtract(*found)).max() < 0.02
    scored = cli("evaluate", model=deberta, datasets="sample_posts", precision="int8")
    assert (scored.status, "Number format: int8." in scored.err) == (0, True)
    for command in "predict", "discover":
        assert_refused(cli(command, **flags, precision="fp16"), "precision", "bfloat16")
