"""Trains a recipe in a workdir, from its start or from its last checkpoint."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from stance_jax import checkpoint
from stance_jax import config as config_lib
from stance_jax.data import catalog
from stance_jax.data.store import DataStore
from stance_jax.data.tokens import Tokenizer
from stance_jax.errors import StanceError
from stance_jax.inference.network import Blueprint
from stance_jax.log import log
from stance_jax.models import params, pretrained
from stance_jax.records import Dataset
from stance_jax.training import loop, run_folder
from stance_jax.training.step import State


def _check(config: ConfigDict) -> None:
    if not isinstance(config, ConfigDict):
        raise StanceError(f"Give a config such as stance_jax.get_config('mole'), not {config!r}.")
    if "study" in config:
        raise StanceError("This config describes a study. Run it with `stance-jax study`.")
    config_lib.check(config)
    catalog.require_one_variant_each(config.data.datasets)


def _read(config: ConfigDict, store: DataStore, choice: catalog.Choice) -> Dataset:
    train_split = store.read(choice, "train", config.data.train_limit)
    return Dataset(
        choice.spec.label_set, train_split, store.read(choice, "dev", config.data.eval_limit)
    )


def _from_pretrained(
    config: ConfigDict, datasets: list[Dataset]
) -> tuple[Blueprint, Callable[[], State]]:
    source = pretrained.load(config.model.encoder)
    tokenizer = Tokenizer(source.folder, source.config.vocabulary, source.config.token_types)
    label_sets = [dataset.label_set for dataset in datasets]
    blueprint = Blueprint.from_config(config.to_dict(), label_sets, source.config, tokenizer)

    def state() -> State:
        weights = params.initialise(blueprint.architecture, config.seed, source.encoder_params())
        source.params.clear()  # Training works on a copy.
        return loop.start_state(weights)

    return blueprint, state


def _from_checkpoint(step: Path) -> tuple[Blueprint, Callable[[], State]]:
    blueprint = Blueprint.from_manifest(checkpoint.read_manifest(step))
    return blueprint, lambda: run_folder.restore_state(step, params.shapes(blueprint.architecture))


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
    datasets = [_read(config, store, choice) for choice in choices]
    fingerprints = {choice.name: store.fingerprint(choice) for choice in choices}
    total = loop.total_steps(config, datasets)

    # All that can fail through a user's mistake does so before the folder is touched.
    saved = checkpoint.steps(folder / checkpoint.LATEST)
    blueprint, state = _from_checkpoint(saved[-1]) if saved else _from_pretrained(config, datasets)
    start = int(saved[-1].name) if saved else 0
    with run_folder.claim(folder, settings, fingerprints):
        if start:
            log.info(f"Resuming {folder} at step {start} of {total}.")
        first_state = state()  # Also of a finished run, whose damage should not pass in silence.
        if start < total:
            manifest = blueprint.manifest(settings, list(fingerprints))
            with run_folder.Recorder(folder, manifest, start) as recorder:
                loop.Loop(config, blueprint, datasets, recorder).run(first_state, start)
    return _summary(folder, total)
