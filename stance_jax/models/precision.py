"""A model in the precision that a user asks for, to predict with."""

import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from stance_jax.data import batches, packing
from stance_jax.data.tokens import Tokens
from stance_jax.models import forward, int8, lora, processor, weight_cache
from stance_jax.models.architecture import Architecture
from stance_jax.models.forward import Placed
from stance_jax.models.params import Params
from stance_jax.runtime import sharding
from stance_jax.runtime.log import log

# At this drift, about one tweet in fifty changes its label.
MOST_DRIFT = 0.05
_DRIFT = "drift"
_CALIBRATION_TOKENS = 1024


class Conversion(NamedTuple):
    precision: str
    placed: Placed
    originals: Params

    def is_of(self, weights: Params) -> bool:
        """Not once a user has put in weights of their own."""
        return all(weights[name] is weight for name, weight in self.originals.items())


@dataclass(frozen=True)
class Original:
    architecture: Architecture
    weights: Params
    source: Path
    version: str  # Changes when the weights do.
    samples: Callable[[], tuple[Tokens, Tokens]]  # To fit int8's scales on, and to check on.

    def in_precision(self, asked: str) -> Conversion:
        is_cpu = jax.default_backend() == "cpu"
        if asked == "auto":
            native = {sharding.compute_dtype(asked)} - {"float32"}
            for precision in processor.faster_than_float32() if is_cpu else native:
                placed, drift = self._converted(precision)
                if drift <= MOST_DRIFT:
                    return Conversion(precision, placed, dict(self.weights))
                log.info(f"{precision} would be faster, but changes this model's results.")
        precision = "float32" if asked == "auto" else asked
        if is_cpu and precision not in ("float32", *processor.faster_than_float32()):
            log.info(f"On this processor {precision} saves little or no time.")
        placed, drift = self._converted(precision)
        if not drift <= MOST_DRIFT:
            log.warning(
                f"In {precision} this model's results differ from float32's by {drift:.2f}, which "
                "is enough to change labels. Use --precision=float32 to be sure of them."
            )
        return Conversion(precision, placed, dict(self.weights))

    def _converted(self, precision: str) -> tuple[Placed, float]:
        dtype = precision
        if precision == "int8":
            is_cpu = jax.default_backend() == "cpu"
            dtype = processor.fastest_float() if is_cpu else sharding.compute_dtype("auto")
        architecture = dataclasses.replace(self.architecture, dtype=dtype, lora_rank=0)
        if precision == "float32" and not self.architecture.lora_rank:
            return Placed(architecture, self.weights), 0

        def placed_with(changed: Params) -> Placed:
            kept = {name: w for name, w in self.weights.items() if not lora.is_adapter(name)}
            weights = sharding.REPLICATED.place_state(kept | changed)
            if precision == "int8":
                return Placed(int8.Quantized.for_weights(architecture, changed), weights)
            return Placed(architecture, weights)

        def convert() -> Iterator[tuple[str, Any]]:
            changed = self._changed(architecture, precision)
            yield from changed.items()
            drift = 0 if precision == "float32" else self._drift(placed_with(changed))
            yield _DRIFT, np.array([drift], np.float32)

        changed = weight_cache.load(self.source, f"{precision}-{dtype}", self.version, convert)
        drift = float(changed.pop(_DRIFT)[0])
        return placed_with(changed), drift

    def _changed(self, architecture: Architecture, precision: str) -> Params:
        plain = lora.merged(self.weights)
        changed = {name: w for name, w in plain.items() if w is not self.weights[name]}
        if precision != "float32":
            log.info(f"Converting the model to {precision}, once.")
        if precision == "int8":
            tokens = self.samples()[0]
            layout = next(batches.inference_layouts(tokens, _CALIBRATION_TOKENS, 1))
            exact = dataclasses.replace(architecture, dtype="float32")
            changed |= int8.quantize(exact, plain, packing.gather(layout, tokens.ids, tokens.types))
        for name, weight in (plain | changed).items():
            is_kernel = name.startswith("encoder.layers.") and name.endswith(".kernel")
            if is_kernel and architecture.dtype == "bfloat16" and weight.dtype == np.float32:
                changed[name] = np.asarray(weight).astype(jnp.bfloat16)
        return changed

    def _drift(self, reduced: Placed) -> float:
        """The mean change of a logit or, with no classifier, the relative change of a vector."""
        architecture, tokens = self.architecture, self.samples()[1]
        both = Placed(dataclasses.replace(architecture, dtype="float32"), self.weights), reduced
        if architecture.labels > 1 and not architecture.sentences:
            every = np.ones(architecture.labels, bool)
            exact, found = (one.start(forward.log_probs, tokens, every)() for one in both)
            change = found - exact
            return float(np.abs(change - change.mean(1, keepdims=True)).mean())
        exact, found = (one.start(forward.mean_token, tokens)() for one in both)
        return float(np.linalg.norm(found - exact) / np.linalg.norm(exact))
