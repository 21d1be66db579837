"""Trains a recipe in a workdir, from its start or from its last checkpoint."""

import importlib
import zlib
from pathlib import Path
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from stance_jax import checkpoint, files, hosts
from stance_jax import config as config_lib
from stance_jax.errors import StanceError, advising_on_memory
from stance_jax.log import log
from stance_jax.models import params
from stance_jax.training import loop, run_folder, step
from stance_jax.training.course import Prepared
from stance_jax.training.run_writer import RunWriter

# By `task.name`: the module of this package whose `prepare(config, saved)` gives a `Prepared`.
_PREPARERS = {
    "stance": "start",
    "setfit": "start",
    "target_entity": "grounding.classifiers",
    "sentiment": "grounding.classifiers",
    "vague_text": "grounding.classifiers",
    "dcf_links": "grounding.links",
    "par": "grounding.actors",
}
_MEMORY_ADVICE = (
    "Set train.remat=True or, on several devices, train.fsdp=True. In a new workdir, you can also "
    "raise train.accumulate, or lower train.batch_size or data.max_length."
)


def checked(config: ConfigDict) -> ConfigDict:
    if not isinstance(config, ConfigDict):
        raise StanceError(f"Give a config such as stance_jax.get_config('mole'), not {config!r}.")
    if "study" in config:
        raise StanceError("This config describes a study. Run it with `stance-jax study`.")
    return config_lib.checked(config)


def prepare(config: ConfigDict, saved: list[Path]) -> Prepared:
    module = importlib.import_module(f"stance_jax.training.{_PREPARERS[config.task.name]}")
    return module.prepare(config, saved[-1] if saved else None)


def _require_hosts_alike(config: ConfigDict, prepared: Prepared, start: int) -> None:
    weights = {
        name: zlib.crc32(np.ascontiguousarray(w).data) for name, w in prepared.first_weights.items()
    }
    shared = {
        "their config": [config_lib.deciding(config.to_dict()), config.train.to_dict()],
        "their data": prepared.fingerprints,
        "the last checkpoint in their workdir": start,
        "the model that they start from": weights,
    }
    for what, value in shared.items():
        hosts.require_equal(files.json_digest(value), what)


def _first_state(prepared: Prepared, saved: list[Path]) -> step.State:
    course = prepared.course
    if saved:
        like = params.shapes(course.architecture)
        return run_folder.restore_state(saved[-1], like, course.placement)
    state = step.start_state(prepared.first_weights, course.placement)
    prepared.first_weights.clear()  # The state has its own copy.
    return state


def _summary(folder: Path, total: int) -> dict[str, Any]:
    best = checkpoint.steps(folder / checkpoint.BEST)
    manifest = checkpoint.read_manifest(best[-1]) if best else {}
    return {
        "steps": total,
        "best_step": manifest.get("step"),
        "dev_macro_f1": manifest.get("dev_macro_f1"),
    }


@hosts.reporting_lost_peers()
@advising_on_memory(_MEMORY_ADVICE)
def train(config: ConfigDict, workdir: str | Path) -> dict[str, Any]:
    """Trains `config` in `workdir`. Called again, it resumes.

    After `jax.distributed.initialize`, call it on every host, with a workdir that they share.

    Returns:
        `steps`, and the `best_step` with its `dev_macro_f1`.
    """
    config = checked(config)
    folder, settings = files.location(workdir), config.to_dict()
    # All that can fail through a user's mistake does so before the folder is touched.
    with hosts.failing_together():
        run_folder.require_same_run(folder, settings)
        saved = checkpoint.steps(folder / checkpoint.LATEST)
    prepared = prepare(config, saved)
    start, total = int(saved[-1].name) if saved else 0, prepared.course.total_steps
    if jax.process_count() > 1:
        _require_hosts_alike(config, prepared, start)
    state = _first_state(prepared, saved)
    with run_folder.claim(folder, settings, prepared.fingerprints, prepared.base_model):
        if checkpoint.steps(folder / checkpoint.LATEST) != saved:
            raise StanceError(f"Another process has just written {folder}. Run this again.")
        if start:
            log.info(f"Resuming {folder} at step {start} of {total}.")
        elif prepared.frozen:
            with checkpoint.Writer(folder / checkpoint.FROZEN, keep=1) as writer:
                writer.save(0, prepared.frozen[0], params=prepared.frozen[1])
        if start < total:
            with RunWriter(folder, prepared.manifest, start) as recorder:
                loop.Loop(prepared.course, recorder).run(state, start)
    return _summary(folder, total)
