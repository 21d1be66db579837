"""Names and revisions, against a mock of Hugging Face that keeps its cache's layout."""

import fnmatch
import json
import shutil
from types import SimpleNamespace

import huggingface_hub
import pytest

import stance_jax
from stance_jax.runtime import checkpoint
from tests import tiny
from tests.helpers import assert_refused, make_tiny

OLD, NEW = "a" * 40, "b" * 40


@pytest.fixture
def hub(nli, tmp_path, monkeypatch):
    commits = {one: shutil.copytree(nli, tmp_path / "hub" / one) for one in (OLD, NEW)}
    tiny.shift_bias(commits[NEW], 0, 1.0)
    state = SimpleNamespace(commits=commits, refs={None: NEW, "refs/pr/1": OLD}, sent=[])

    def snapshot_download(repository, revision, allow_patterns, tqdm_class, local_files_only):
        commit = state.refs.get(revision, revision)
        folder = tmp_path / "cache" / "snapshots" / commit
        for path in commits[commit].iterdir():
            if any(fnmatch.fnmatch(path.name, pattern) for pattern in allow_patterns):
                folder.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, folder)
                state.sent.append(path.name)
        return str(folder)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot_download)
    return state


def probabilities(model):
    return stance_jax.load(model).predict(["I love it"], "trams")[0].probabilities


def test_a_revision_is_loaded_and_predict_says_which(hub, cli, posts, tmp_path):
    assert probabilities(f"lab/nli@{OLD}") == probabilities(hub.commits[OLD])
    assert (
        probabilities("lab/nli")
        == probabilities(hub.commits[NEW])
        != probabilities(hub.commits[OLD])
    )
    flags = {"input": posts, "output": tmp_path / "out.csv"}
    assert f"Model: lab/nli@{OLD}." in cli("predict", model="lab/nli@refs/pr/1", **flags).err
    assert f"Model: lab/nli@{NEW}." in cli("predict", model="lab/nli", **flags).err
    assert_refused(cli("predict", model="lab/nli@v9", **flags), "'lab/nli@v9'", "the revision")


def test_a_run_records_its_revision_and_is_averaged_with_that_one(hub, cli, posts, tmp_path):
    run = tmp_path / "run"
    stance_jax.train(make_tiny("universal", "lab/nli", {"train.steps": 1}), run)
    assert json.loads((run / "run.json").read_text())["base_model"] == f"lab/nli@{NEW}"
    said = cli("predict", model=run, input=posts, output=tmp_path / "out.csv").err
    assert f"best/1, from lab/nli@{NEW}." in said

    averages = []
    for hub.refs[None] in NEW, OLD:
        folder = tmp_path / hub.refs[None]
        assert cli("average", model=run, output=folder).status == 0
        averages.append(checkpoint.read_manifest(checkpoint.locate(folder))["checksums"])
    assert averages[0] == averages[1]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"model_type": "gpt2"}, "Unknown model type in lab/nli"),
        ({"is_decoder": True}, "not an encoder"),
        ({"vocab_size": 10}, "tokens and the model 10"),
        ({"id2label": {"0": "sad", "1": "glad"}}, "has the outputs sad, glad"),
        ({"id2label": None, "architectures": ["RobertaForMaskedLM"]}, "no classifier"),
    ],
)
def test_a_model_is_refused_before_its_weights_are_sent(hub, cli, posts, tmp_path, changes, words):
    path = hub.commits[NEW] / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    assert_refused(cli("predict", model="lab/nli", input=posts, output=tmp_path / "o.csv"), words)
    assert "config.json" in hub.sent
    assert "model.safetensors" not in hub.sent


def test_shares_from_hosts_with_their_own_downloads_are_gathered(hub, cli, posts, tmp_path):
    flags = {"model": "lab/nli", "input": posts, "output": tmp_path / "out.csv"}
    assert cli("predict", share="0/2", **flags).status == 0
    shutil.rmtree(tmp_path / "cache")
    assert "Gathering" in cli("predict", **flags).err
    assert flags["output"].exists()
