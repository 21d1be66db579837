"""A `universal` run halfway back to the NLI model that it started from."""

from pathlib import Path

import numpy as np

from stance_jax import checkpoint, files
from stance_jax.errors import StanceError
from stance_jax.inference.loading import Located
from stance_jax.inference.network import Network
from stance_jax.log import log
from stance_jax.models.params import Params
from stance_jax.training.start import Start


def halfway(first: Params, last: Params) -> Params:
    return {name: (np.asarray(first[name]) + np.asarray(last[name])) / 2 for name in last}


def with_start(run: Located) -> Network:
    """A run does not store its first weights, so they are made again from its starting model."""
    trained = run.open().network
    blueprint, name = trained.blueprint, run.manifest.get("started_from")
    if not name or not blueprint.task.group_vectors or blueprint.task.experts:
        raise StanceError(
            f"{run.name} cannot be averaged: that needs a run whose head began as its starting "
            "model's, such as one of the recipe universal."
        )
    if run.manifest.get("is_averaged"):
        raise StanceError(f"{run.name} is averaged already.")
    is_pinned = blueprint.base_model.startswith(f"{name.partition('@')[0]}@")
    start = Start.load(blueprint.base_model if is_pinned else name)
    first = start.first_weights(blueprint, run.manifest["config"]["seed"])
    is_alike = all(first[key].shape == weight.shape for key, weight in trained.weights.items())
    if not start.group_outputs or start.encoder.layers != blueprint.encoder.layers or not is_alike:
        raise StanceError(f"{name} is no NLI model, or no longer the one that {run.name} began as.")
    return Network(blueprint, halfway(first, trained.weights))


def write(run: Located, folder: Path) -> None:
    files.require_unused(folder)
    weights = with_start(run).weights
    outdated = ("digest", "dev_macro_f1")
    manifest = {key: value for key, value in run.manifest.items() if key not in outdated}
    with (
        files.whole(files.absolute(folder)) as draft,
        checkpoint.Writer(draft / checkpoint.BEST, keep=1) as writer,
    ):
        writer.save(manifest["step"], manifest | {"is_averaged": True}, params=weights)
    log.info(f"Wrote {folder}.")
