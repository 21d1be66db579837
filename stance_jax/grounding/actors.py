"""PAR's vectors of political actors, and how well a run of it knows the experts' labels."""

import base64
from collections.abc import Mapping, Sequence

import jax
import numpy as np

from stance_jax.data.context import key_of
from stance_jax.data.readers.par import LABELS, SCALES, ActorGraph
from stance_jax.data.store import DataStore
from stance_jax.domain import metrics
from stance_jax.domain.records import Example
from stance_jax.grounding.par import ParArchitecture
from stance_jax.models import params
from stance_jax.models.params import Params
from stance_jax.runtime import runs


def restore(run: runs.Run) -> Params:
    return run.params(params.shapes(ParArchitecture(**run.manifest["architecture"])))


def vectors(name: str, store: DataStore) -> dict[str, np.ndarray]:
    """By name: those of a `par` run or, given none, those that PAR's authors released."""
    if name:
        run = runs.of_task(name, "par", "context.par")
        names, matrix = run.manifest["nodes"], np.asarray(restore(run)["vectors"])
    else:
        graph = ActorGraph.load(store.extras(*store.prepare("par")))
        names, matrix = graph.names, graph.released
    return {key_of(name): vector for name, vector in zip(names, matrix, strict=True)}


def to_stored(by_name: Mapping[str, np.ndarray]) -> dict[str, str]:
    return {
        name: base64.b64encode(v.astype("<f4").tobytes()).decode() for name, v in by_name.items()
    }


def from_stored(stored: Mapping[str, str]) -> dict[str, np.ndarray]:
    return {name: np.frombuffer(base64.b64decode(text), "<f4") for name, text in stored.items()}


def confusions(weights: Params, examples: Sequence[Example]) -> dict[str, np.ndarray]:
    """For each scale. `weights` must hold the finished vectors."""
    nodes, kernel, bias = jax.device_get(
        [weights[name] for name in ("vectors", "stances.kernel", "stances.bias")]
    )
    best = (nodes @ kernel + bias).reshape(len(nodes), len(SCALES), -1).argmax(-1)
    found = {}
    for i, scale in enumerate(SCALES):
        own = [example for example in examples if example.target == scale]
        predicted = [LABELS[best[int(example.topic), i]] for example in own]
        if own:
            found[scale] = metrics.confusion([example.label for example in own], predicted, LABELS)
    return found
