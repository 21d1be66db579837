"""MoLE (Hardalov et al., 2021), and the plain classifier that is left without its experts."""

import jax
import jax.numpy as jnp
from flax import nnx

from stance_jax.data.packed import Packed
from stance_jax.models import draws
from stance_jax.models.architecture import Architecture, Outputs
from stance_jax.models.dropout import Key, dropout, subkey
from stance_jax.models.encoders.base import Encoder, EncoderConfig
from stance_jax.models.reversal import reverse_gradient


class Expert(nnx.Module):
    def __init__(self, config: EncoderConfig, dtype: str, rngs: nnx.Rngs):
        self.layer = config.layer(config.layers, dtype, rngs)
        self.pooler = config.pooler(dtype, rngs)

    def __call__(self, encoder: Encoder, x: jax.Array, packed: Packed, key: Key) -> jax.Array:
        first = self.layer.first_tokens(x, packed, key, encoder.shared(packed.tokens))
        return self.pooler(encoder.finish(first))  # [B, D]


class Mole(nnx.Module):
    def __init__(self, architecture: Architecture, rngs: nnx.Rngs):
        config, dtype = architecture.encoder, architecture.dtype
        self.architecture = architecture
        self.encoder = architecture.build_encoder(rngs)
        if architecture.domains:
            count = architecture.domains + 1
            self.experts = nnx.List(Expert(config, dtype, rngs) for _ in range(count))
        else:
            self.pooler = config.pooler(dtype, rngs)
        # A column is a label's embedding (eq. 3). With a bias, and masked to one dataset, the
        # same matrix is the multi-task baseline's separate heads.
        self.labels = nnx.Linear(
            config.width, architecture.labels, use_bias=architecture.label_bias, rngs=rngs
        )
        if architecture.adversary_classes:
            self.adversary = nnx.Linear(config.width, architecture.adversary_classes, rngs=rngs)
        draws.by_name(self, draws.BERT)

    def __call__(self, packed: Packed, key: Key = None) -> Outputs:
        if self.architecture.domains:
            x = self.encoder.stack(packed, subkey(key, 0))
            branches = [
                expert(self.encoder, x, packed, subkey(key, 2 + i))
                for i, expert in enumerate(self.experts)
            ]
        else:
            branches = [self.pooler(self.encoder.summary(packed, subkey(key, 0)))]
        # Branches go on the second axis here, so that examples added at the end move no mask.
        pooled = jnp.stack(branches, axis=1)
        rate = self.architecture.encoder.dropout
        pooled = dropout(pooled, rate, subkey(key, 1), packed.numbers).swapaxes(0, 1)
        adversary_logits = None
        if self.architecture.adversary_classes:
            adversary_logits = self.adversary(reverse_gradient(pooled[-1]))
        return Outputs(
            self.architecture.with_groups(self.labels(pooled)), pooled[-1], adversary_logits
        )
