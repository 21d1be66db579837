"""The BERT and RoBERTa encoder, on packed rows."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from flax import nnx

from stance_jax.data.packed import Packed
from stance_jax.models import lora
from stance_jax.models.dropout import Key, dropout, subkey
from stance_jax.models.encoders.attention import SelfAttention
from stance_jax.runtime import sharding

_tanh_gelu = functools.partial(jax.nn.gelu, approximate=True)

# Under the names that transformers' configs use.
ACTIVATIONS: dict[str, Callable[[jax.Array], jax.Array]] = {
    "gelu": lambda x: 0.5 * x * (1 + jax.lax.erf(x * 0.5**0.5)),
    "gelu_new": _tanh_gelu,
    "gelu_pytorch_tanh": _tanh_gelu,
    "relu": jax.nn.relu,
    "silu": jax.nn.silu,
    "swish": jax.nn.silu,
}


@dataclass(frozen=True)
class EncoderConfig:
    family: str  # transformers' `model_type`
    vocabulary: int
    width: int
    layers: int
    heads: int
    mlp_width: int
    activation: str
    epsilon: float
    positions: int
    first_position: int  # RoBERTa counts from just after its padding id.
    token_types: int
    dropout: float
    attention_dropout: float

    @property
    def max_length(self) -> int:
        return self.positions - self.first_position


def _layer_norm(config: EncoderConfig, dtype: str, rngs: nnx.Rngs) -> nnx.LayerNorm:
    # The fast variance, E[x^2] - E[x]^2, loses digits on RoBERTa's outlier features.
    return nnx.LayerNorm(
        config.width, epsilon=config.epsilon, use_fast_variance=False, dtype=dtype, rngs=rngs
    )


class Layer(nnx.Module):
    def __init__(self, config: EncoderConfig, dtype: str, rngs: nnx.Rngs, rank: int = 0):
        self.config = config
        self.attention = SelfAttention(
            config.width, config.heads, config.attention_dropout, dtype, rngs, rank
        )
        self.attention_norm = _layer_norm(config, dtype, rngs)
        self.up = lora.linear(config.width, config.mlp_width, rank, dtype, rngs)
        self.down = lora.linear(config.mlp_width, config.width, rank, dtype, rngs)
        self.output_norm = _layer_norm(config, dtype, rngs)

    def __call__(self, x: jax.Array, packed: Packed, key: Key = None) -> jax.Array:  # [R, T, D]
        return self._finish(x, self.attention(x, packed, subkey(key, 0)), key)

    def first_tokens(self, x: jax.Array, packed: Packed, key: Key = None) -> jax.Array:  # [B, D]
        """This layer's output at each example's first token, for a fraction of the cost."""
        first = jnp.take_along_axis(x, packed.starts[:, :, None], axis=1)
        attended = self.attention.for_first_tokens(first, x, packed, subkey(key, 0))
        return self._finish(
            packed.by_example(first), packed.by_example(attended), key, packed.numbers
        )

    def _finish(
        self, x: jax.Array, attended: jax.Array, key: Key, numbers: jax.Array | None = None
    ) -> jax.Array:
        rate = self.config.dropout
        x = self.attention_norm(x + dropout(attended, rate, subkey(key, 1), numbers))
        inner = ACTIVATIONS[self.config.activation](self.up(x).astype(jnp.float32))
        return self.output_norm(x + dropout(self.down(inner), rate, subkey(key, 2), numbers))


class Encoder(nnx.Module):
    def __init__(
        self, config: EncoderConfig, dtype: str, rngs: nnx.Rngs, remat: bool = False, rank: int = 0
    ):
        self.config, self.remat, self.rank = config, remat, rank
        # Looked up in float32, so that the tables are never cast whole.
        self.words = nnx.Embed(config.vocabulary, config.width, rngs=rngs)
        self.positions = nnx.Embed(config.positions, config.width, rngs=rngs)
        self.types = nnx.Embed(config.token_types, config.width, rngs=rngs)
        self.norm = _layer_norm(config, dtype, rngs)
        self.layers = nnx.List(Layer(config, dtype, rngs, rank) for _ in range(config.layers))

    def __call__(self, packed: Packed, key: Key = None) -> jax.Array:  # [R, T, D]
        return self._layer(-1)(self._below_last(packed, key), packed, subkey(key, 0))

    def first_tokens(self, packed: Packed, key: Key = None) -> jax.Array:  # [B, D]
        return self.layers[-1].first_tokens(self._below_last(packed, key), packed, subkey(key, 0))

    def mean(self, packed: Packed, key: Key = None) -> jax.Array:  # [B, D]
        mask = packed.slot_mask().astype(jnp.float32)
        total = jnp.einsum("rst,rtd->rsd", mask, self(packed, key), precision="highest")
        return packed.by_example(total / jnp.maximum(mask.sum(-1, keepdims=True), 1))

    def _below_last(self, packed: Packed, key: Key) -> jax.Array:
        words = self.words(packed.ids) if packed.embeds is None else packed.embeds
        x = sharding.whole_width(words) + self.types(packed.types)
        x = self.norm(x + self.positions(packed.positions + self.config.first_position))
        x = dropout(x, self.config.dropout, subkey(key, 1))
        if self.rank and key is not None and self.config.layers > 1:
            return self._scanned(x, packed, key)
        for depth in range(self.config.layers - 1):
            x = self._layer(depth)(x, packed, subkey(key, 2 + depth))
        return x

    def _layer(self, depth: int) -> Callable[[jax.Array, Packed, Key], jax.Array]:
        layer = self.layers[depth]
        return jax.checkpoint(lambda *inputs: layer(*inputs)) if self.remat else layer

    def _scanned(self, x: jax.Array, packed: Packed, key: jax.Array) -> jax.Array:
        """The same layers as a loop, since LoRA's memory is nearly all activations.

        Unrolled, the compiler is free to recompute every layer's at once, and on a CPU it does.
        """
        graphs, states = zip(*map(nnx.split, list(self.layers)[:-1]), strict=True)

        @functools.partial(jax.checkpoint, policy=None if self.remat else lora.KEEP_PRODUCTS)
        def through(x: jax.Array, layer: tuple[nnx.State, jax.Array]) -> tuple[jax.Array, None]:
            state, depth = layer
            return nnx.merge(graphs[0], state)(x, packed, jax.random.fold_in(key, 2 + depth)), None

        stacked = jax.tree.map(lambda *weights: jnp.stack(weights), *states)
        return jax.lax.scan(through, x, (stacked, jnp.arange(len(states))))[0]
