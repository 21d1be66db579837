"""Reads a transformers model, and refuses one that we do not support."""

import fnmatch
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors

from stance_jax.data.tokens import Tokenizer
from stance_jax.models import hub, params, weight_cache
from stance_jax.models.architecture import Architecture
from stance_jax.models.encoders import families, weight_names
from stance_jax.models.encoders.base import EncoderConfig
from stance_jax.models.mole import Mole
from stance_jax.models.params import Params
from stance_jax.runtime import files
from stance_jax.runtime.errors import StanceError

# Pre-training heads, index buffers, and the pooler that RoBERTa's classifier does not use.
_UNUSED = (
    "lm_head.*",
    "cls.*",
    "*embeddings.position_ids",
    "*embeddings.token_type_ids",
    "*pooler.dense.*",
)
_ALSO_UNUSED = {
    # A model may store both tables of positions, and read one. `_weight` is v3's generator's copy.
    "deberta-v2": (
        "lm_predictions.*",
        "mask_predictions.*",
        "*embeddings.position_embeddings.*",
        "*encoder.rel_embeddings.*",
        "*embeddings.word_embeddings._weight",
    ),
    "modernbert": ("decoder.*",),
}


@dataclass(frozen=True)
class Pretrained:
    """A model that we support, as far as can be told before its weights are fetched."""

    source: hub.Source
    folder: Path  # The encoder's.
    settings: dict[str, Any]  # Its config.json.
    config: EncoderConfig
    max_length: int

    @property
    def identity(self) -> str:
        """Changes when its files do, and is the same for a faithful copy on another host."""
        stats = {path.name: path.stat() for path in self.folder.iterdir()}
        return files.json_digest({n: (s.st_size, s.st_mtime_ns) for n, s in stats.items()})

    @property
    def version(self) -> str:
        """Of its weights on this disk. Unlike a file's own time, no copy can keep `st_ctime`."""
        stats = map(Path.stat, [self.folder / "config.json", *_weight_files(self.folder)])
        return files.json_digest([(s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in stats])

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

    def read(self, name: str, transposed: bool) -> np.ndarray:
        path, stored_name = self._sources[name]
        # Opened anew, so that the pages already read do not stay mapped beside their copies.
        with safetensors.safe_open(path, "numpy") as stored:
            tensor = stored.get_tensor(stored_name).astype(np.float32, copy=False)
        return tensor.T if transposed else tensor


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
    where = name if source.repository else folder / "config.json"
    config = families.from_transformers(settings, where)
    return Pretrained(source, folder, settings, config, _max_length(folder, config))


def _converted(model: Pretrained) -> Iterator[tuple[str, np.ndarray]]:
    """Every tensor in the files is either used or known to be unused."""
    folder, config = model.folder, model.config
    tensors = _Tensors(folder)
    expected = params.shapes(classifier(config, len(model.output_names)))
    prefix = families.FAMILIES[config.family].prefix
    has_prefix = any(tensor.startswith(prefix) for tensor in tensors.shapes)
    names = weight_names.tensors(config, expected, has_prefix)
    if not (model.is_classifier or any(t.startswith("classifier.") for t in tensors.shapes)):
        names = {  # Pre-training may have left a pooler.
            theirs: ours
            for theirs, ours in names.items()
            if ours[0].startswith("encoder.") or theirs in tensors.shapes
        }

    if missing := names.keys() - tensors.shapes.keys():
        raise StanceError(f"The weights in {folder} lack {_some(missing)}. Download them again.")
    spare = tensors.shapes.keys() - names.keys()
    unused = (*_UNUSED, *_ALSO_UNUSED.get(config.family, ()))
    if spare := {t for t in spare if not any(fnmatch.fnmatch(t, p) for p in unused)}:
        raise StanceError(
            f"The weights in {folder} hold tensors that its config.json does not account for: "
            f"{_some(spare)}. Check that both belong to one encoder or sequence classifier."
        )

    for theirs, ours in names.items():
        tensor = tensors.read(theirs, weight_names.is_transposed(ours[0]))
        *others, last = expected[ours[0]].shape
        if tensor.shape != (*others, last * len(ours)):
            raise StanceError(
                f"{theirs} in {folder} has shape {tensors.shapes[theirs]}, which does not fit "
                "config.json. Check that both belong to one model."
            )
        yield from zip(ours, np.split(tensor, len(ours), axis=-1), strict=True)


def load(model: Pretrained) -> Weights:
    model.source.fetch_weights()
    weights = weight_cache.load(model.folder, "float32", model.version, lambda: _converted(model))
    return Weights(weights, model.output_names if "labels.kernel" in weights else ())
