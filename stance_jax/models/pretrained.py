"""Reads a transformers model, and refuses one that we do not support."""

import fnmatch
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import safetensors

from stance_jax.data.tokens import Tokenizer
from stance_jax.models import hub, params
from stance_jax.models.architecture import Architecture
from stance_jax.models.encoders import weight_names
from stance_jax.models.encoders.bert import ACTIVATIONS, EncoderConfig
from stance_jax.models.mole import Mole
from stance_jax.models.params import Params
from stance_jax.runtime import environment, files
from stance_jax.runtime.errors import StanceError, unknown

# Pre-training heads, index buffers, and the pooler that RoBERTa's classifier does not use.
_UNUSED = (
    "lm_head.*",
    "cls.*",
    "*embeddings.position_ids",
    "*embeddings.token_type_ids",
    "*pooler.dense.*",
)
# What transformers assumes where a config is silent.
_DEFAULT_SETTINGS: dict[str, Any] = {
    "hidden_act": "gelu",
    "layer_norm_eps": 1e-12,
    "type_vocab_size": 2,
    "hidden_dropout_prob": 0.1,
    "attention_probs_dropout_prob": 0.1,
    "pad_token_id": 1,
}


@dataclass(frozen=True)
class Pretrained:
    """A model that we support, as far as can be told before its weights are fetched."""

    source: hub.Source
    folder: Path  # The encoder's.
    settings: dict[str, Any]  # Its config.json.
    config: EncoderConfig
    max_length: int

    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self.folder, self.config.vocabulary, self.config.token_types)

    @property
    def is_classifier(self) -> bool:
        classes = self.settings.get("architectures") or []
        return any(name.endswith("SequenceClassification") for name in classes)

    @property
    def output_names(self) -> tuple[str, ...]:
        """Of its classifier, if it has one."""
        named = self.settings.get("id2label") or {"0": "LABEL_0", "1": "LABEL_1"}
        return tuple(named[index] for index in sorted(named, key=int))


class Weights(NamedTuple):
    params: Params
    labels: tuple[str, ...]  # Of its classifier; none for a bare encoder.


def _encoder_folder(folder: Path) -> Path:
    """Where a sentence-transformers folder keeps its encoder. We pool by the mean, so it must."""
    if not (folder / "modules.json").is_file():
        return folder
    paths = {
        m["type"].rpartition(".")[2]: m["path"] for m in files.read_json(folder / "modules.json")
    }
    pooling_file = folder / paths.get("Pooling", "1_Pooling") / "config.json"
    pooling = files.read_json(pooling_file) if pooling_file.is_file() else {}
    modes = {key for key, is_on in pooling.items() if key.startswith("pooling_mode_") and is_on}
    is_mean = (
        modes <= {"pooling_mode_mean_tokens"} and pooling.get("pooling_mode", "mean") == "mean"
    )
    if not is_mean or paths.keys() - {"Transformer", "Pooling", "Normalize"}:
        raise StanceError(
            f"{folder} is a sentence-transformers model that does more than take the mean of its "
            "tokens, which is all that we support. Choose another."
        )
    return folder / paths.get("Transformer", "")


def _max_length(folder: Path, config: EncoderConfig) -> int:
    """A sentence-transformers model may have been trained on less than its encoder can read."""
    path = folder / "sentence_bert_config.json"
    stated = files.read_json(path).get("max_seq_length") if path.is_file() else None
    return min(stated or config.max_length, config.max_length)


def _encoder_config(settings: dict[str, Any], source: Path | str) -> EncoderConfig:
    settings = _DEFAULT_SETTINGS | settings
    family = str(settings.get("model_type"))
    if family not in weight_names.FAMILIES:
        raise unknown(f"model type in {source}:", family, weight_names.FAMILIES)
    if settings["hidden_act"] not in ACTIVATIONS:
        raise unknown(f"activation in {source}:", settings["hidden_act"], ACTIVATIONS)
    is_absolute = settings.get("position_embedding_type") in (None, "absolute")
    if settings.get("is_decoder") or not is_absolute:
        raise StanceError(f"{source} is not an encoder with absolute positions. Choose another.")
    if absent := [name for name in weight_names.SETTINGS.values() if name not in settings]:
        raise StanceError(f"{source} lacks {', '.join(absent)}. Use the model's own config.json.")
    return EncoderConfig(
        first_position=0 if family == "bert" else settings["pad_token_id"] + 1,
        **{ours: settings[theirs] for ours, theirs in weight_names.SETTINGS.items()},
    )


