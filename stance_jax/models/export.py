"""Writes our weights in the form that transformers loads."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import safetensors.numpy

from stance_jax.models.encoders import families, weight_names
from stance_jax.models.encoders.base import EncoderConfig
from stance_jax.models.params import Params
from stance_jax.runtime import files


def save(
    folder: Path, config: EncoderConfig, params: Params, labels: Sequence[str], pad_id: int
) -> None:
    """A sequence classifier or, with no labels, a bare encoder."""
    settings = families.to_transformers(config, pad_id)
    kind = "ForSequenceClassification" if labels else "Model"
    settings["architectures"] = [families.FAMILIES[config.family].class_name + kind]
    if labels:
        settings["id2label"] = dict(enumerate(labels))
        settings["label2id"] = {label: i for i, label in enumerate(labels)}
    else:
        params = {name: weight for name, weight in params.items() if name.startswith("encoder.")}

    tensors = {}
    for theirs, ours in weight_names.tensors(config, params, with_prefix=bool(labels)).items():
        weight = np.concatenate([params[name] for name in ours], axis=-1)
        tensors[theirs] = np.ascontiguousarray(
            weight.T if weight_names.is_transposed(ours[0]) else weight
        )
    files.write_json(folder / "config.json", settings)
    safetensors.numpy.save_file(tensors, folder / "model.safetensors", metadata={"format": "pt"})
    # safetensors writes a file that its owner alone may read.
    shutil.copymode(folder / "config.json", folder / "model.safetensors")
