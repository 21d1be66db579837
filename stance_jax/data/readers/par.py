"""PAR's graph of political actors (Feng et al., 2022). Its rows are the expert labels."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stance_jax.data.sources import Sources
from stance_jax.data.spec import DatasetSpec, Splits
from stance_jax.domain.records import SPLITS, Example

SCALES = ("liberal", "conservative")
LABELS = ("strongly oppose", "oppose", "neutral", "favor", "strongly favor")
_FILE = "graph.npz"


class ActorGraph(NamedTuple):
    names: np.ndarray  # [N]
    features: np.ndarray  # [N, F]
    edges: np.ndarray  # [3, edges]: head, tail and relation
    released: np.ndarray  # [N, D], the vectors that its authors trained

    @classmethod
    def load(cls, folder: Path) -> "ActorGraph":
        with np.load(folder / _FILE) as stored:
            return cls(**stored)


def summaries(sources: Sources) -> dict[str, str]:
    """The opening of each node's Wikipedia page, by its name, if those files are at hand."""
    if not (sources.has("entity2id.data") and sources.has("entity_summary.txt")):
        return {}
    numbered = (line.rpartition(" ") for line in sources.text("entity2id.data").splitlines())
    pages = sources.text("entity_summary.txt").split("\n")
    return {name: pages[int(number)] for name, _, number in numbered if name}


def _read(sources: Sources) -> Splits:
    """An example is a node's name, a scale, its label there, and as `topic` the node's number."""
    names = sources.text("entity_list.txt").splitlines()
    graph = json.loads(sources.text("graph.json"))
    splits: Splits = {split: [] for split in SPLITS}
    for scale in SCALES:
        nodes, labels = graph[f"{scale}_id"], graph[f"{scale}_label"]
        for split, places in zip(SPLITS, graph[f"{scale}_split"], strict=True):
            splits[split] += [
                Example(names[nodes[i]], scale, LABELS[labels[i]], str(nodes[i])) for i in places
            ]
    return splits


def _write_graph(sources: Sources, folder: Path) -> None:
    names = np.array(sources.text("entity_list.txt").splitlines())
    listed = json.loads(sources.text("graph.json"))
    edges = np.array([*listed["edge_index"], listed["edge_type"]], np.int32)
    if not 0 <= edges.min() <= edges[:2].max() < len(names):
        raise sources.damaged(sources.last_read, "has an edge to a node that is not listed")
    arrays = []
    for file in ("node_roberta.npy", "learned_reps.npy"):
        sources.last_read = sources.path(file)
        arrays.append(np.load(sources.last_read).astype(np.float32))
        if arrays[-1].ndim != 2 or len(arrays[-1]) != len(names):
            raise sources.damaged(sources.last_read, f"lacks a row for each of {len(names)} nodes")
    folder.mkdir(parents=True)
    np.savez(folder / _FILE, **ActorGraph(names, arrays[0], edges, arrays[1])._asdict())


PAR = DatasetSpec(
    name="par",
    domain="actors",
    labels=dict.fromkeys(LABELS, ""),
    target_kind="scale",
    context_kind="name",
    read=_read,
    citation="Feng et al. (2022).",
    terms="MIT. Its summaries are Wikipedia's, under CC BY-SA.",
    homepage="https://github.com/BunsenFeng/PAR",
    instructions="Its pickles must first be converted, as docs/grounding.md says.",
    extras=_write_graph,
)
