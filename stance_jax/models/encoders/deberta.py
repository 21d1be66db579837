"""DeBERTa-v2 and v3 (He et al., 2021, 2023): BERT's layers, with attention to relative positions.

U is the number of position buckets that a row can reach.
"""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from stance_jax.data.packed import Packed
from stance_jax.models.dropout import Key, dropout, subkey
from stance_jax.models.encoders.attention import MASKED, SelfAttention, dot_scores, same_example
from stance_jax.models.encoders.base import (
    ACTIVATIONS,
    Encoder,
    EncoderConfig,
    Layer,
    Pooler,
    Ranks,
)
from stance_jax.models.encoders.bert import BertLayer


@dataclass(frozen=True)
class DebertaConfig(EncoderConfig):
    buckets: int  # On each side of a token. With none, positions are absolute.
    farthest: int  # The distance that the last bucket ends at.
    pooler_activation: str
    convolution: int  # The tokens that it spans, beside the first layer of v2; 0 in v3.
    convolution_activation: str

    rows = EncoderConfig.rows._replace(break_even=600)

    def encoder(self, dtype: str, rngs: nnx.Rngs, remat: bool, ranks: Ranks) -> Encoder:
        return (Deberta if self.buckets else AbsoluteDeberta)(self, dtype, rngs, remat, ranks)

    def layer(self, depth: int, dtype: str, rngs: nnx.Rngs, rank: int = 0) -> Layer:
        kind = ConvolvedLayer if self.convolution and depth == 0 else BertLayer
        attention = DisentangledAttention if self.buckets else SelfAttention
        return kind(self, attention(self, dtype, rngs, rank), dtype, rngs, rank)

    def pooler(self, dtype: str, rngs: nnx.Rngs) -> Pooler:
        return Pooler(self.width, self.pooler_activation, dtype, rngs)


