"""Trains a recipe in a workdir, from its start or from its last checkpoint."""

from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from stance_jax import checkpoint
from stance_jax import config as config_lib
from stance_jax.data import catalog, shots
from stance_jax.data.store import DataStore
from stance_jax.errors import StanceError
from stance_jax.inference.network import Blueprint
from stance_jax.log import log
from stance_jax.models import params
from stance_jax.records import Dataset
from stance_jax.training import courses, loop, run_folder
from stance_jax.training.start import Start
from stance_jax.training.step import State


def _check(config: ConfigDict) -> None:
    if not isinstance(config, ConfigDict):
        raise StanceError(f"Give a config such as stance_jax.get_config('mole'), not {config!r}.")
    if "study" in config:
        raise StanceError("This config describes a study. Run it with `stance-jax study`.")
    config_lib.check(config)
    catalog.require_compatible(config.data.datasets)


def read_dataset(config: ConfigDict, store: DataStore, choice: catalog.Choice) -> Dataset:
    data = config.data
    sample = shots.draw(store.read(choice, "train"), data.shots, data.shots_seed, choice.name)
    return Dataset(choice.spec.label_set, sample, store.read(choice, "dev", data.eval_limit))


def _from_start(config: ConfigDict, datasets: list[Dataset]) -> tuple[Blueprint, State]:
    start = Start.load(config.model.encoder)
    blueprint = start.blueprint(config, datasets)
    return blueprint, start.state(blueprint, config.seed)


def _from_checkpoint(step: Path) -> tuple[Blueprint, State]:
    blueprint = Blueprint.from_manifest(checkpoint.read_manifest(step))
    return blueprint, run_folder.restore_state(step, params.shapes(blueprint.architecture))


def _summary(folder: Path, total: int) -> dict[str, Any]:
    best = checkpoint.steps(folder / checkpoint.BEST)
    manifest = checkpoint.read_manifest(best[-1]) if best else {}
    return {
        "steps": total,
        "best_step": manifest.get("step"),
        "dev_macro_f1": manifest.get("dev_macro_f1"),
    }


def train(config: ConfigDict, workdir: str | Path) -> dict[str, Any]:
    """Trains `config` in `workdir`. Called again, it resumes.

    Returns:
        `steps`, and the `best_step` with its `dev_macro_f1`.
    """
    _check(config)
    folder, settings = Path(workdir).expanduser(), config.to_dict()
    run_folder.require_same_run(folder, settings)
    store = DataStore(config.data.dir, config.data.manual_dir)
    choices = list(store.prepare(config.data.datasets))
    datasets = [read_dataset(config, store, choice) for choice in choices]
    fingerprints = {choice.name: store.fingerprint(choice) for choice in choices}

    # All that can fail through a user's mistake does so before the folder is touched.
    saved = checkpoint.steps(folder / checkpoint.LATEST)
    blueprint, state = _from_checkpoint(saved[-1]) if saved else _from_start(config, datasets)
    course = courses.course_for(config, blueprint, datasets)
    start, total = int(saved[-1].name) if saved else 0, course.total_steps
    with run_folder.claim(folder, settings, fingerprints):
        if checkpoint.steps(folder / checkpoint.LATEST) != saved:
            raise StanceError(f"Another process has just written {folder}. Run this again.")
        if start:
            log.info(f"Resuming {folder} at step {start} of {total}.")
        if start < total:
            manifest = blueprint.manifest(settings, list(fingerprints))
            with run_folder.RunWriter(folder, manifest, start) as recorder:
                loop.Loop(course, recorder).run(state, start)
    return _summary(folder, total)
