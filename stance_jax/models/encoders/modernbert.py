"""ModernBERT (Warner et al., 2024): rotary positions, local layers, gated MLPs and no biases."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from stance_jax.data.packed import Packed
from stance_jax.models import lora
from stance_jax.models.dropout import Key, dropout, subkey
from stance_jax.models.encoders.attention import SelfAttention, dot_scores, same_example
from stance_jax.models.encoders.base import (
    ACTIVATIONS,
    Encoder,
    EncoderConfig,
    Layer,
    Pooler,
    Ranks,
)

_QUERIES_AT_ONCE = 1024  # All the scores of 8,192 tokens would take 3 GB.


@dataclass(frozen=True)
class ModernBertConfig(EncoderConfig):
    """Its `dropout` is the classifier's."""

    local_layers: tuple[int, ...]
    window: int  # How far a local layer sees, on each side.
    global_theta: float
    local_theta: float
    embedding_dropout: float
    mlp_dropout: float
    pooling: str  # cls or mean
    pooler_activation: str

    def encoder(self, dtype: str, rngs: nnx.Rngs, remat: bool, ranks: Ranks) -> Encoder:
        return ModernBert(self, dtype, rngs, remat, ranks)

    def layer(self, depth: int, dtype: str, rngs: nnx.Rngs, rank: int = 0) -> Layer:
        return ModernLayer(self, depth, dtype, rngs, rank)

    def pooler(self, dtype: str, rngs: nnx.Rngs) -> Pooler:
        return NormedPooler(self, dtype, rngs)

    def with_expert_on_top(self) -> Self:
        """An expert sees the whole text, and is read at the first token."""
        local = tuple(depth for depth in self.local_layers if depth < self.layers)
        return dataclasses.replace(self, layers=self.layers + 1, local_layers=local, pooling="cls")


class NormedPooler(Pooler):
    def __init__(self, config: ModernBertConfig, dtype: str, rngs: nnx.Rngs):
        super().__init__(config.width, config.pooler_activation, dtype, rngs, bias=False)
        self.norm = config.norm("float32", rngs, bias=False)

    def __call__(self, inputs: jax.Array, *_: Any, **__: Any) -> jax.Array:
        return self.norm(super().__call__(inputs))


