"""What every family of encoders is: a config that builds its parts, and a stack of layers."""

import abc
import dataclasses
import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
from flax import nnx

from stance_jax.data.batches import RowWidths
from stance_jax.data.packed import Packed
from stance_jax.models import lora
from stance_jax.models.dropout import Key, subkey
from stance_jax.models.products import biased
from stance_jax.runtime import sharding

Ranks = tuple[int, ...]  # Of each layer's LoRA. Only the lowest layers may have none.

_tanh_gelu = functools.partial(jax.nn.gelu, approximate=True)

# Under the names that transformers' configs use.
ACTIVATIONS: dict[str, Callable[[jax.Array], jax.Array]] = {
    "gelu": lambda x: 0.5 * x * (1 + jax.lax.erf(x * 0.5**0.5)),
    "gelu_new": _tanh_gelu,
    "gelu_pytorch_tanh": _tanh_gelu,
    "relu": jax.nn.relu,
    "silu": jax.nn.silu,
    "swish": jax.nn.silu,
    "tanh": jnp.tanh,
}


@dataclass(frozen=True)
class EncoderConfig(abc.ABC):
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

    rows: ClassVar[RowWidths] = RowWidths(tuple(range(32, 257, 16)))

    @property
    def max_length(self) -> int:
        return self.positions - self.first_position

    @abc.abstractmethod
    def encoder(self, dtype: str, rngs: nnx.Rngs, remat: bool, ranks: Ranks) -> "Encoder": ...

    @abc.abstractmethod
    def layer(self, depth: int, dtype: str, rngs: nnx.Rngs, rank: int = 0) -> "Layer":
        """The layer at this depth. One past the encoder's last is an expert."""

    @abc.abstractmethod
    def pooler(self, dtype: str, rngs: nnx.Rngs) -> "Pooler": ...

    def with_expert_on_top(self) -> Self:
        return dataclasses.replace(self, layers=self.layers + 1)

    def norm(self, dtype: str, rngs: nnx.Rngs, bias: bool = True) -> nnx.LayerNorm:
        # The fast variance, E[x^2] - E[x]^2, loses digits on RoBERTa's outlier features.
        return nnx.LayerNorm(
            self.width,
            epsilon=self.epsilon,
            use_fast_variance=False,
            use_bias=bias,
            dtype=dtype,
            rngs=rngs,
        )


class Pooler(nnx.Linear):
    """What a classifier has between the encoder's vector and the labels'."""

    def __init__(self, width: int, activation: str, dtype: str, rngs: nnx.Rngs, bias: bool = True):
        super().__init__(width, width, use_bias=bias, dtype=dtype, rngs=rngs)
        self.activation = activation

    def __call__(self, inputs: jax.Array, *_: Any, **__: Any) -> jax.Array:
        y = inputs.astype(self.dtype) @ self.kernel[...].astype(self.dtype)
        y = y if self.bias is None else biased(y, self.bias[...].astype(y.dtype))
        return ACTIVATIONS[self.activation](y.astype(jnp.float32))


class Layer(nnx.Module):
    """Attention, and then what follows it at each token apart.

    `shared` is whatever the family's attention reads besides the tokens: see `Encoder.shared`.
    """

    attention: Any

    def __call__(
        self, x: jax.Array, packed: Packed, key: Key = None, shared: Any = None
    ) -> jax.Array:  # [R, T, D]
        attended = self.attention(self.before_attention(x), packed, subkey(key, 0), shared)
        return self.after_attention(x, attended, key)

    def first_tokens(
        self, x: jax.Array, packed: Packed, key: Key = None, shared: Any = None
    ) -> jax.Array:  # [B, D]
        """This layer's output at each example's first token, for a fraction of the cost."""
        read = self.before_attention(x)
        attended = self.attention.for_first_tokens(read, packed, subkey(key, 0), shared)
        first, attended = map(packed.by_example, (packed.at_starts(x), attended))
        return self.after_attention(first, attended, key, packed.numbers)

    def before_attention(self, x: jax.Array) -> jax.Array:
        return x

    def after_attention(
        self, x: jax.Array, attended: jax.Array, key: Key, numbers: jax.Array | None = None
    ) -> jax.Array:
        raise NotImplementedError


@functools.partial(jax.jit, static_argnums=0)
def _through(graph: nnx.GraphDef, state: nnx.State, *inputs: Any) -> jax.Array:
    """Compiled, so that layers which are alike are traced only once."""
    return nnx.merge(graph, state)(*inputs)


def _repeating(graphs: Sequence[nnx.GraphDef], first: int) -> tuple[int, int]:
    """From which layer on, and with what period, the stack repeats itself."""
    options = itertools.product(range(1, len(graphs) + 1), (first, first + 1))
    return next((s, p) for p, s in options if graphs[s:-p] == graphs[s + p :])


