"""A run as a transformers folder."""

from pathlib import Path

import numpy as np

from stance_jax import files
from stance_jax.inference.loading import Model, open_model
from stance_jax.inference.network import Network
from stance_jax.inference.readout import Readout
from stance_jax.log import log
from stance_jax.models import export, params
from stance_jax.models.params import Params


def _readout(model: Model) -> Readout | None:
    """The labels to export. None where one linear head cannot give them."""
    task = model.network.blueprint.task
    if task.experts or task.sentences or not task.outputs:
        return None
    if model.fitted.request.labels:  # `fit` kept the model untrained, with the user's labels.
        readout = model.readout(model.fitted.request)
        is_linear = all(len(sources) == 1 for sources in readout.sources.values())
        return readout if is_linear and len(readout.passes) == 1 else None
    names = [output.label if len(task.label_sets) == 1 else output.name for output in task.outputs]
    return Readout.in_one_pass(task.template, (), {name: [i] for i, name in enumerate(names)})


def _head(model: Network, readout: Readout) -> Params:
    kernel, bias = params.label_head(model.blueprint.architecture, model.weights).values()
    kept = [output for ((_, output),) in readout.sources.values()]
    return {"labels.kernel": kernel[:, kept], "labels.bias": np.float32(bias[kept] + readout.bias)}


def export_model(name: str | Path, output: Path) -> None:
    files.require_unused(output)
    model = open_model(name)
    blueprint, weights = model.network.blueprint, model.network.weights
    if readout := _readout(model):
        weights = weights | _head(model.network, readout)
        log.info(
            f"Give the classifier the text and then {readout.passes[0]!r}, as a pair cut to "
            f"{blueprint.max_length} tokens."
        )
        if blueprint.task.compares_pairs or model.fitted.request.pairs:
            log.info("For two texts, average the logits of both orders.")
        if blueprint.task.group_vectors:
            log.info("For labels of your own, compare the groups: positive, negative and so on.")
    else:
        log.info("This model's head has no equal in transformers: writing its encoder alone.")
    with files.whole(output.resolve()) as draft:
        draft.mkdir()
        export.save(draft, blueprint.encoder, weights, readout.labels if readout else [])
        blueprint.tokenizer.save(draft)
    log.info(f"Wrote {output}.")
