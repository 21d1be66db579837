"""PAR's training: every step runs the whole graph, and a batch is some of the expert labels."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from stance_jax import files, metrics
from stance_jax.data import batches, pipeline
from stance_jax.data.readers.par import LABELS, SCALES, ActorGraph
from stance_jax.data.store import DataStore
from stance_jax.errors import StanceError
from stance_jax.inference import network
from stance_jax.inference.grounding import actors
from stance_jax.models import par, params
from stance_jax.records import Example
from stance_jax.tasks import grounding
from stance_jax.training.course import Course, Prepared


class ActorCourse(Course):
    def __init__(
        self,
        config: ConfigDict,
        graph: ActorGraph,
        train: Sequence[Example],
        dev: Sequence[Example],
    ):
        self.shape = par.ParArchitecture(
            nodes=len(graph.names),
            features=graph.features.shape[1],
            relations=int(graph.edges[2].max()) + 1,
            width=graph.released.shape[1],
            scales=len(SCALES),
            classes=len(LABELS),
        )
        plan = batches.BatchPlan(np.zeros(len(train)), config.train.batch_size, config.seed)
        super().__init__(config, self.shape, grounding.actor_loss, plan)
        self.constants, self._dev = par.graph_arrays(graph.features, graph.edges), dev
        rows = [(int(e.topic), SCALES.index(e.target), LABELS.index(e.label)) for e in train]
        self._rows = np.array(rows, np.int32)

    def batches(self, start: int) -> Iterator[pipeline.Batch]:
        names = "node", "scale", "label"
        return self._feature_batches(
            start, lambda i: dict(zip(names, self._rows[i].T, strict=True))
        )

    def finished(self, weights: params.Params) -> params.Params:
        vectors = network.apply(par.Par.embed, self.shape, self.placement, weights, self.constants)
        return weights | self.placement.place_state({"vectors": vectors})

    def dev_scores(self, weights: params.Params) -> dict[str, float]:
        found = actors.confusions(weights, self._dev)
        return {scale: float(metrics.macro_f1(counts)) for scale, counts in found.items()}


def prepare(config: ConfigDict, saved: Path | None) -> Prepared:
    if config.data.datasets != "par":
        raise StanceError("PAR trains on the dataset par. Leave data.datasets as it is.")
    store = DataStore(config.data.dir, config.data.manual_dir)
    (choice,) = store.prepare("par")
    graph = ActorGraph.load(store.extras(choice))
    course = ActorCourse(config, graph, store.read(choice, "train"), store.read(choice, "dev"))
    manifest = {
        "config": config.to_dict(),
        "architecture": dataclasses.asdict(course.shape),
        "nodes": graph.names.tolist(),
    }
    fingerprints = {
        "par": store.fingerprint(choice),
        "the graph": files.json_digest([graph.edges.tolist(), graph.features[:, 0].tolist()]),
    }
    return Prepared(
        course, manifest, fingerprints, params.initialise(course.shape, config.seed, {})
    )
