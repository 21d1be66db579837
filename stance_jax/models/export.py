"""Writes our weights in the form that transformers loads."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import safetensors.numpy

from stance_jax.models.encoders import weight_names
from stance_jax.models.encoders.bert import EncoderConfig
from stance_jax.models.params import Params
from stance_jax.runtime import files


def save(folder: Path, config: EncoderConfig, params: Params, labels: Sequence[str]) -> None:
    """A sequence classifier or, with no labels, a bare encoder."""
    prefix, classifier = weight_names.FAMILIES[config.family]
    settings = {theirs: getattr(config, ours) for ours, theirs in weight_names.SETTINGS.items()}
    settings["pad_token_id"] = max(config.first_position - 1, 0)
    settings["architectures"] = [classifier.replace("ForSequenceClassification", "Model")]
    names = weight_names.encoder_names(config, prefix if labels else "")
    if labels:
        names |= weight_names.classifier_names(config, prefix)
        settings["architectures"] = [classifier]
        settings["id2label"] = dict(enumerate(labels))
        settings["label2id"] = {label: i for i, label in enumerate(labels)}

    tensors = {}
    for ours, theirs in names.items():
        weight = np.asarray(params[ours])
        tensors[theirs] = np.ascontiguousarray(
            weight.T if weight_names.is_transposed(ours) else weight
        )
    files.write_json(folder / "config.json", settings)
    safetensors.numpy.save_file(tensors, folder / "model.safetensors", metadata={"format": "pt"})