def _in_blocks(x: jax.Array, size: int, margin: int = 0) -> jax.Array:
    """[R, T, ...] -> [R * blocks, size, ...], each between `margin` of its neighbours."""
    blocks = -(-x.shape[1] // size)
    ends = margin * size, (blocks + margin) * size - x.shape[1]
    x = jnp.pad(x, ((0, 0), ends, *[(0, 0)] * (x.ndim - 2))).reshape(len(x), -1, size, *x.shape[2:])
    x = jnp.concatenate([x[:, i : i + blocks] for i in range(2 * margin + 1)], axis=2)
    return x.reshape(-1, *x.shape[2:])


class RotaryAttention(SelfAttention):
    config: ModernBertConfig

    def __init__(
        self, config: ModernBertConfig, is_local: bool, dtype: str, rngs: nnx.Rngs, rank: int
    ):
        super().__init__(config, dtype, rngs, rank, bias=False)
        self.is_local = is_local

    def mix(
        self, q: jax.Array, k: jax.Array, v: jax.Array, packed: Packed, key: Key, shared: Any
    ) -> jax.Array:
        q, k, window = self._rotated(q, packed), self._rotated(k, packed), self.config.window
        if self.is_local and packed.tokens > 3 * window:
            return self._nearby(q, k, v, packed.segments, key)
        if packed.tokens > _QUERIES_AT_ONCE and not self.is_local:
            return self._by_parts(q, k, v, packed.segments, key)
        columns = np.arange(packed.tokens)
        is_near = np.abs(columns[:, None] - columns) <= window if self.is_local else True
        return self.attend(q, k, v, same_example(packed) & is_near, key)

    def first_scores(self, x: jax.Array, packed: Packed, key: Key, shared: Any) -> jax.Array:
        q = self.split(self.query(packed.at_starts(x)))  # Position 0 is not rotated.
        return dot_scores(q, self._rotated(self.split(self.key(x)), packed)).swapaxes(1, 2)

    def first_mask(self, packed: Packed) -> jax.Array:
        is_near = (packed.positions <= self.config.window)[:, None] if self.is_local else True
        return packed.slot_mask() & is_near

    def _rotated(self, x: jax.Array, packed: Packed) -> jax.Array:  # [R, T, H, D / H]
        size = x.shape[-1]
        theta = self.config.local_theta if self.is_local else self.config.global_theta
        # Rounded to float32 where the trained model's were, since a far angle magnifies that.
        rates = 1 / np.float32(theta ** (np.arange(0, size, 2) / size))
        angles = np.arange(packed.tokens, dtype=np.float32)[:, None] * rates
        cos, sin = (jnp.asarray(f(angles))[packed.positions][:, :, None] for f in (np.cos, np.sin))
        a, b = jnp.split(x, 2, axis=-1)
        return jnp.concatenate([a * cos - b * sin, b * cos + a * sin], axis=-1).astype(x.dtype)

    def _nearby(
        self, q: jax.Array, k: jax.Array, v: jax.Array, segments: jax.Array, key: Key
    ) -> jax.Array:
        """A block of queries, one window long, needs its own keys and its two neighbours'."""
        size = self.config.window
        keys, values, theirs = (_in_blocks(x, size, margin=1) for x in (k, v, segments))
        is_near = np.abs(np.arange(size)[:, None] + size - np.arange(3 * size)) <= size
        mask = (_in_blocks(segments, size)[:, :, None] == theirs[:, None]) & is_near
        mixed = self.weighted(dot_scores(_in_blocks(q, size), keys), mask[:, None], values, key)
        return mixed.reshape(len(q), -1, *q.shape[2:])[:, : q.shape[1]]

    def _by_parts(
        self, q: jax.Array, k: jax.Array, v: jax.Array, segments: jax.Array, key: Key
    ) -> jax.Array:
        def part(inputs: tuple[jax.Array, ...]) -> jax.Array:
            queries, own, index = inputs
            mask = own[:, None, :, None] == segments[:, None, None, :]
            return self.attend(queries, k, v, mask, subkey(key, index))

        queries, own = (
            _in_blocks(x, _QUERIES_AT_ONCE)
            .reshape(len(q), -1, _QUERIES_AT_ONCE, *x.shape[2:])
            .swapaxes(0, 1)
            for x in (q, segments)
        )
        mixed = jax.lax.map(jax.checkpoint(part), (queries, own, jnp.arange(len(own))))
        return mixed.swapaxes(0, 1).reshape(len(q), -1, *q.shape[2:])[:, : q.shape[1]]


class ModernLayer(Layer):
    def __init__(self, config: ModernBertConfig, depth: int, dtype: str, rngs: nnx.Rngs, rank: int):
        self.config = config
        # The first layer's input has just been through the embeddings' norm.
        self.attention_norm = config.norm(dtype, rngs, bias=False) if depth else None
        is_local = depth in config.local_layers and depth < config.layers
        self.attention = RotaryAttention(config, is_local, dtype, rngs, rank)
        self.mlp_norm = config.norm(dtype, rngs, bias=False)
        self.up = lora.linear(config.width, config.mlp_width, rank, dtype, rngs, bias=False)
        self.gate = lora.linear(config.width, config.mlp_width, rank, dtype, rngs, bias=False)
        self.down = lora.linear(config.mlp_width, config.width, rank, dtype, rngs, bias=False)

    def before_attention(self, x: jax.Array) -> jax.Array:
        return self.attention_norm(x) if self.attention_norm else x

    def after_attention(
        self, x: jax.Array, attended: jax.Array, key: Key, numbers: jax.Array | None = None
    ) -> jax.Array:
        config = self.config
        x += dropout(attended, config.attention_dropout, subkey(key, 1), numbers)
        read = self.mlp_norm(x)
        inner = ACTIVATIONS[config.activation](self.up(read).astype(jnp.float32)) * self.gate(read)
        return x + self.down(dropout(inner, config.mlp_dropout, subkey(key, 2), numbers))


class ModernBert(Encoder):
    config: ModernBertConfig

    def __init__(
        self, config: ModernBertConfig, dtype: str, rngs: nnx.Rngs, remat: bool, ranks: Ranks
    ):
        super().__init__(config, dtype, rngs, remat, ranks)
        # No norm interrupts the sum over the layers, so that sum stays in float32.
        self.norm = config.norm("float32", rngs, bias=False)
        self.final_norm = config.norm(dtype, rngs, bias=False)

    def embed(self, words: jax.Array, packed: Packed, key: Key) -> jax.Array:
        return dropout(self.norm(words), self.config.embedding_dropout, key)

    def finish(self, x: jax.Array) -> jax.Array:
        return self.final_norm(x)

    def summary(self, packed: Packed, key: Key = None) -> jax.Array:
        return (self.mean if self.config.pooling == "mean" else self.first_tokens)(packed, key)
