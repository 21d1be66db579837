"""A run on disk: what it is, its logs and its checkpoints."""

import contextlib
import importlib.metadata
import json
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jax

from stance_jax import checkpoint, config, files, sharding
from stance_jax.errors import StanceError
from stance_jax.inference.loading import RUN_FILE
from stance_jax.models.params import Params
from stance_jax.training import step as step_lib
from stance_jax.training.step import State

METRICS_FILE = "metrics.jsonl"
_STUDY_FILES = ("report.md", "results.json")
_PACKAGES = ("stance_jax", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "transformers")


def _versions() -> dict[str, str]:
    versions = {}
    for package in _PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):  # A bare checkout.
            versions[package] = importlib.metadata.version(package)
    return versions


def require_same_run(
    folder: Path, settings: Mapping[str, Any], data: Mapping[str, str] | None = None
) -> None:
    """Refuses a folder that holds anything this run would overwrite."""
    if folder.exists() and not folder.is_dir():
        raise StanceError(f"The workdir {folder} is a file. Name a folder.")
    if (folder / RUN_FILE).exists():
        stored = files.read_json(folder / RUN_FILE)
        changes = config.differences(stored["config"], settings)
        if stored["config"].keys() != settings.keys():
            changes = ["it was made by another command"]
        if data is not None:
            names = sorted({name for name, _ in {*data.items()} ^ {*stored["data"].items()}})
            changes += [f"the data of {name} is not the same" for name in names]
    else:
        ours = (checkpoint.BEST, checkpoint.LATEST, METRICS_FILE, *_STUDY_FILES)
        changes = [f"{name} is there already" for name in ours if (folder / name).exists()]
    if changes:
        raise StanceError(
            f"{folder} holds a different run: {'; '.join(changes[:5])}. "
            "Choose another workdir, or delete that one to start again."
        )


def _release_if_unused(folder: Path) -> None:
    """A run that failed before it stored anything must not bar the corrected command."""
    stored = [path for path in folder.rglob("*") if path.is_file() and path.stat().st_size]
    if all(path.name in (RUN_FILE, ".lock") or "tfevents" in path.name for path in stored):
        for name in (RUN_FILE, METRICS_FILE):
            (folder / name).unlink(missing_ok=True)
        for name in (checkpoint.BEST, checkpoint.LATEST):
            shutil.rmtree(folder / name, ignore_errors=True)


@contextlib.contextmanager
def claim(folder: Path, settings: Mapping[str, Any], data: Mapping[str, str]) -> Iterator[None]:
    """Holds the folder for this run. `data` has a fingerprint for each dataset."""
    require_same_run(folder, settings, data)
    with files.sole_writer(folder):
        require_same_run(folder, settings, data)  # Another run may have come and gone.
        if not (folder / RUN_FILE).exists():
            record = {"format_version": checkpoint.FORMAT_VERSION, "config": settings, "data": data}
            files.write_json(folder / RUN_FILE, record | {"versions": _versions()})
        try:
            yield
        finally:
            _release_if_unused(folder)


def restore_state(step: Path, like: Params) -> State:
    manifest = checkpoint.read_manifest(step)
    placement = sharding.replicated(sharding.make_mesh())
    weights = checkpoint.restore(step, manifest, "params", like, placement)
    moments = step_lib.moments(jax.eval_shape(step_lib.fresh_state, like))
    stored = checkpoint.restore(step, manifest, "optimizer", moments, placement)
    return step_lib.state_from(weights, stored)


def _lines_up_to(path: Path, step: int) -> list[str]:
    """A kill may have left lines past the last checkpoint, and half a line after those."""
    lines = path.read_text(encoding="utf-8").splitlines(keepends=True) if path.exists() else []
    return [line for line in lines if line.endswith("\n") and json.loads(line)["step"] <= step]


class RunWriter(contextlib.ExitStack):
    """Writes a run's logs and checkpoints, from step `start` on."""

    def __init__(self, folder: Path, manifest: Mapping[str, Any], start: int):
        from tensorboardX import SummaryWriter  # Slow to import.

        super().__init__()
        self._manifest = manifest
        kept = _lines_up_to(folder / METRICS_FILE, start)
        with files.whole(folder / METRICS_FILE) as draft:
            draft.write_text("".join(kept), encoding="utf-8")
        self._lines = self.enter_context((folder / METRICS_FILE).open("a", 1, encoding="utf-8"))
        self._events = self.enter_context(SummaryWriter(str(folder), purge_step=start + 1))
        self._best = self.enter_context(checkpoint.Writer(folder / checkpoint.BEST, keep=1))
        # Two, so that one survives damage to the other.
        self._latest = self.enter_context(checkpoint.Writer(folder / checkpoint.LATEST, keep=2))
        best = checkpoint.steps(folder / checkpoint.BEST)
        self._best_score = checkpoint.read_manifest(best[-1])["dev_macro_f1"] if best else -1.0

    def log(self, step: int, values: Mapping[str, float]) -> None:
        self._lines.write(json.dumps({"step": step, **values}) + "\n")
        for name, value in values.items():
            self._events.add_scalar(name, value, step)

    def offer_best(self, step: int, weights: Params, score: float) -> None:
        if score > self._best_score:
            self._best_score = score
            self._best.save(step, {**self._manifest, "dev_macro_f1": score}, params=weights)

    def save(self, step: int, state: State) -> None:
        self._events.flush()
        self._best.wait()  # A run resumed from this step would not score it again.
        self._latest.save(
            step, self._manifest, params=state.params, optimizer=step_lib.moments(state)
        )
