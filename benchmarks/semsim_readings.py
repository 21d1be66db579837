"""Tries readings of Akash et al.'s description of SemSim on the targets that they stored for TSE.

python -m benchmarks.semsim_readings --manual_dir=raw
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
import transformers
from absl import app, flags

from stance_jax.data.readers.open_target import EXPLICIT, NON_EXPLICIT
from stance_jax.data.store import DataStore
from stance_jax.studies import markdown

_MANUAL_DIR = flags.DEFINE_string("manual_dir", "", "Raw files.")
_ROWS = flags.DEFINE_integer("rows", 400, "Drawn at random.")
_ENCODER = "google-bert/bert-base-uncased"
_PAPERS = {"tse_mapped": (0.96, 0.90), "tse_best": (0.86, 0.82)}


def _vectors(tokenizer: Any, model: Any, target: str) -> Iterator[tuple[str, torch.Tensor]]:
    plain = model(**tokenizer(target, return_tensors="pt"), output_hidden_states=True)
    last = plain.last_hidden_state[0]
    yield "last layer", last.mean(0)
    yield "without the special tokens", last[1:-1].mean(0)
    yield "the layer before", plain.hidden_states[-2][0].mean(0)
    yield "all layers", torch.cat(plain.hidden_states).mean((0, 1))
    yield "the first token", last[0]
    yield "the pooler", plain.pooler_output[0]
    padded = tokenizer(target, return_tensors="pt", padding="max_length", max_length=64)
    yield "padded to 64, padding averaged in", model(**padded).last_hidden_state[0].mean(0)


def _cosine(vectors: dict[str, dict], reading: str, pair: Sequence[str]) -> float:
    return float(torch.cosine_similarity(*(vectors[one][reading] for one in pair), dim=0))


@torch.no_grad()
def main(_: list[str]) -> None:
    store = DataStore("", _MANUAL_DIR.value)
    every: list[Any] = store.read(next(store.prepare("otsd")), "test")
    rows = [every[i] for i in np.random.default_rng(0).permutation(len(every))[: _ROWS.value]]
    tokenizer = transformers.AutoTokenizer.from_pretrained(_ENCODER)
    model = transformers.AutoModel.from_pretrained(_ENCODER)
    targets = {getattr(row, field) for row in rows for field in ("target", *_PAPERS)}
    vectors = {target: dict(_vectors(tokenizer, model, target)) for target in targets}
    columns = {
        f"{field}, {half}": [(r.target, getattr(r, field)) for r in rows if r.mention == half]
        for field in _PAPERS
        for half in (EXPLICIT, NON_EXPLICIT)
    }
    table = [["the paper", *(f"{value:.2f}" for both in _PAPERS.values() for value in both)]]
    for reading in vectors[rows[0].target]:
        means = (np.mean([_cosine(vectors, reading, p) for p in ps]) for ps in columns.values())
        table.append([reading, *(f"{mean:.2f}" for mean in means)])
    print(markdown.table(["reading", *columns], table))


if __name__ == "__main__":
    app.run(main)
