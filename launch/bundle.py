"""Bundles wheels, models and prepared data for a host with no network, in parts of a chosen size.

python launch/bundle.py --output=bundle --manual_dir=raw --extras=cuda13 --megabytes=60

Run it from an installed checkout, on the host's kind of system and with its version of Python.
On the host: bash bundle/unbundle.sh FOLDER && source FOLDER/activate
"""

import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import safetensors.numpy
from absl import app, flags, logging

from stance_jax.data.store import DataStore
from stance_jax.domain.records import BUILT_IN_MODELS, ROBERTA_NLI
from stance_jax.models import pretrained
from stance_jax.runtime import files, runs
from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.log import log

_CHECKOUT = Path(__file__).resolve().parents[1]
_TIMED_MODELS = [
    "FacebookAI/roberta-base",
    "FacebookAI/roberta-large",
    ROBERTA_NLI,
    "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli",
]

_OUTPUT = flags.DEFINE_string("output", None, "A new folder for the parts.", required=True)
_MEGABYTES = flags.DEFINE_float("megabytes", 1000, "The size of a part.", lower_bound=0.01)
_EXTRAS = flags.DEFINE_list("extras", [], "Such as cuda13, and dev for the benchmark's peers.")
_MODELS = flags.DEFINE_list("models", ["FacebookAI/roberta-base"], "Names, bundled with weights.")
_SHAPES = flags.DEFINE_list(
    "timed_models", _TIMED_MODELS, "Names bundled without weights, for --random_weights."
)
_DATASETS = flags.DEFINE_string("datasets", "all,sample", "As for `prepare`, or empty for none.")
_DATA_DIR = flags.DEFINE_string("data_dir", "", "The prepared datasets.")
_MANUAL_DIR = flags.DEFINE_string("manual_dir", "", "Raw files.")
_INSTALLED = flags.DEFINE_string(
    "installed", "", "The host's `pip freeze`. What it lists is used there, and not bundled."
)


def _project(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _pins(path: Path) -> dict[str, str]:
    """Local versions, such as PyTorch's +cu130, are on no index."""
    found = re.findall(r"^([\w.-]+)==([\w.!]+)", path.read_text(encoding="utf-8-sig"), re.M)
    return {_project(name): version for name, version in found if _project(name) != "stance-jax"}


def _add_wheels(stage: Path) -> None:
    on_host, constraints = {}, _CHECKOUT / "constraints.txt"
    if _INSTALLED.value:
        if not (on_host := _pins(files.on_disk(_INSTALLED.value))):
            raise StanceError(f"{_INSTALLED.value} has no NAME==VERSION line. Give a pip freeze.")
        constraints = stage / "installed.txt"
        constraints.write_text("".join(f"{name}=={pin}\n" for name, pin in on_host.items()))
    package = f"{_CHECKOUT}[{','.join(_EXTRAS.value)}]" if _EXTRAS.value else str(_CHECKOUT)
    command = [sys.executable, "-m", "pip", "wheel", "--quiet", "--wheel-dir", stage / "wheels"]
    if subprocess.run([*command, "--constraint", constraints, package, "pip"]).returncode:
        raise StanceError("pip could not gather the wheels. Its reason is above.")
    for wheel in (stage / "wheels").iterdir():
        if _project(wheel.name.partition("-")[0]) in on_host.keys() - {"pip"}:
            wheel.unlink()
    (stage / "python").write_text("{}.{}".format(*sys.version_info))


def halved(tensor: np.ndarray) -> np.ndarray:
    """In float16 where that loses nothing, as with most of RoBERTa."""
    if tensor.dtype != np.float32:
        return tensor
    with np.errstate(over="ignore"):
        half = tensor.astype(np.float16)
    return half if np.array_equal(half, tensor) else tensor


def add_model(cache: Path, name: str, with_weights: bool) -> None:
    """Laid out as Hugging Face's cache, so that the same name works on the host."""
    if name.partition("@")[0] in BUILT_IN_MODELS:  # Its adapter is in our wheel.
        name = runs.require(name, "bundled").manifest["base_model"]
    source = pretrained.describe(name).source
    if not source.repository:
        raise StanceError(f"{name} is a folder. Copy it to the host yourself.")
    if with_weights:
        source.fetch_weights()
    repository = cache / source.folder.parents[1].name
    snapshot = repository / "snapshots" / source.folder.name
    # By name, since the cache may also hold what other programs fetched.
    for path in source.files(with_weights):
        copy = snapshot / path.relative_to(source.folder)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".safetensors":
            tensors = {key: halved(t) for key, t in safetensors.numpy.load_file(path).items()}
            safetensors.numpy.save_file(tensors, copy, metadata={"format": "pt"})
        else:
            shutil.copyfile(path, copy)
    reference = repository / "refs" / (name.partition("@")[2] or "main")
    reference.parent.mkdir(parents=True, exist_ok=True)
    reference.write_text(source.folder.name)


def add_data(cache: Path, store: DataStore, datasets: str) -> None:
    for choice in list(store.prepare(datasets)):
        if folder := store.stored_at(choice):
            copy = cache.joinpath("stance_jax", "data", *folder.parts[-3:])
            shutil.copytree(folder, copy, dirs_exist_ok=True)


class _Parts:
    """A stream that starts a new file whenever one is full."""

    def __init__(self, folder: Path, size: int):
        self._folder, self._size, self._written = folder, size, 0

    def write(self, content: bytes) -> None:
        while content:
            number, used = divmod(self._written, self._size)
            with (self._folder / f"part{number:05}").open("ab") as part:
                taken = part.write(content[: self._size - used])
            content, self._written = content[taken:], self._written + taken


def write_parts(contents: Iterable[Path], folder: Path, size: int) -> int:
    """Returns how many there are."""
    with tarfile.open(fileobj=_Parts(folder, size), mode="w|", bufsize=2**20) as archive:
        for path in contents:
            archive.add(path, path.name)
    sums = [f"{files.file_digest(part)}  {part.name}\n" for part in sorted(folder.glob("part*"))]
    (folder / "SHA256SUMS").write_text("".join(sums))
    shutil.copy(_CHECKOUT / "launch" / "unbundle.sh", folder)
    return len(sums)


def _bundle(output: Path) -> None:
    files.require_unused(output)
    with files.whole(output.resolve()) as draft, tempfile.TemporaryDirectory() as name:
        stage = Path(name)
        if _DATASETS.value:
            add_data(
                stage / "cache", DataStore(_DATA_DIR.value, _MANUAL_DIR.value), _DATASETS.value
            )
            shutil.make_archive(str(stage / "cache"), "gztar", stage / "cache")
            shutil.rmtree(stage / "cache")
        for model in dict.fromkeys([*_MODELS.value, *_SHAPES.value]):
            add_model(stage / "models" / "hub", model, with_weights=model in _MODELS.value)
        log.info("Gathering the wheels.")
        _add_wheels(stage)
        unwanted = shutil.ignore_patterns("__pycache__")
        shutil.copytree(_CHECKOUT / "benchmarks", stage / "benchmarks", ignore=unwanted)
        draft.mkdir()
        count = write_parts(sorted(stage.iterdir()), draft, int(_MEGABYTES.value * 1e6))
    total = sum(part.stat().st_size for part in output.glob("part*"))
    print(json.dumps({"parts": count, "megabytes": round(total / 1e6)}))


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.ERROR)
    try:
        _bundle(files.on_disk(_OUTPUT.value))
    except (StanceError, OSError) as error:
        raise SystemExit(f"error: {error}") from None


if __name__ == "__main__":
    app.run(main)
