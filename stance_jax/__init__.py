"""Stance detection in JAX: does this text support or oppose that target?

Only the names in `__all__` are public. Each is imported on first use, so that commands which
need no JAX do not pay for it.
"""

import importlib
from typing import TYPE_CHECKING, Any

from stance_jax.domain.records import Dataset, Example, LabelSet, Prediction
from stance_jax.runtime import environment, heap
from stance_jax.runtime.errors import StanceError

if TYPE_CHECKING:
    from stance_jax.api.coding import agree, sample
    from stance_jax.api.estimating import regress, report, score, shares
    from stance_jax.api.labelling import discover, fit, predict
    from stance_jax.api.measuring import as_table, compare, entities, ratings, sheets
    from stance_jax.api.models import average, evaluate, export, load, tabulate
    from stance_jax.api.running import check, prepare, study, sweep, train
    from stance_jax.config import get_config
    from stance_jax.labelling.backend import Backend
    from stance_jax.labelling.labeller import Labeller
    from stance_jax.model import Model
    from stance_jax.models.architecture import Outputs
    from stance_jax.tasks.base import Task
    from stance_jax.tasks.stance import StanceTask

__all__ = [
    "Backend", "Dataset", "Example", "LabelSet", "Labeller", "Model", "Outputs", "Prediction",
    "StanceError", "StanceTask", "Task", "agree", "as_table", "average", "check", "compare",
    "discover", "entities", "evaluate", "export", "fit", "get_config", "load", "predict", "prepare",
    "ratings", "regress", "report", "sample", "score", "shares", "sheets", "study", "sweep",
    "tabulate", "train",
]  # fmt: skip

_HOMES = {
    "api.coding": ("agree", "sample"),
    "api.estimating": ("regress", "report", "score", "shares"),
    "api.labelling": ("discover", "fit", "predict"),
    "api.measuring": ("as_table", "compare", "entities", "ratings", "sheets"),
    "api.models": ("average", "evaluate", "export", "load", "tabulate"),
    "api.running": ("check", "prepare", "study", "sweep", "train"),
    "config": ("get_config",),
    "labelling.backend": ("Backend",),
    "labelling.labeller": ("Labeller",),
    "model": ("Model",),
    "models.architecture": ("Outputs",),
    "tasks.base": ("Task",),
    "tasks.stance": ("StanceTask",),
}

environment.keep_libraries_offline()
environment.prefer_cublas()
heap.share_between_threads()


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module 'stance_jax' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
