"""What goes wrong only on real hosts, each against a mock."""

import errno
import os
import shutil
import socket
from pathlib import Path
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import orbax.checkpoint as ocp
import pytest
from etils import epath

import stance_jax
from stance_jax import StanceError
from stance_jax.data import builders
from stance_jax.data.store import DataStore
from stance_jax.models import forward
from stance_jax.models.encoders import attention
from stance_jax.runtime import checkpoint, environment, files, hosts
from stance_jax.training import step
from tests.helpers import assert_refused, make_tiny, python, tiny_flags

NO_MEMORY = "RESOURCE_EXHAUSTED: Error allocating device buffer: Attempting to allocate 2.00G."


def raising(error, cause=None):
    def fail(*_, **__):
        raise error from cause

    return fail


@pytest.mark.parametrize(
    ("cause", "words"),
    [
        (ValueError("PERMISSION_DENIED: Error reading w/0.0"), "PERMISSION_DENIED"),
        (ValueError("UNAVAILABLE: CURL error 28"), "keep it"),
        (ValueError("RESOURCE_EXHAUSTED: HTTP 429"), "keep it"),
        (OSError(errno.EIO, "Input/output error"), "keep it"),
        (ValueError(NO_MEMORY), "out of memory"),
        (MemoryError(), "out of memory"),
    ],
)
def test_a_good_checkpoint_is_not_called_damaged(mole_run, cli, monkeypatch, cause, words):
    wrapped = Exception("Encountered error while reading array index")
    monkeypatch.setattr(ocp.StandardCheckpointer, "restore", raising(wrapped, cause))
    result = cli("evaluate", model=mole_run)
    assert_refused(result, words)
    assert not {"damaged", "Delete"} & {*result.err.replace(":", " ").split()}


def test_nor_is_a_manifest_or_prepared_data_that_may_not_be_read(mole_run, tmp_path, monkeypatch):
    store = DataStore(tmp_path)
    (choice,) = store.prepare("sample_news")
    monkeypatch.setattr(builders, "read", raising(RuntimeError("open() failed")))
    monkeypatch.setattr(Path, "open", raising(PermissionError(errno.EACCES, "Permission denied")))
    with pytest.raises(StanceError, match=r"Permission denied.*keep it"):
        stance_jax.load(mole_run)
    with pytest.raises(PermissionError):
        store.read(choice, "test")


@pytest.mark.parametrize("damage", [os.unlink, lambda path: os.truncate(path, 20)])
@pytest.mark.parametrize("file", ["params/manifest.ocdbt", "manifest/metadata"])
def test_a_missing_or_cut_file_is_proof_of_damage(mole_run, tmp_path, file, damage):
    copy = shutil.copytree(mole_run / "best" / "6", tmp_path / "step")
    damage(copy / file)
    with pytest.raises(StanceError, match="is damaged"):
        stance_jax.load(copy)


def test_checksums_come_in_one_transfer(monkeypatch):
    arrays = {name: jnp.full(3, value) for name, value in {"b": 1.0, "a": 0.0, "c": 2.0}.items()}
    fetched, get = [], jax.device_get
    monkeypatch.setattr(jax, "device_get", lambda x: fetched.append(x) or get(x))
    weighted = {"a": 0, "b": 9 * 0x3F800000 % 2**32, "c": 9 * 0x40000000 % 2**32}
    assert checkpoint.checksums(arrays) == weighted
    assert [array.shape for array in fetched] == [(3,)]


@pytest.mark.parametrize("kind", [ValueError, jax.errors.JaxRuntimeError])
def test_running_out_of_memory_names_what_helps(
    roberta, nli, posts, tmp_path, cli, monkeypatch, kind
):
    monkeypatch.setattr(step, "train_step", raising(kind(NO_MEMORY)))
    monkeypatch.setattr(forward, "apply", raising(kind(NO_MEMORY)))
    result = cli("train", "--config=mole", *tiny_flags(roberta), workdir=tmp_path / "run")
    assert_refused(result, "out of memory", "train.remat", "train.accumulate", "train.fsdp")
    with pytest.raises(kind, match=r"train\.remat"):
        stance_jax.train(make_tiny("mole", roberta), tmp_path / "run")
    result = cli("predict", model=nli, input=posts, output=tmp_path / "out.csv")
    assert_refused(result, "out of memory", "--max_length")


def test_a_missing_gpu_is_one_message_and_no_run_on_the_cpu():
    if shutil.which("nvidia-smi"):
        pytest.skip("this host may have a GPU")
    result = python("-m", "stance_jax", "check", JAX_PLATFORMS="cuda")
    assert_refused(SimpleNamespace(status=result.returncode, err=result.stderr), "the cuda devices")


@pytest.fixture
def own_environment(monkeypatch):
    """A copy, so that no library in this process sees what a test does to it."""
    copy = {name: value for name, value in os.environ.items() if "NO_GCE_CHECK" not in name}
    auth = SimpleNamespace(_NO_GCE_CHECK=True)
    loaded = {"google.auth.compute_engine._metadata": auth}
    monkeypatch.setattr(environment, "os", SimpleNamespace(environ=copy))
    monkeypatch.setattr(environment, "sys", SimpleNamespace(modules=loaded))
    monkeypatch.setattr(epath, "Path", str)
    return copy, auth


