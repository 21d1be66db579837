"""BERT (Devlin et al., 2019) and RoBERTa (Liu et al., 2019)."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from flax import nnx

from stance_jax.data.batches import RowWidths
from stance_jax.data.packed import Packed
from stance_jax.models import lora
from stance_jax.models.dropout import Key, dropout, subkey
from stance_jax.models.encoders.attention import SelfAttention
from stance_jax.models.encoders.base import (
    ACTIVATIONS,
    Encoder,
    EncoderConfig,
    Layer,
    Pooler,
    Ranks,
)


@dataclass(frozen=True)
class BertConfig(EncoderConfig):
    rows = RowWidths()

    def encoder(self, dtype: str, rngs: nnx.Rngs, remat: bool, ranks: Ranks) -> Encoder:
        return Bert(self, dtype, rngs, remat, ranks)

    def layer(self, depth: int, dtype: str, rngs: nnx.Rngs, rank: int = 0) -> Layer:
        return BertLayer(self, SelfAttention(self, dtype, rngs, rank), dtype, rngs, rank)

    def pooler(self, dtype: str, rngs: nnx.Rngs) -> Pooler:
        return Pooler(self.width, "tanh", dtype, rngs)


class BertLayer(Layer):
    def __init__(
        self, config: EncoderConfig, attention: SelfAttention, dtype: str, rngs: nnx.Rngs, rank: int
    ):
        self.config, self.attention = config, attention
        self.attention_norm = config.norm(dtype, rngs)
        self.up = lora.linear(config.width, config.mlp_width, rank, dtype, rngs)
        self.down = lora.linear(config.mlp_width, config.width, rank, dtype, rngs)
        self.output_norm = config.norm(dtype, rngs)

    def after_attention(
        self, x: jax.Array, attended: jax.Array, key: Key, numbers: jax.Array | None = None
    ) -> jax.Array:
        rate = self.config.dropout
        x = self.attention_norm(x + dropout(attended, rate, subkey(key, 1), numbers))
        inner = ACTIVATIONS[self.config.activation](self.up(x).astype(jnp.float32))
        return self.output_norm(x + dropout(self.down(inner), rate, subkey(key, 2), numbers))


class Bert(Encoder):
    def __init__(self, config: BertConfig, dtype: str, rngs: nnx.Rngs, remat: bool, ranks: Ranks):
        super().__init__(config, dtype, rngs, remat, ranks)
        self.positions = nnx.Embed(config.positions, config.width, rngs=rngs)
        self.types = nnx.Embed(config.token_types, config.width, rngs=rngs)
        self.norm = config.norm(dtype, rngs)

    def embed(self, words: jax.Array, packed: Packed, key: Key) -> jax.Array:
        x = words + self.types(packed.types)
        x = self.norm(x + self.positions(packed.positions + self.config.first_position))
        return dropout(x, self.config.dropout, key)
