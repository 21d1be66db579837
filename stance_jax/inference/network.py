"""A model with its weights and tokenizer, run over any number of texts."""

import collections
import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import jax
import numpy as np
import scipy.special

from stance_jax import compilation, sharding
from stance_jax.config import completed
from stance_jax.data import batches, packing
from stance_jax.data.tokens import Tokenizer, Tokens
from stance_jax.errors import StanceError
from stance_jax.models import params, setfit
from stance_jax.models.architecture import Architecture
from stance_jax.models.attention import MASKED
from stance_jax.models.encoder import EncoderConfig
from stance_jax.models.mole import Mole
from stance_jax.models.packed import Packed
from stance_jax.models.params import Buildable, Params
from stance_jax.records import LabelSet
from stance_jax.sharding import REPLICATED, Placement
from stance_jax.tasks import stance
from stance_jax.tasks.stance import StanceTask

_TOKENS_PER_BATCH = {"cpu": 512}  # Larger batches ran slower in benchmarks/speed.
_TOKENS_PER_ACCELERATOR_BATCH = 16384
# How far the host may run ahead. JAX itself blocks at 32. A CPU would be slow to stop.
_BATCHES_IN_FLIGHT = {"cpu": 2}
_ACCELERATOR_BATCHES_IN_FLIGHT = 30

_Result = TypeVar("_Result")
Pending = Callable[[], _Result]  # Work that the device has begun. Calling it waits for the result.


def _log_probs(model: Mole, packed: Packed, mask: jax.Array) -> jax.Array:  # [B, L]
    return stance.mix(stance.branch_log_probs(model(packed).logits, mask))


def pooled(model: Mole, packed: Packed) -> jax.Array:  # [B, D]
    return model(packed).pooled


def mean_token(model: Mole, packed: Packed) -> jax.Array:  # [B, D]
    return model.encoder.mean(packed)


def first_token(model: Mole, packed: Packed) -> jax.Array:  # [B, D]
    return model.encoder.first_tokens(packed).astype(np.float32)


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def apply(
    head: Callable, architecture: Buildable, placement: Placement, weights: Params, *inputs: Any
) -> Any:
    """`head(model, *inputs)`, whole on every host."""
    with placement.tracing(architecture.dtype):
        output = head(params.bind(architecture, weights), *inputs)
    return jax.lax.with_sharding_constraint(output, placement.replicated)


@dataclass(frozen=True)
class Blueprint:
    """A model without its weights. A checkpoint's manifest holds all of it."""

    task: StanceTask
    encoder: EncoderConfig
    tokenizer: Tokenizer
    max_length: int
    dtype: str = "auto"
    base_model: str = ""  # The pretrained model that it comes from: NAME@REVISION, or a folder.

    def __post_init__(self) -> None:
        compilation.enable_cache()
        if not 8 <= self.max_length <= self.encoder.max_length:
            raise StanceError(
                f"max_length is {self.max_length}, but this encoder reads from 8 to "
                f"{self.encoder.max_length} tokens."
            )

    @classmethod
    def from_config(
        cls,
        config: Mapping[str, Any],
        label_sets: Sequence[LabelSet],
        encoder: EncoderConfig,
        tokenizer: Tokenizer,
        base_model: str = "",
    ) -> "Blueprint":
        if not config["model"]["attention_dropout"]:
            encoder = dataclasses.replace(encoder, attention_dropout=0.0)
        task = StanceTask.from_config(config, label_sets)
        max_length, dtype = config["data"]["max_length"], config["model"]["dtype"]
        return cls(task, encoder, tokenizer, max_length, dtype, base_model)

    @classmethod
    def from_manifest(cls, manifest: Mapping[str, Any]) -> "Blueprint":
        encoder = EncoderConfig(**manifest["encoder"])
        tokenizer = Tokenizer.from_files(
            manifest["tokenizer"], encoder.vocabulary, encoder.token_types
        )
        label_sets = [LabelSet.from_dict(stored) for stored in manifest["label_sets"]]
        config, base_model = completed(manifest["config"]), manifest.get("base_model", "")
        return cls.from_config(config, label_sets, encoder, tokenizer, base_model)

    def manifest(self, config: Mapping[str, Any], datasets: Sequence[str]) -> dict[str, Any]:
        return {
            "config": {**config, "data": {**config["data"], "max_length": self.max_length}},
            "base_model": self.base_model,
            "datasets": list(datasets),
            "encoder": dataclasses.asdict(self.encoder),
            "label_sets": [dataclasses.asdict(label_set) for label_set in self.task.label_sets],
            "tokenizer": self.tokenizer.to_files(),
        }

    @functools.cached_property
    def architecture(self) -> Architecture:
        return self.task.architecture(self.encoder, sharding.compute_dtype(self.dtype))

    def encode(
        self, texts: Sequence[str], targets: Sequence[str], keep_target: bool = False
    ) -> Tokens:
        return self.tokenizer.encode(texts, targets, self.max_length, keep_target)

    def sentence_inputs(
        self, texts: Sequence[str], seconds: Sequence[str]
    ) -> list[tuple[str, str]]:
        """What SetFit encodes: each row as one input or, for a bi-encoder, as two in a row."""
        rows = list(zip(texts, seconds, strict=True))
        return [(side, "") for row in rows for side in row] if self.task.sentences == 2 else rows


