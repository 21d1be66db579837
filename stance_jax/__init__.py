"""Stance detection in JAX: does this text support or oppose that target?

Only the names in `__all__` are public. Each is imported on first use, so that commands which
need no JAX do not pay for it.
"""

import importlib
from typing import TYPE_CHECKING, Any

from stance_jax import environment
from stance_jax.errors import StanceError
from stance_jax.records import Prediction

if TYPE_CHECKING:
    from stance_jax.config import get_config
    from stance_jax.inference.evaluation import evaluate
    from stance_jax.inference.predictor import load
    from stance_jax.training.recipe import train

__all__ = ["Prediction", "StanceError", "evaluate", "get_config", "load", "train"]

_HOMES = {
    "evaluate": "stance_jax.inference.evaluation",
    "get_config": "stance_jax.config",
    "load": "stance_jax.inference.predictor",
    "train": "stance_jax.training.recipe",
}

environment.keep_libraries_offline()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'stance_jax' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
