import json
import shutil

import huggingface_hub
import numpy as np
import pytest
import torch
import transformers
from safetensors.numpy import load_file, save_file

import stance_jax
from stance_jax import StanceError
from stance_jax.models import pretrained


@pytest.fixture
def copy(nli, tmp_path):
    return shutil.copytree(nli, tmp_path / "model")


def load(folder):
    return pretrained.load(pretrained.describe(str(folder)))


def edit_tensors(folder, edit):
    tensors = load_file(folder / "model.safetensors")
    edit(tensors)
    save_file(tensors, folder / "model.safetensors")


@pytest.mark.parametrize(
    "name", ["roberta.encoder.layer.1.output.dense.bias", "classifier.out_proj.weight"]
)
def test_a_missing_tensor_is_an_error(copy, name):
    edit_tensors(copy, lambda tensors: tensors.pop(name))
    with pytest.raises(StanceError, match=f"lack {name}"):
        load(copy)


def test_a_spare_tensor_is_an_error(copy):
    edit_tensors(copy, lambda tensors: tensors.update({"adapter.weight": np.ones(2, "f")}))
    with pytest.raises(StanceError, match=r"does not account for: adapter\.weight"):
        load(copy)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"num_hidden_layers": 1}, "does not account for"),
        ({"intermediate_size": 64}, "does not fit"),
        ({"model_type": "gpt2"}, "Unknown model type"),
        ({"hidden_act": "mish"}, "Unknown activation"),
        ({"position_embedding_type": "relative_key"}, "absolute positions"),
    ],
)
def test_a_config_that_does_not_fit_is_an_error(copy, changes, message):
    settings = json.loads((copy / "config.json").read_text())
    (copy / "config.json").write_text(json.dumps(settings | changes))
    with pytest.raises(StanceError, match=message):
        load(copy)


def test_truncated_weights_are_an_error(copy):
    path = copy / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(StanceError, match="is damaged"):
        load(copy)


def test_a_missing_tokenizer_is_an_error(copy):
    for path in copy.glob("tokenizer*"):
        path.unlink()
    with pytest.raises(StanceError, match="tokenizer in"):
        stance_jax.load(copy)


def test_sharded_bfloat16_weights_load(nli, tmp_path):
    model = transformers.AutoModelForSequenceClassification.from_pretrained(nli)
    model.to(torch.bfloat16).save_pretrained(tmp_path, max_shard_size="20KB")
    assert len(list(tmp_path.glob("*.safetensors"))) > 1
    exact, rounded = (load(folder).params for folder in (nli, tmp_path))
    for name, weight in exact.items():
        np.testing.assert_allclose(rounded[name], weight, rtol=2**-8)


def test_an_unknown_name_is_an_error(monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(StanceError, match="'nobody/nothing' is not a folder here"):
        stance_jax.load("nobody/nothing")


def test_a_mistyped_path_is_not_sent_to_the_hub(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *a, **k: pytest.fail("asked"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    for name in ("runs/mole", "./mole", str(tmp_path / "absent"), ""):
        with pytest.raises(StanceError, match="no model folder"):
            stance_jax.load(name)
