"""SetFit (Tunstall et al., 2022): a mean-pooled encoder, and a linear head fitted afterwards."""

from collections.abc import Sequence

import numpy as np
from flax import nnx

from stance_jax.data.packed import Packed
from stance_jax.models import draws
from stance_jax.models.architecture import Architecture, Outputs
from stance_jax.models.dropout import Key, subkey


class SetFit(nnx.Module):
    """The head runs on the host, so that each distinct text is encoded only once."""

    def __init__(self, architecture: Architecture, rngs: nnx.Rngs):
        self.encoder = architecture.build_encoder(rngs)
        width = architecture.sentences * architecture.encoder.width
        self.labels = nnx.Linear(width, architecture.labels, rngs=rngs)
        draws.by_name(self, draws.BERT)

    def __call__(self, packed: Packed, key: Key = None) -> Outputs:
        """For a head that reads one text."""
        pooled = self.encoder.mean(packed, subkey(key, 0))
        return Outputs(self.labels(pooled)[None], pooled)


def head_features(vectors: Sequence[np.ndarray]) -> np.ndarray:
    """One text's [N, D] vectors as they are; of two texts', what is the same in either order."""
    if len(vectors) == 1:
        return vectors[0]
    first, second = vectors
    return np.concatenate([np.abs(first - second), first * second], axis=1)
