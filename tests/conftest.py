import gc
import importlib.metadata
import os

gc.set_threshold(100_000)  # As the command does. With three frameworks loaded, each pass is slow.

# Before any library starts, so that none of them looks for a cloud host.
os.environ.update(
    NO_GCE_CHECK="true",
    JAX_PLATFORMS="cpu",
    TPU_SKIP_MDS_QUERY="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    HF_HUB_DISABLE_UPDATE_CHECK="1",
    JAX_DISABLE_MOST_OPTIMIZATIONS="1",  # Tiny models spend their time compiling.
    JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0.05",
    OMP_NUM_THREADS="1",  # Each worker has one core, and spinning threads would take the other's.
    OPENBLAS_NUM_THREADS="1",
)
if importlib.metadata.version("jaxlib").startswith("0.10."):  # Later ones refuse the flag.
    os.environ["XLA_FLAGS"] = "--xla_cpu_use_fusion_emitters=false"  # It halves compiling.

import tarfile
from pathlib import Path
from types import SimpleNamespace

import hypothesis
import pytest

import stance_jax
from stance_jax.cli import main
from stance_jax.data import sources
from stance_jax.models import processor
from tests import tiny
from tests.helpers import make_tiny, write_csv
from tests.mock_llm import MockServer

hypothesis.settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=40, database=None
)
hypothesis.settings.load_profile("quick")

REAL_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Prepared data and compiled programs go to a scratch folder; Hugging Face's cache stays."""
    import huggingface_hub

    root = tmp_path_factory.getbasetemp()
    shared_by_workers = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root
    os.environ["HF_HOME"] = huggingface_hub.constants.HF_HOME
    os.environ["XDG_CACHE_HOME"] = str(shared_by_workers / "cache")
    # Stored for every process of the tests, whose tolerances are float32's on any processor.
    timed = processor._time_products()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(processor, "_time_products", lambda: timed | {"bfloat16": timed["float32"]})
        processor.product_seconds()


@pytest.fixture(scope="session", autouse=True)
def no_dataset_downloads():
    download = sources.Sources._download

    def loopback_only(self, wanted):
        if not wanted.url.startswith("http://127.0.0.1:"):
            pytest.fail(f"A test tried to download {wanted.url}")
        download(self, wanted)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sources.Sources, "_download", loopback_only)
        yield


@pytest.fixture(scope="session")
def roberta(tmp_path_factory):
    return tiny.save_model(tmp_path_factory.mktemp("roberta"))


@pytest.fixture(scope="session")
def bert(tmp_path_factory):
    return tiny.save_model(tmp_path_factory.mktemp("bert"), "bert")


@pytest.fixture(scope="session")
def nli(tmp_path_factory):
    return tiny.save_model(tmp_path_factory.mktemp("nli"), labels=tiny.NLI_LABELS)


@pytest.fixture(scope="session")
def mole_run(roberta, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mole_run")
    stance_jax.train(make_tiny("mole", roberta), folder)
    return folder


def _unpacked(name, tmp_path_factory):
    if not (REAL_DATA / name).exists():
        pytest.skip("the real datasets may not be redistributed, and are not beside this checkout")
    folder = tmp_path_factory.mktemp("manual")
    with tarfile.open(REAL_DATA / name) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="session")
def manual_dir(tmp_path_factory):
    return _unpacked("stance.tar.xz", tmp_path_factory)


@pytest.fixture(scope="session")
def second_manual_dir(tmp_path_factory):
    return _unpacked("open-target-and-grounding.tar.xz", tmp_path_factory)


@pytest.fixture(scope="session")
def more_manual_dir(tmp_path_factory):
    return _unpacked("more-stance.tar.xz", tmp_path_factory)


@pytest.fixture
def llm(monkeypatch):
    """A chat server on loopback. Set its `answer` to a function of the request."""
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with MockServer() as server:
        yield server


@pytest.fixture
def cli(capsys):
    """Runs a command in this process."""

    def run(*arguments, **flags):
        capsys.readouterr()
        status = main.run([*arguments, *(f"--{name}={value}" for name, value in flags.items())])
        captured = capsys.readouterr()
        return SimpleNamespace(status=status, out=captured.out, err=captured.err)

    return run


@pytest.fixture
def posts(tmp_path):
    return write_csv(tmp_path / "posts.csv", tiny.sample_rows())


@pytest.fixture(scope="session")
def two_dataset_run(roberta, tmp_path_factory):
    folder = tmp_path_factory.mktemp("two_dataset_run")
    changes = {"data.datasets": "sample_posts,sample_debates"}
    stance_jax.train(make_tiny("multitask_roberta", roberta, changes), folder)
    return folder
