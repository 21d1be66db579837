"""What decides a model's shapes, and what a model returns."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import nnx

from stance_jax.models import draws
from stance_jax.models.encoders.base import Encoder, EncoderConfig


@dataclass(frozen=True)
class Architecture:
    """Equal ones share their compiled programs."""

    module: type[nnx.Module]  # Built as module(architecture, rngs).
    encoder: EncoderConfig
    labels: int
    domains: int = 0  # One expert each, and a global one; 0 for no experts at all.
    adversary_classes: int = 0
    label_bias: bool = False
    sentences: int = 0  # SetFit's: how many mean-pooled texts the head reads. 0 for MoLE's kind.
    dtype: str = "float32"
    # Where a label's vector is its group's plus an offset: each output's group, as an output.
    groups: tuple[int, ...] = ()
    remat: bool = False  # Whether layers are computed again for the gradient, to save memory.
    lora_rank: int = 0
    settings: tuple[tuple[str, Any], ...] = ()  # The task's own keys, for a user's module.
    lora_layers: int = 0  # How many have an adapter, from the top. 0 for all.

    @property
    def adapted_layers(self) -> int:
        layers = self.encoder.layers
        return min(self.lora_layers or layers, layers) if self.lora_rank else 0

    def build(self, rngs: nnx.Rngs) -> nnx.Module:
        return self.module(self, rngs)  # type: ignore[call-arg]

    def build_encoder(self, rngs: nnx.Rngs) -> Encoder:
        """As a module's attribute `encoder`, it gets the pretrained weights."""
        adapted = self.adapted_layers
        ranks = (0,) * (self.encoder.layers - adapted) + (self.lora_rank,) * adapted
        return draws.by_name(self.encoder.encoder(self.dtype, rngs, self.remat, ranks), draws.BERT)

    def with_groups(self, columns: Any) -> Any:  # [..., L] -> [..., L]
        """Adds to each label's column, of logits or of weights, that of its group."""
        if not self.groups:
            return columns
        groups = np.array(self.groups)
        return columns + columns[..., groups] * (groups != np.arange(self.labels))


class Outputs(NamedTuple):
    logits: jax.Array  # [E, B, L]; the global branch is last
    pooled: jax.Array  # [B, D] of the global branch
    adversary_logits: jax.Array | None = None  # [B, datasets]
