"""DeBERTa and ModernBERT where RoBERTa is tested elsewhere: experts, LoRA, runs and `fit`."""

import dataclasses

import jax
import numpy as np
import pytest
from flax import nnx

import stance_jax
from stance_jax.labels.wording import fill
from stance_jax.loading import open_model
from stance_jax.models import params, pretrained
from stance_jax.models.encoders import base
from tests import tiny
from tests.helpers import as_matrix, logged, make_tiny, packed_batch, transformers_probabilities

TEXTS = ["I love the trams", "They are an awful waste of money"]
SETTINGS = {"deberta-v2": {}, "modernbert": {"classifier_pooling": "mean"}}


@pytest.fixture(scope="module", params=SETTINGS)
def folder(request, tmp_path_factory):
    family = request.param
    return tiny.save_model(
        tmp_path_factory.mktemp("family"), family, tiny.NLI_LABELS, **SETTINGS[family]
    )


def test_a_mole_run_with_lora_is_restored_fitted_and_exported(folder, posts, tmp_path):
    changes = {"data.datasets": "sample_posts", "model.lora_rank": 2, "train.remat": True}
    stance_jax.train(make_tiny("mole", folder, changes | {"train.steps": 2}), tmp_path / "run")
    assert np.isfinite([line["loss"] for line in logged(tmp_path / "run") if "loss" in line]).all()
    model = stance_jax.load(tmp_path / "run")
    assert np.any(model.params["encoder.layers.0.attention.key.lora_b"])

    # The global expert is one more layer of a plain classifier, which is what `fit` starts from.
    config, weights = params.global_branch(model.task.architecture, model.params)
    packed, _ = packed_batch(model.task.encode(TEXTS, ["trams"] * 2))
    logits = jax.jit(lambda a, w: params.bind(a, w)(packed).logits[-1], static_argnums=0)
    np.testing.assert_allclose(
        logits(pretrained.classifier(config, 3), weights),
        logits(model.task.architecture, model.params),
        atol=1e-5,
    )

    stance_jax.fit(posts, tmp_path / "fit", model=tmp_path / "run", folds=2, fine_tune="never")
    stance_jax.export(tmp_path / "fit", tmp_path / "out")
    fitted = stance_jax.load(tmp_path / "fit")
    seconds = [fill(fitted.task.labels.template, "trams")] * 2
    theirs, names = transformers_probabilities(tmp_path / "out", ["No", "Yes"], seconds)
    ours = as_matrix(fitted.predict(["No", "Yes"], "trams"), names)
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


@pytest.mark.parametrize(
    ("family", "changes", "pattern"),
    [
        ("deberta-v2", {"num_hidden_layers": 4, "conv_kernel_size": 3}, (1, 1)),
        ("modernbert", {"num_hidden_layers": 7, "mlp_dropout": 0.1}, (1, 2)),
    ],
)
def test_loras_loop_gives_what_the_layers_give_one_by_one(tmp_path, family, changes, pattern):
    model = open_model(tiny.save_model(tmp_path, family, **changes))
    plain = model.task.architecture
    adapted = dataclasses.replace(plain, lora_rank=2)
    weights = params.initialise(adapted, 0, model.params)
    layers = list(params.bind(adapted, weights).encoder.layers)[:-1]
    assert base._repeating([nnx.graphdef(layer) for layer in layers], 0) == pattern
    key = jax.random.key(0)
    packed, _ = packed_batch(model.task.encode(TEXTS, ["trams"] * 2))
    found, expected = (
        jax.jit(lambda w, a=one: params.bind(a, w).encoder.first_tokens(packed, key))(weights)
        for one in (adapted, plain)
    )
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_apply_on_padded_rows_gives_what_packed_ones_do(folder):
    model = stance_jax.load(folder)
    logits = model.apply(model.params, model.tokenize(TEXTS, "trams")).logits[0]
    packed, _ = model.scorer(TEXTS, ["trams"] * 2, range(3), False, int)()
    np.testing.assert_allclose(jax.nn.log_softmax(logits), packed, atol=1e-5)
