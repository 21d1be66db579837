"""PAR's training: every step runs the whole graph, and a batch is some of the expert labels."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from stance_jax.data.pipeline import Batch
from stance_jax.data.readers.par import LABELS, SCALES, ActorGraph
from stance_jax.data.store import DataStore
from stance_jax.domain import metrics
from stance_jax.grounding import actors, par
from stance_jax.models import forward, params
from stance_jax.models.dropout import subkey
from stance_jax.models.mixture import cross_entropy
from stance_jax.runtime import files
from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.runs import Run
from stance_jax.tasks.base import Task, Terms

# From the authors' code.
_DRAWS, _CONSISTENCY, _ECHO, _STRANGERS, _STRANGER_WEIGHT = 64, 0.2, 0.01, 2, 0.1


def consistency(log_probs: jax.Array) -> jax.Array:  # [B, 2, classes] -> []
    """Each scale should mirror the other's best class: the most liberal is least conservative."""
    mirrored = log_probs.shape[-1] - 1 - log_probs[:, ::-1].argmax(-1)
    return -jnp.take_along_axis(log_probs, mirrored[..., None], axis=-1).mean(0).sum()


def echo_chamber(heads: jax.Array, tails: jax.Array, negatives: jax.Array) -> jax.Array:
    """Pulls the [B, D] ends of edges together, and heads away from [B, K, D] random nodes."""
    near = jax.nn.log_sigmoid(jnp.sum(heads * tails, axis=-1))
    far = jax.nn.log_sigmoid(-jnp.einsum("bd,bkd->bk", heads, negatives))
    return -near.sum() - _STRANGER_WEIGHT * far.sum()


class ParTask(Task):
    architecture: par.ParArchitecture

    def __init__(self, config: ConfigDict):
        super().__init__(config)
        if config.data.datasets != "par":
            raise StanceError("PAR trains on the dataset par. Leave data.datasets as it is.")
        store = DataStore.of(config)
        (choice,) = store.prepare("par")
        graph, train = ActorGraph.load(store.extras(choice)), store.read(choice, "train")
        self.architecture = par.ParArchitecture(
            nodes=len(graph.names),
            features=graph.features.shape[1],
            relations=int(graph.edges[2].max()) + 1,
            width=graph.released.shape[1],
            scales=len(SCALES),
            classes=len(LABELS),
        )
        self.constants = par.graph_arrays(graph.features, graph.edges)
        self.fingerprints = {
            "par": store.fingerprint(choice),
            "the graph": files.json_digest([graph.edges.tolist(), graph.features[:, 0].tolist()]),
        }
        rows = [(int(e.topic), SCALES.index(e.target), LABELS.index(e.label)) for e in train]
        self._rows, self._dev = np.array(rows, np.int32), store.read(choice, "dev")
        self._nodes = graph.names.tolist()
        self.shuffle(len(rows))

    @classmethod
    def from_config(cls, config: ConfigDict, saved: Run | None) -> "ParTask":
        return cls(config)

    def manifest(self) -> dict[str, Any]:
        described = {"architecture": dataclasses.asdict(self.architecture), "nodes": self._nodes}
        return super().manifest() | described

    def gather(self, examples: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(("node", "scale", "label"), self._rows[examples].T, strict=True))

    def loss(self, model: par.Par, batch: Batch, key: jax.Array) -> Terms:
        features = batch.features
        vectors = model.embed(features, subkey(key, 0))
        labelled = jax.nn.log_softmax(model.logits(vectors[features["node"]]))
        on_scale = jnp.take_along_axis(labelled, features["scale"][:, None, None], axis=1)[:, 0]
        expert = 2 * cross_entropy(on_scale, features["label"])  # The sum of the two scales' means.

        for_nodes, for_edges = jax.random.split(jax.random.fold_in(key, 1))
        drawn = vectors[jax.random.randint(for_nodes, (_DRAWS, 1 + _STRANGERS), 0, len(vectors))]
        heads, tails = vectors[jax.random.choice(for_edges, features["edges"], (_DRAWS,), axis=1)]
        mirror = consistency(jax.nn.log_softmax(model.logits(drawn[:, 0])))
        echo = echo_chamber(heads, tails, drawn[:, 1:])
        loss = expert + _CONSISTENCY * mirror + _ECHO * echo
        terms = {"loss": loss, "expert": expert, "consistency": mirror, "echo_chamber": echo}
        return {name: jnp.broadcast_to(term, expert.shape) for name, term in terms.items()}

    def finished(self, weights: params.Params) -> params.Params:
        placement, graph = self.placement, dict(self.constants)
        vectors = forward.apply(par.Par.embed, self.architecture, placement, weights, graph)
        return weights | placement.place_state({"vectors": vectors})

    def score(self, weights: params.Params) -> dict[str, float]:
        found = actors.confusions(weights, self._dev)
        return {scale: float(metrics.macro_f1(counts)) for scale, counts in found.items()}