@functools.cache
def _reach(config: DebertaConfig, tokens: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows of the position table, and which of those each distance from -T to T has.

    A distance is the query's column minus the key's. Near ones have a bucket each, and far ones
    share buckets on a logarithmic scale. No two tokens are T apart: the spare row at each end
    makes the products' width even, which is faster.
    """
    distances, exact = np.arange(1 - tokens, tokens), config.buckets // 2
    # In float32, as the models were trained: a distance may lie right at a bucket's edge.
    ratios = np.float32(np.maximum(np.abs(distances), exact) / exact)
    scaled = np.log(ratios) / np.log(np.float32((config.farthest - 1) / exact)) * (exact - 1)
    far = np.sign(distances) * (exact + np.ceil(scaled).astype(int))
    buckets = np.where(np.abs(distances) <= exact, distances, far) + config.buckets
    rows, places = np.unique(buckets.clip(0, 2 * config.buckets - 1), return_inverse=True)
    return np.pad(rows, 1), np.array([0, *(places + 1), len(rows) + 1])


def _by_column(by_distance: jax.Array) -> jax.Array:  # [..., T, 2T] -> [..., T, T]
    """Entry [i, j] is [i, T + j - i]. Reading rows one entry short slides each by one."""
    *batch, tokens, span = by_distance.shape
    flat = by_distance.reshape(*batch, -1)[..., tokens:]
    return flat.reshape(*batch, tokens, span - 1)[..., :tokens]


class Positions(NamedTuple):
    """The reachable rows of the position table, through one layer's projections."""

    queries: jax.Array  # [H, D / H, U]
    keys: jax.Array  # The same, from the last row to the first.


class DisentangledAttention(SelfAttention):
    config: DebertaConfig
    terms = 3  # Content to content, content to position, and position to content.

    def project(self, table: jax.Array | Positions, key: Key = None) -> Positions:
        if isinstance(table, Positions):
            return table
        table = dropout(table, self.config.dropout, subkey(key, 0))
        q, k = (self.split(layer(table)).transpose(1, 2, 0) for layer in (self.query, self.key))
        return Positions(q[..., :-1], k[..., :0:-1])

    def mix(
        self, q: jax.Array, k: jax.Array, v: jax.Array, packed: Packed, key: Key, shared: Any
    ) -> jax.Array:
        """With heads first, and a division after the sum: a quarter faster on a CPU."""
        positions, (_, rows) = self.project(shared, key), _reach(self.config, packed.tokens)
        q, k, v = (x.transpose(2, 0, 1, 3) for x in (q, k, v))
        product = functools.partial(jnp.einsum, preferred_element_type=jnp.float32)

        def against(tokens: jax.Array, table: jax.Array, order: np.ndarray) -> jax.Array:
            scores = product("hrtd,hdu->hrtu", tokens, table)
            return _by_column(scores if len(order) == table.shape[-1] else scores[..., order])

        scores = product("hrqd,hrkd->hrqk", q, k)
        scores += against(q, positions.keys, rows[-1] - rows[:0:-1])
        scores += against(k, positions.queries, rows[:-1]).swapaxes(2, 3)
        scores = jnp.where(same_example(packed)[:, 0], scores * self.scale, MASKED)
        weights = jnp.exp(scores - jax.lax.stop_gradient(scores.max(-1, keepdims=True)))
        # Rows first for the masks, which must not move when rows are added.
        kept = dropout(weights.swapaxes(0, 1), self.config.attention_dropout, key).swapaxes(0, 1)
        mixed = product("hrqk,hrkd->hrqd", kept.astype(v.dtype), v) / weights.sum(-1, keepdims=True)
        return mixed.transpose(1, 2, 0, 3)

    def first_scores(self, x: jax.Array, packed: Packed, key: Key, shared: Any) -> jax.Array:
        positions, (_, rows) = self.project(shared, key), _reach(self.config, packed.tokens)
        q, k = self.split(self.query(packed.at_starts(x))), self.split(self.key(x))
        # Within its example, a token is as far from the first as its position says.
        row = jnp.asarray(rows)[packed.tokens - packed.positions]  # [R, T]
        queries, keys = (table.transpose(2, 0, 1) for table in positions)
        from_keys = jnp.sum(k * queries[row], -1, dtype=jnp.float32)  # [R, T, H]
        scores = dot_scores(q, k + keys[rows[-1] - row]).swapaxes(1, 2)
        return scores + from_keys.swapaxes(1, 2)[:, None]


class ConvolvedLayer(BertLayer):
    """To its output it adds a convolution of its input, which stops at each example's ends."""

    config: DebertaConfig

    def __init__(
        self, config: DebertaConfig, attention: SelfAttention, dtype: str, rngs: nnx.Rngs, rank: int
    ):
        super().__init__(config, attention, dtype, rngs, rank)
        self.convolution = nnx.Conv(config.width, config.width, config.convolution, rngs=rngs)
        self.convolution_norm = config.norm(dtype, rngs)

    def __call__(
        self, x: jax.Array, packed: Packed, key: Key = None, shared: Any = None
    ) -> jax.Array:
        config, total = self.config, jnp.asarray(self.convolution.bias)
        half = config.convolution // 2
        padded = jnp.pad(x, ((0, 0), (half, half), (0, 0)))
        segments = jnp.pad(packed.segments, ((0, 0), (half, half)))
        for i, kernel in enumerate(self.convolution.kernel[...].astype(x.dtype)):
            near = slice(i, i + packed.tokens)
            total += (padded[:, near] * (segments[:, near] == packed.segments)[..., None]) @ kernel
        extra = ACTIVATIONS[config.convolution_activation](
            dropout(total, config.dropout, subkey(key, 3))
        )
        return self.convolution_norm(super().__call__(x, packed, key, shared) + extra)

    def first_tokens(
        self, x: jax.Array, packed: Packed, key: Key = None, shared: Any = None
    ) -> jax.Array:
        return packed.by_example(packed.at_starts(self(x, packed, key, shared)))


class Deberta(Encoder):
    config: DebertaConfig

    def __init__(
        self, config: DebertaConfig, dtype: str, rngs: nnx.Rngs, remat: bool, ranks: Ranks
    ):
        super().__init__(config, dtype, rngs, remat, ranks)
        self.norm = config.norm(dtype, rngs)
        self.positions = nnx.Embed(2 * config.buckets, config.width, rngs=rngs)
        self.positions_norm = config.norm(dtype, rngs)

    def embed(self, words: jax.Array, packed: Packed, key: Key) -> jax.Array:
        return dropout(self.norm(words), self.config.dropout, key)

    def shared(self, tokens: int) -> jax.Array:  # [U, D]
        return self.positions_norm(self.positions(jnp.asarray(_reach(self.config, tokens)[0])))

    def constants(self, tokens: int) -> list[Positions]:
        table = self.shared(tokens)
        return [layer.attention.project(table) for layer in self.layers]


class AbsoluteDeberta(Encoder):
    """What transformers builds from its default config, for a model trained from scratch."""

    def __init__(
        self, config: DebertaConfig, dtype: str, rngs: nnx.Rngs, remat: bool, ranks: Ranks
    ):
        super().__init__(config, dtype, rngs, remat, ranks)
        self.norm = config.norm(dtype, rngs)
        self.places = nnx.Embed(config.positions, config.width, rngs=rngs)

    def embed(self, words: jax.Array, packed: Packed, key: Key) -> jax.Array:
        return dropout(self.norm(words + self.places(packed.positions)), self.config.dropout, key)
