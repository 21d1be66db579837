"""The works, each as real rows in fixed batches that every program is given alike."""

import dataclasses
import itertools
import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from stance_jax import files
from stance_jax.data import batches, tables
from stance_jax.data.store import DataStore
from stance_jax.data.tokens import Tokenizer
from stance_jax.models import pretrained
from stance_jax.records import DEFAULT_MODEL, inputs_of

_BASE, _LARGE, _SMALL = (
    "FacebookAI/roberta-base",
    "FacebookAI/roberta-large",
    "distilbert/distilroberta-base",
)
_TWEETS = "semeval2016t6,mtsd,wtwt"


@dataclass(frozen=True)
class Size:
    encoder: str
    datasets: str
    count: int  # Steps, or else rows.
    batch_size: int
    max_length: int
    peers: tuple[str, ...]

    def scaled(self, factor: float, encoder: str) -> "Size":
        return dataclasses.replace(
            self, count=math.ceil(self.count * factor), encoder=encoder or self.encoder
        )


_TRAINERS = ("eager", "compiled", "eager with buckets", "compiled with buckets")
SIZES = {
    "gpu": {
        "mole": Size(_BASE, "all", 300, 64, 100, _TRAINERS),
        "five_epochs": Size(_BASE, "all", 0, 64, 100, ()),
        "step": Size(_LARGE, "ibmcs", 200, 2, 128, ("eager", "compiled")),
        "encoder": Size(_BASE, _TWEETS, 40_000, 512, 128, ("eager", "compiled")),
        "predict": Size(DEFAULT_MODEL, _TWEETS, 200_000, 256, 512, ("pipeline",)),
    },
    "cpu": {
        "step": Size(_SMALL, "semeval2016t6", 4, 16, 100, ("eager", "compiled")),
        "encoder": Size(_SMALL, _TWEETS, 256, 32, 128, ("eager", "compiled", "onnxruntime")),
        "predict": Size(DEFAULT_MODEL, "semeval2016t6", 200, 12, 512, ("pipeline",)),
    },
}


@dataclass
class Work:
    name: str
    encoder: str
    batch_size: int
    max_length: int
    examples: int
    flops: float = 0  # Of the encoder's matrix products on real tokens: what no program can skip.
    rows: list[list] = field(default_factory=list)  # text, target, label, dataset's number
    label_sets: list[dict] = field(default_factory=list)
    batches: list[list[int]] = field(default_factory=list)  # Indices of the rows.
    datasets: str = ""


def _forward_flops(size: Size, texts: list[str], targets: list[str]) -> float:
    folder = pretrained.find(size.encoder)
    config = files.read_json(folder / "config.json")
    tokenizer = Tokenizer(folder, config["vocab_size"], config["type_vocab_size"])
    width, inner = config["hidden_size"], config["intermediate_size"]
    weights = config["num_hidden_layers"] * width * (4 * width + 2 * inner)
    return 2.0 * weights * len(tokenizer.encode(texts, targets, size.max_length).ids)


def build(name: str, size: Size, store: DataStore, folder: Path) -> Work:
    choices = list(store.prepare(size.datasets))
    rows = [(e, i) for i, choice in enumerate(choices) for e in store.read(choice, "train")]
    work = Work(
        name, size.encoder, size.batch_size, size.max_length, size.count, datasets=size.datasets
    )
    if name == "five_epochs":
        return dataclasses.replace(work, examples=5 * len(rows))
    if name in ("mole", "step"):
        domains = np.array([choices[i].spec.domain for _, i in rows])
        planned = list(batches.BatchPlan(domains, size.batch_size, 0).batches(0, size.count))
        # In the datasets' order, in which our loop numbers its examples.
        used, places = np.unique(np.concatenate(planned), return_inverse=True)
        work.rows = [[*rows[i][0][:3], rows[i][1]] for i in used]
        work.batches = [
            b.tolist() for b in np.split(places, np.cumsum(list(map(len, planned)))[:-1])
        ]
        work.label_sets = [dataclasses.asdict(choice.spec.label_set) for choice in choices]
        work.examples = len(places)
        work.flops = 3 * _forward_flops(size, *inputs_of(rows[used[i]][0] for i in places))
        return work

    mixed = (rows[i][0] for i in np.random.default_rng(0).permutation(len(rows)))
    drawn = list(itertools.islice(itertools.cycle(mixed), size.count))
    # A repeat gets a number, since `predict` would compute it only once.
    texts = [e.text + f" {i // len(rows)}" * (i >= len(rows)) for i, e in enumerate(drawn)]
    targets = [e.target if name == "predict" else "" for e in drawn]
    work.rows = [list(row) for row in zip(texts, targets, strict=True)]
    work.flops = _forward_flops(size, texts, targets)
    if name == "predict":
        tables.write_rows(folder / "posts.csv", ["text", "target"], work.rows)
    return work