class Network:
    def __init__(self, blueprint: Blueprint, weights: Params, placement: Placement = REPLICATED):
        self.blueprint, self._placement = blueprint, placement
        self.weights = placement.place_state(weights)

    def run(
        self,
        head: Callable,
        tokens: Tokens,
        *constants: np.ndarray,
        on_progress: Callable[[int], object] = lambda done: None,
    ) -> np.ndarray:
        """`head`'s output for each example, in order."""
        return self._start(head, tokens, constants, on_progress)()

    def start_log_probs(
        self,
        texts: Sequence[str],
        seconds: Sequence[str],
        mask: np.ndarray,
        keep_target: bool = False,
        on_progress: Callable[[float], object] = lambda done: None,
    ) -> Pending[tuple[np.ndarray, np.ndarray]]:
        """The [N, L] log-probabilities over the outputs in `mask`, and which rows were cut."""
        if self.blueprint.task.sentences:
            features = self._start_sentence_features(texts, seconds, on_progress)
            return lambda: self._by_linear_head(*features(), mask)
        tokens = self.blueprint.encode(texts, seconds, keep_target)
        pending = self._start(_log_probs, tokens, (mask,), on_progress)
        return lambda: (pending(), tokens.was_cut)

    def sentence_features(self, texts: Sequence[str], seconds: Sequence[str]) -> np.ndarray:
        """What SetFit's head reads of each row."""
        return self._start_sentence_features(texts, seconds, lambda done: None)()[0]

    def vectors(self, head: Callable, texts: Sequence[str]) -> np.ndarray:  # [N, D]
        if not texts:
            return np.zeros((0, self.blueprint.encoder.width), np.float32)
        return self.run(head, self.blueprint.encode(texts, [""] * len(texts)))

    def _start(
        self,
        head: Callable,
        tokens: Tokens,
        constants: Sequence[np.ndarray],
        on_progress: Callable[[int], object],
    ) -> Pending[np.ndarray]:
        """Returns with batches still queued on the device, so that the host can work meanwhile."""
        backend, placement = jax.default_backend(), self._placement
        budget = _TOKENS_PER_BATCH.get(backend, _TOKENS_PER_ACCELERATOR_BATCH)
        lead = _BATCHES_IN_FLIGHT.get(backend, _ACCELERATOR_BATCHES_IN_FLIGHT)
        architecture, order, parts = self.blueprint.architecture, [], []
        queued: collections.deque[tuple[packing.Layout, jax.Array]] = collections.deque()

        def collect(leave: int) -> None:
            while len(queued) > leave:
                layout, output = queued.popleft()
                order.append(layout.examples[layout.is_real])
                parts.append(np.asarray(output)[layout.is_real])
                on_progress(len(order[-1]))

        def finish() -> np.ndarray:
            collect(leave=0)
            return np.concatenate(parts)[np.argsort(np.concatenate(order))]

        for layout in batches.inference_layouts(tokens, budget, placement.data_size):
            share = packing.gather(sharding.own_share(layout), tokens.ids, tokens.types)
            packed = placement.place_batch(share)
            output = apply(head, architecture, placement, self.weights, packed, *constants)
            output.copy_to_host_async()  # Or the copy would wait behind later batches.
            queued.append((layout, output))
            collect(leave=lead)
        return finish

    def _start_sentence_features(
        self, texts: Sequence[str], seconds: Sequence[str], on_progress: Callable[[float], object]
    ) -> Pending[tuple[np.ndarray, np.ndarray]]:
        inputs = self.blueprint.sentence_inputs(texts, seconds)
        distinct = {pair: i for i, pair in enumerate(dict.fromkeys(inputs))}
        tokens = self.blueprint.encode(
            [text for text, _ in distinct], [second for _, second in distinct]
        )
        vectors = self._start(
            mean_token, tokens, (), lambda n: on_progress(n * len(texts) / len(distinct))
        )
        places = np.array([distinct[pair] for pair in inputs]).reshape(len(texts), -1).T
        was_cut = tokens.was_cut[places].any(0)
        return lambda: (setfit.head_features(list(vectors()[places])), was_cut)

    def _by_linear_head(
        self, features: np.ndarray, was_cut: np.ndarray, mask: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        head = {name: w for name, w in self.weights.items() if name.startswith("labels.")}
        head = jax.device_get(jax.device_put(head, self._placement.replicated))
        logits = features @ head["labels.kernel"] + head["labels.bias"]
        return scipy.special.log_softmax(np.where(mask, logits, MASKED), 1), was_cut
