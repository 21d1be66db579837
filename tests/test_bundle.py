import ensurepip
import os
import runpy
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
from absl import flags

import stance_jax
from stance_jax.data.store import DataStore
from stance_jax.models import hub

CHECKOUT = Path(__file__).parents[1]
COMMIT = "c" * 40
ON_THE_HOST = """
import stance_jax, carried
print(stance_jax.evaluate("lab/nli", "sample_news")["datasets"]["sample_news"]["confusion"])
"""


@pytest.fixture(scope="module")
def bundle():
    with pytest.MonkeyPatch.context() as patch:
        for kind in "string", "float", "list":
            patch.setattr(flags, f"DEFINE_{kind}", lambda *_, **__: None)
        return runpy.run_path(str(CHECKOUT / "launch" / "bundle.py"))


def test_only_what_is_exact_in_float16_is_halved(bundle):
    kept = [np.float32([0.5, 0.1]), np.float32([1e6]), np.int64([1])]
    assert [bundle["halved"](tensor).dtype for tensor in kept] == [tensor.dtype for tensor in kept]
    assert bundle["halved"](np.float32([0.5, -3])).dtype == np.float16


@pytest.mark.parametrize("name", ["lab/nli", f"lab/nli@{COMMIT}"])
def test_a_bundled_model_opens_offline(bundle, nli, tmp_path, monkeypatch, name):
    snapshot = shutil.copytree(nli, tmp_path / "models--lab--nli" / "snapshots" / COMMIT)
    with monkeypatch.context() as online:
        online.setattr(hub, "_download", lambda *_: snapshot)
        bundle["add_model"](tmp_path / "hub", name, with_weights=True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    assert stance_jax.load(name).task.base_model == f"lab/nli@{COMMIT}"


def write_wheels(folder):
    """pip's own, and one of a made-up package."""
    folder.mkdir()
    for wheel in Path(ensurepip.__file__).parent.glob("_bundled/pip-*.whl"):
        (folder / wheel.name).write_bytes(wheel.read_bytes())
    with zipfile.ZipFile(folder / "carried-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("carried.py", "")
        wheel.writestr(
            "carried-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: carried\nVersion: 1\n"
        )
        wheel.writestr("carried-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("carried-1.dist-info/RECORD", "")


def test_parts_carry_a_model_by_its_name_and_prepared_data(bundle, nli, tmp_path, monkeypatch):
    stage, parts, host = tmp_path / "stage", tmp_path / "parts", tmp_path / "my host"
    snapshot = shutil.copytree(nli, tmp_path / "models--lab--nli" / "snapshots" / COMMIT)
    monkeypatch.setattr(hub, "_download", lambda *_: snapshot)
    bundle["add_model"](stage / "models" / "hub", "lab/nli", with_weights=True)
    bundle["add_data"](stage / "cache", DataStore(), "same_side/sample_posts,sample_news")
    assert {path.name for path in stage.glob("cache/*/data/*")} == {"sample_posts", "sample_news"}
    write_wheels(stage / "wheels")
    (stage / "python").write_text("{}.{}".format(*sys.version_info))
    (stage / "installed.txt").touch()
    parts.mkdir()
    assert bundle["write_parts"](stage.iterdir(), parts, 500_000) > 3
    assert max(part.stat().st_size for part in parts.iterdir()) == 500_000

    def in_bash(script):
        settings = os.environ | {"PYTHON": sys.executable, "PYTHONPATH": str(CHECKOUT)}
        command = ["bash", "-c", script, "bash", parts / "unbundle.sh", host, ON_THE_HOST]
        return subprocess.run(command, capture_output=True, text=True, env=settings, cwd=tmp_path)

    (parts / "part00002").rename(tmp_path / "lost")
    refused = in_bash('bash "$1" "$2"')
    assert refused.returncode == 1
    assert "part00002" in refused.stderr
    (tmp_path / "lost").rename(parts / "part00002")
    result = in_bash('bash "$1" "$2" && source "$2/activate" && python -c "$3"')
    expected = stance_jax.evaluate(nli, "sample_news")["datasets"]["sample_news"]["confusion"]
    assert result.stdout == f"{expected}\n", result.stderr
