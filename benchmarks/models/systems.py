"""What is scored. Each gives [rows, labels] log-probabilities.

| written | is |
| --- | --- |
| `MODEL` | anything that `--model` takes, with its defaults |
| `RUN*0.7` | a run whose adapter is scaled, which averages it with its start |
| `RUN*0.7+1` | the same, with 1 added to the logit of `none` |
| `start:MODEL` | the NLI model under that adapter, with the same hypothesis |
| `pipeline:MODEL` | the rule of transformers' zero-shot pipeline: a pass a label |
| `hidden:MODEL` | with `--hide_names` for each target that is a person |
| `fit:MODEL` | after `fit`, with its defaults, on 200 other rows of each set |
"""

import functools
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import scipy.special

import stance_jax
from benchmarks.models.suite import AGAINST, ENGLISH, FAVOR, NONE, PEOPLE, Suite
from stance_jax import tables
from stance_jax.domain.records import POSITIVE, Example, inputs_of, split_names
from stance_jax.labelling.hidden_names import hidden
from stance_jax.loading import open_model
from stance_jax.model import Model
from stance_jax.runtime import runs

LONGEST = 512  # A run is trained on short rows, and released for all that its encoder can read.
_FITTED_ROWS, _TIMED_ROWS = 200, 70
_PHRASES = {FAVOR: "in favor of", AGAINST: "against", NONE: "neutral about"}


def without_offset(system: str) -> tuple[str, float]:
    scaled, _, offset = system.partition("+") if "*" in system else (system, "", "")
    return scaled, float(offset or 0)


@functools.lru_cache(1)
def opened(system: str, precision: str | None = None) -> Model:
    """`precision` is for others' models. Ours compute as they do for their users."""
    name, _, scale = system.partition("*")
    model = open_model(
        name, LONGEST if scale else 0, precision=None if runs.locate(name) else precision
    )
    for key in filter(lambda key: scale and key.endswith(".lora_b"), model.params):
        model.params[key] = model.params[key] * float(scale)
    return model


def has_learnt(system: str, name: str) -> bool:
    run = runs.locate(system.partition("*")[0])
    learnt = split_names(run.manifest["config"]["data"]["datasets"]) if run else []
    return name.partition("/")[0] in {one.partition("/")[0] for one in learnt}


def _predicted(model: Model, rows: list[Example], labels: list[str], **options: Any) -> np.ndarray:
    predictions = model.predict(*inputs_of(rows), labels, force_choice=True, long="cut", **options)
    # An empty text gets no prediction, which is scored as an even guess.
    return np.log([[one.probabilities.get(label, 1.0) for label in labels] for one in predictions])


def _logits(module: Any, packed: Any) -> Any:
    return module(packed).logits[0]


def _as_pipeline(model: Model, rows: list[Example], labels: list[str]) -> np.ndarray:
    texts = [row.text for row in rows for _ in labels]
    seconds = [f"The author is {_PHRASES[label]} {row.target}." for row in rows for label in labels]
    logits = model.placed.start(_logits, model.task.encode(texts, seconds, keep_target=True))()
    return logits[:, model.task.labels.label_sets[0].groups.index(POSITIVE)].reshape(len(rows), -1)


def _fitted(start: str, suite: Suite, name: str, precision: str | None) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        table, run = Path(folder, "labelled.csv"), Path(folder, "run")
        tables.write_rows(table, Example._fields, suite.to_fit_on(name, _FITTED_ROWS))
        stance_jax.fit(table, run, model=start)
        return _predicted(
            open_model(run, precision=precision), suite.rows(name), suite.labels(name)
        )


def _without_name(row: Example) -> Example:
    if row.target not in PEOPLE:
        return row
    return Example(*hidden(row.text, row.target, row.target), row.label)


def log_probs(system: str, suite: Suite, name: str, precision: str | None) -> np.ndarray:
    kind, _, model = system.rpartition(":")
    rows, labels = suite.rows(name), suite.labels(name)
    if kind == "start":
        manifest = runs.require(model, "traced to its start").manifest
        hypothesis = manifest["config"]["task"]["hypothesis"]
        start = opened(manifest["base_model"], precision)
        scores = _predicted(start, rows, labels, hypothesis=hypothesis)
    elif kind == "pipeline":
        scores = _as_pipeline(opened(model, precision), rows, labels)
    elif kind == "hidden":
        scores = _predicted(opened(model, precision), list(map(_without_name, rows)), labels)
    elif kind == "fit":
        scores = _fitted(model, suite, name, precision)
    else:
        scores = _predicted(opened(system, precision), rows, labels)
    return scipy.special.log_softmax(scores, axis=1)


def rates(listed: Sequence[str], suite: Suite) -> Iterator[list[str]]:
    """A table of each model's speed with its defaults, once it is loaded and compiled."""
    texts, targets = inputs_of(row for name in ENGLISH for row in suite.rows(name)[:_TIMED_ROWS])
    yield ["system", "precision", "rows a second"]
    for system in listed:
        model = opened(system)
        model.predict(texts[::5], targets[::5])
        start = time.perf_counter()
        model.predict(texts, targets)
        yield [system, model.precision, f"{len(texts) / (time.perf_counter() - start):.1f}"]