def test_only_a_bucket_lifts_the_offline_default(own_environment):
    variables, auth = own_environment
    for _ in "parent", "child":
        environment.keep_libraries_offline()
    files.location("runs/mole")
    assert (variables["NO_GCE_CHECK"], auth._NO_GCE_CHECK) == ("true", True)
    files.location("gs://bucket/run")
    assert ("NO_GCE_CHECK" in variables, auth._NO_GCE_CHECK) == (False, False)


def test_a_users_own_offline_setting_stays(own_environment):
    variables, auth = own_environment
    variables["NO_GCE_CHECK"] = "true"
    environment.keep_libraries_offline()
    files.location("gs://bucket/run")
    assert (variables["NO_GCE_CHECK"], auth._NO_GCE_CHECK) == ("true", True)


def test_google_auth_still_has_the_switch_that_we_turn():
    from google.auth.compute_engine import _metadata

    assert _metadata._NO_GCE_CHECK is True


@pytest.mark.parametrize(
    "command",
    [
        "train --config=quickstart --workdir=run --config.data.dir=gs://b/data",
        "train --config=quickstart --workdir=s3://b/run",
        "study --config=baselines --workdir=gs://b/study",
        "prepare --datasets=sample --data_dir=gs://b/data",
        "prepare --datasets=arc --manual_dir=gs://b/raw",
        "fit --model={nli} --input={posts} --workdir=gs://b/fitted",
        "predict --model={nli} --input={posts} --output=gs://b/out.csv",
        "predict --model={nli} --input=gs://b/in.csv --output=out.csv",
        "evaluate --model={nli} --output=gs://b/scores.json",
        "export --model={nli} --output=gs://b/exported",
    ],
)
def test_an_address_never_becomes_a_local_folder(command, nli, posts, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(epath, "Path", lambda name: pytest.fail("a bucket was opened"))
    monkeypatch.chdir(tmp_path)
    assert_refused(cli(*command.format(nli=nli, posts=posts).split()), "://b/", "path on a disk")
    assert list(tmp_path.iterdir()) == [posts]


def test_a_fallback_from_cudnn_is_said_once_with_its_reason(monkeypatch, capsys):
    monkeypatch.setattr(attention, "_why_not_tried", lambda dtype: "")
    monkeypatch.setattr(jax.nn, "dot_product_attention", raising(RuntimeError("cuDNN is too old.")))
    for rows in 3, 5:
        assert attention.fused_kernel((rows, 7, 1, 8), jnp.dtype("bfloat16")) is None
    assert capsys.readouterr().err.count("does not compile here (cuDNN is too old)") == 1


def test_a_partitioned_kernel_is_found_in_the_cache_by_the_next_process(tmp_path):
    def hits(**more):
        settings = {"JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0", "JAX_NUM_CPU_DEVICES": "2"}
        script = Path(__file__).with_name("with_a_partitioned_kernel.py")
        result = python(script, XDG_CACHE_HOME=str(tmp_path), **settings, **more)
        assert result.returncode == 0, result.stderr
        return int(result.stdout)

    assert [hits(), hits()] == [0, 1]
    assert hits(JAX_REMOVE_CUSTOM_PARTITIONING_PTR_FROM_CACHE_KEY="false") == 0


@pytest.mark.parametrize(
    ("flag", "variable", "listening"),
    [
        ("", "", "127.0.0.2:8476"),
        ("127.0.0.1", "", "127.0.0.1:8476"),
        ("127.0.0.1:9000", "127.0.0.3:1", "127.0.0.1:9000"),
        ("", "127.0.0.1:9001", "127.0.0.1:9001"),
    ],
)
def test_the_coordinator_may_listen_elsewhere_than_it_is_dialled(
    monkeypatch, flag, variable, listening
):
    asked = []
    monkeypatch.setenv("JAX_COORDINATOR_BIND_ADDRESS", variable)
    monkeypatch.setattr(jax.distributed, "initialize", lambda at, *_, **k: asked.append((at, k)))
    hosts.join("127.0.0.2:8476", 2, 0, flag)
    assert [(at, k["coordinator_bind_address"]) for at, k in asked] == [
        ("127.0.0.2:8476", listening)
    ]


def test_an_address_that_the_coordinator_lacks_names_the_flag(
    arguments, cli, tmp_path, monkeypatch
):
    monkeypatch.setattr(socket.socket, "bind", raising(OSError(errno.EADDRNOTAVAIL, "Not ours")))
    monkeypatch.setattr(jax.distributed, "initialize", lambda *_, **__: pytest.fail("joined"))
    result = cli(*arguments, coordinator="127.0.0.2:8476", process_count=2, workdir=tmp_path)
    assert_refused(result, "cannot listen on 127.0.0.2", "--bind_address")


QUIET_SESSION = """
import logging
logging.getLogger("stance_jax").setLevel("WARNING")
import stance_jax
from stance_jax.data import pipeline
pipeline._tensorflow()
print(logging.getLogger("stance_jax").level)
"""
TALKATIVE_TENSORFLOW = """
import os, types
os.write(2, b"Could not find cuda drivers\\\\n")
config = types.SimpleNamespace(get_visible_devices=lambda kind: os.write(2, b"cuInit failed") * 0)
constant = int
"""


def test_tensorflow_starts_in_silence_and_a_users_log_level_stays(tmp_path):
    (tmp_path / "tensorflow.py").write_text(TALKATIVE_TENSORFLOW)
    result = python("-c", QUIET_SESSION, cwd=tmp_path)
    assert (result.stdout, result.stderr) == ("30\n", "")