class Encoder(nnx.Module):
    def __init__(
        self, config: EncoderConfig, dtype: str, rngs: nnx.Rngs, remat: bool, ranks: Ranks
    ):
        self.config, self.remat, self.unadapted = config, remat, ranks.count(0)
        # Looked up in float32, so that the table is never cast whole.
        self.words = nnx.Embed(config.vocabulary, config.width, rngs=rngs)
        self.layers = nnx.List(config.layer(i, dtype, rngs, rank) for i, rank in enumerate(ranks))

    def embed(self, words: jax.Array, packed: Packed, key: Key) -> jax.Array:  # [R, T, D]
        """The first layer's input, from the word table's rows."""
        raise NotImplementedError

    def shared(self, tokens: int) -> Any:
        """What every layer reads besides its input, for rows of this width."""
        return None

    def constants(self, tokens: int) -> Sequence[Any] | None:
        """What each layer makes of `shared` with no dropout, and so is the same in every batch."""
        return None

    def finish(self, x: jax.Array) -> jax.Array:
        """The output, from the last layer's or an expert's."""
        return x

    def __call__(self, packed: Packed, key: Key = None) -> jax.Array:  # [R, T, D]
        return self.finish(self.stack(packed, key))

    def stack(self, packed: Packed, key: Key = None) -> jax.Array:  # [R, T, D]
        """What a further layer reads."""
        return self._layer(-1, self._below_last(packed, key), packed, subkey(key, 0))

    def first_tokens(self, packed: Packed, key: Key = None) -> jax.Array:  # [B, D]
        x, shared = self._below_last(packed, key), self._shared_at(-1, packed)
        return self.finish(self.layers[-1].first_tokens(x, packed, subkey(key, 0), shared))

    def mean(self, packed: Packed, key: Key = None) -> jax.Array:  # [B, D]
        mask = packed.slot_mask().astype(jnp.float32)
        total = jnp.einsum("rst,rtd->rsd", mask, self(packed, key), precision="highest")
        return packed.by_example(total / jnp.maximum(mask.sum(-1, keepdims=True), 1))

    def summary(self, packed: Packed, key: Key = None) -> jax.Array:  # [B, D]
        """What this model's own classifier reads."""
        return self.first_tokens(packed, key)

    def below(self, layer: int, packed: Packed, key: Key = None) -> jax.Array:  # [R, T, D]
        """That layer's input."""
        words = self.words(packed.ids) if packed.embeds is None else packed.embeds
        x = self.embed(sharding.whole_width(words), packed, subkey(key, 1))
        for depth in range(layer):
            x = self._layer(depth, x, packed, subkey(key, 2 + depth))
        return x

    def _below_last(self, packed: Packed, key: Key) -> jax.Array:
        last = self.config.layers - 1
        adapted = range(min(self.unadapted, last), last)
        x = self.below(adapted.start, packed, key) if packed.hidden is None else packed.hidden
        if adapted and key is not None:
            return self._scanned(x, packed, key)
        for depth in adapted:
            x = self._layer(depth, x, packed, None)
        return x

    def _shared_at(self, depth: int, packed: Packed) -> Any:
        return packed.constants[depth] if packed.constants else self.shared(packed.tokens)

    def _layer(self, depth: int, x: jax.Array, packed: Packed, key: Key) -> jax.Array:
        layer = functools.partial(_through, *nnx.split(self.layers[depth]))
        inputs = x, packed._replace(constants=None), key, self._shared_at(depth, packed)
        return (jax.checkpoint(layer) if self.remat else layer)(*inputs)

    def _scanned(self, x: jax.Array, packed: Packed, key: jax.Array) -> jax.Array:
        """The adapted layers as a loop, since LoRA's memory is nearly all activations.

        Unrolled, the compiler is free to recompute every layer's at once, and on a CPU it does.
        """
        graphs, kernels, others = zip(
            *(
                nnx.split(layer, nnx.PathContains("kernel"), ...)
                for layer in list(self.layers)[:-1]
            ),
            strict=True,
        )
        shared, policy = self.shared(packed.tokens), None if self.remat else lora.KEEP_PRODUCTS

        def through(depths: range, x: jax.Array, turn: Any, other: nnx.State) -> jax.Array:
            """The layer at `depths[turn]`. Stacking the kernels would copy them all each step."""

            def layer(x: jax.Array, other: nnx.State) -> jax.Array:
                own = jax.lax.switch(turn, [lambda i=i: kernels[i] for i in depths])
                own_key = jax.random.fold_in(key, 2 + depths.start + turn * depths.step)
                return nnx.merge(graphs[depths.start], own, other)(x, packed, own_key, shared)

            return jax.checkpoint(layer, policy=policy)(x, other)

        start, period = _repeating(graphs, self.unadapted)
        stop = len(graphs) - (len(graphs) - start) % period
        places = [range(start + i, stop, period) for i in range(period)]

        def block(x: jax.Array, inputs: tuple[jax.Array, list[nnx.State]]) -> tuple[Any, None]:
            for depths, other in zip(places, inputs[1], strict=True):
                x = through(depths, x, inputs[0], other)
            return x, None

        for depth in range(self.unadapted, start):
            x = through(range(depth, depth + 1), x, 0, others[depth])
        stacked = [
            jax.tree.map(lambda *weights: jnp.stack(weights), *(others[i] for i in depths))
            for depths in places
        ]
        x = jax.lax.scan(block, x, (jnp.arange(len(places[0])), stacked))[0]
        for depth in range(stop, len(graphs)):
            x = through(range(depth, depth + 1), x, 0, others[depth])
        return x
