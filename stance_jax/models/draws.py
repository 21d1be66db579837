"""First weights that follow from the seed and their names, for our own modules.

An ablation then starts from the same values as the full model wherever the two overlap. A weight
that is not marked, such as one that a user's subclass adds, keeps its Flax initialiser.
"""

import zlib
from typing import TypeVar

import numpy as np
from flax import nnx

BERT, XAVIER = "bert", "xavier"
_BERT_DEVIATION = 0.02
_Module = TypeVar("_Module", bound=nnx.Module)


def by_name(module: _Module, scheme: str) -> _Module:
    """Marks the weights that the module has now."""
    for _, weight in nnx.iter_graph(module):
        if isinstance(weight, nnx.Param):
            weight.set_metadata("drawn_as", scheme)
    return module


def scheme_of(weight: nnx.Variable) -> str | None:
    return weight.get_metadata().get("drawn_as")


def draw(scheme: str, seed: int, name: str, shape: tuple[int, ...]) -> np.ndarray:
    if len(shape) == 1 or name.endswith(".lora_b"):  # So that an adapter starts as no change.
        return np.full(shape, name.endswith(".scale"), np.float32)
    deviation = _BERT_DEVIATION if scheme == BERT else (2 / sum(shape[-2:])) ** 0.5
    generator = np.random.default_rng([seed, zlib.crc32(name.encode())])
    return deviation * generator.standard_normal(shape, np.float32)
