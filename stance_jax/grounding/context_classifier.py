"""Pujari et al.'s head on frozen vectors of author, event, post and entity, with or without DCF."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from flax import nnx

from stance_jax.grounding.dcf import AUTHOR, ENTITY, EVENT, POST, Dcf, Features
from stance_jax.models import draws
from stance_jax.models.dropout import Key

_HIDDEN = 1000


@dataclass(frozen=True)
class ContextArchitecture:
    width: int  # Of a text's vector.
    author_width: int
    labels: int
    has_graph: bool = False
    tunes_graph: bool = False
    dtype: str = "float32"
    cues: int = 0  # If any, a linear model of these takes the head's place.

    def build(self, rngs: nnx.Rngs) -> nnx.Module:
        module = CueClassifier if self.cues else ContextClassifier
        return draws.by_name(module(self, rngs), draws.XAVIER)


class CueClassifier(nnx.Module):
    def __init__(self, architecture: ContextArchitecture, rngs: nnx.Rngs):
        self.labels = nnx.Linear(architecture.cues, architecture.labels, rngs=rngs)

    def __call__(self, features: Features, key: Key = None) -> jax.Array:  # [B, L]
        return self.labels(features["vectors"])


class ContextClassifier(nnx.Module):
    def __init__(self, architecture: ContextArchitecture, rngs: nnx.Rngs):
        self.architecture = architecture
        inputs = architecture.author_width + 3 * architecture.width
        if architecture.has_graph:
            self.dcf = Dcf(architecture.width, rngs)
            inputs += 4 * architecture.width
        self.hidden = nnx.Linear(inputs, _HIDDEN, rngs=rngs)
        self.labels = nnx.Linear(_HIDDEN, architecture.labels, rngs=rngs)

    def __call__(self, features: Features, key: Key = None) -> jax.Array:  # [B, L]
        parts = [features["vectors"]]
        if self.architecture.has_graph:
            tunes = self.architecture.tunes_graph
            _, nodes = self.dcf(features, key if tunes else None)
            nodes = jnp.where(features["is_node"][..., None], nodes, 0)
            nodes = nodes if tunes else jax.lax.stop_gradient(nodes)
            parts += [nodes[:, place] for place in (AUTHOR, EVENT, POST, ENTITY)]
        return self.labels(jnp.tanh(self.hidden(jnp.concatenate(parts, axis=1))))