def _weight_files(folder: Path) -> list[Path]:
    index = folder / "model.safetensors.index.json"
    if (folder / "model.safetensors").is_file():
        return [folder / "model.safetensors"]
    if index.is_file():
        return [folder / n for n in sorted(set(files.read_json(index)["weight_map"].values()))]
    raise hub.Unavailable(
        f"{folder} has no model.safetensors. If its download was cut short, try again with a "
        "connection. Pickled weights are never read: load the model in transformers and call "
        "save_pretrained."
    )


class _Tensors:
    """The tensors of a model's files under their current names, read one at a time."""

    def __init__(self, folder: Path):
        self._sources: dict[str, tuple[Path, str]] = {}
        self.shapes: dict[str, tuple[int, ...]] = {}
        for path in _weight_files(folder):
            try:
                with safetensors.safe_open(path, "numpy") as stored:
                    for old in stored.keys():  # noqa: SIM118 (it is no dict)
                        name = old.replace(".gamma", ".weight").replace(".beta", ".bias")
                        self._sources[name] = (path, old)
                        self.shapes[name] = tuple(stored.get_slice(old).get_shape())
            except safetensors.SafetensorError as error:
                raise StanceError(f"{path} is damaged ({error}). Download it again.") from None

    def read(self, name: str, transposed: bool) -> Any:
        path, stored_name = self._sources[name]
        # Opened anew, so that the pages already read do not stay mapped beside their copies.
        with safetensors.safe_open(path, "numpy") as stored:
            tensor = stored.get_tensor(stored_name).astype(np.float32, copy=False)
        return jax.device_put(tensor.T if transposed else tensor).block_until_ready()


def _some(names: Iterable[str]) -> str:
    ordered = sorted(names)
    return ", ".join(ordered[:4]) + (f" and {len(ordered) - 4} more" if len(ordered) > 4 else "")


def classifier(config: EncoderConfig, labels: int) -> Architecture:
    """What a transformers sequence classifier is here."""
    return Architecture(Mole, config, max(labels, 1), label_bias=True)


def describe(name: str) -> Pretrained:
    source = hub.find(name)
    folder = _encoder_folder(source.folder)
    if not (folder / "config.json").is_file():
        raise StanceError(
            f"{folder} holds neither a checkpoint nor a transformers config.json. "
            "Name a finished run or a model's folder."
        )
    settings = files.read_json(folder / "config.json")
    config = _encoder_config(settings, name if source.repository else folder / "config.json")
    return Pretrained(source, folder, settings, config, _max_length(folder, config))


def load(model: Pretrained) -> Weights:
    """Every tensor in the files is either used or known to be unused."""
    model.source.fetch_weights()
    folder, config = model.folder, model.config
    tensors = _Tensors(folder)
    prefix = weight_names.FAMILIES[config.family][0]
    if not any(tensor.startswith(prefix) for tensor in tensors.shapes):
        prefix = ""

    names = weight_names.encoder_names(config, prefix)
    has_head = model.is_classifier or any(t.startswith("classifier.") for t in tensors.shapes)
    if labels := model.output_names if has_head else ():
        names |= weight_names.classifier_names(config, prefix)
    elif config.family == "bert" and f"{prefix}pooler.dense.weight" in tensors.shapes:
        names |= weight_names.pooler_names(prefix)  # RoBERTa's was never trained.

    if missing := set(names.values()) - tensors.shapes.keys():
        raise StanceError(f"The weights in {folder} lack {_some(missing)}. Download them again.")
    spare = tensors.shapes.keys() - set(names.values())
    if spare := {t for t in spare if not any(fnmatch.fnmatch(t, p) for p in _UNUSED)}:
        raise StanceError(
            f"The weights in {folder} hold tensors that its config.json does not account for: "
            f"{_some(spare)}. Check that both belong to one encoder or sequence classifier."
        )

    expected = params.shapes(classifier(config, len(labels)))
    loaded = {}
    for ours, theirs in names.items():
        loaded[ours] = tensors.read(theirs, weight_names.is_transposed(ours))
        if loaded[ours].shape != expected[ours].shape:
            raise StanceError(
                f"{theirs} in {folder} has shape {tensors.shapes[theirs]}, which does not fit "
                "config.json. Check that both belong to one model."
            )
    environment.return_freed_memory()
    return Weights(loaded, labels)
