"""What decides a model's shapes, and what a model returns."""

from dataclasses import dataclass
from typing import NamedTuple

import jax

from stance_jax.models.encoder import EncoderConfig


@dataclass(frozen=True)
class Architecture:
    """Equal ones share their compiled programs."""

    encoder: EncoderConfig
    labels: int
    domains: int = 0  # One expert each, and a global one; 0 for no experts at all.
    adversary_classes: int = 0
    label_bias: bool = False
    sentences: int = 0  # SetFit's: how many mean-pooled texts the head reads. 0 for MoLE's kind.
    dtype: str = "float32"


class Outputs(NamedTuple):
    logits: jax.Array  # [E, B, L]; the global branch is last
    pooled: jax.Array  # [B, D] of the global branch
    adversary_logits: jax.Array | None  # [B, datasets]
