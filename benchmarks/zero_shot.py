"""No training, `fit` on 200 rows, and the transformers zero-shot pipeline, on real test rows.

python benchmarks/zero_shot.py --manual_dir=raw
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import transformers
from absl import app, flags

import stance_jax
from stance_jax import tables
from stance_jax.data.catalog import Choice
from stance_jax.data.store import DataStore
from stance_jax.runtime import metrics
from stance_jax.runtime.records import NEGATIVE, POSITIVE, ROBERTA_NLI, Example, inputs_of

_MODEL = flags.DEFINE_string("model", ROBERTA_NLI, "An NLI model.")
_DATASETS = flags.DEFINE_string("datasets", "semeval2016t6,emergent,perspectrum,argmin", "Names.")
_DATA_DIR = flags.DEFINE_string("data_dir", "", "The prepared datasets.")
_MANUAL_DIR = flags.DEFINE_string("manual_dir", "", "Raw files.")
_ROWS = flags.DEFINE_integer("rows", 150, "Test rows of each dataset.")
_SYSTEMS = flags.DEFINE_list("systems", ["pipeline", "untrained", "fit"], "What to run.")

LABELLED_ROWS = 200
PHRASES = {POSITIVE: "in favor of", NEGATIVE: "against"}


def by_pipeline(test: Sequence[Example], groups: Mapping[str, str]) -> list:
    pipeline = transformers.pipeline("zero-shot-classification", _MODEL.value)
    labels = {PHRASES.get(group, "neutral about"): label for label, group in groups.items()}
    predicted = []
    for example in test:
        template = "The author is {} " + example.target.replace("{", "{{").replace("}", "}}") + "."
        answer = pipeline(example.text, list(labels), hypothesis_template=template, batch_size=3)
        predicted.append(labels[answer["labels"][0]])
    return predicted


def by_us(model: str | Path, test: Sequence[Example], labels: Sequence[str]) -> list:
    texts, targets = inputs_of(test)
    return [one.label for one in stance_jax.load(model).predict(texts, targets, labels)]


def by_fit(train: Sequence[Example], test: Sequence[Example], labels: Sequence[str]) -> list:
    """Runs the command with its defaults."""
    with tempfile.TemporaryDirectory() as folder:
        tables.write_rows(Path(folder, "train.csv"), Example._fields, train)
        arguments = [
            f"--model={_MODEL.value}",
            f"--input={folder}/train.csv",
            f"--workdir={folder}",
        ]
        start = time.perf_counter()
        command = [sys.executable, "-m", "stance_jax", "fit", *arguments]
        subprocess.run(command, check=True, stdout=sys.stderr)
        print(f"fit took {time.perf_counter() - start:.0f} seconds", file=sys.stderr)
        return by_us(folder, test, labels)


def score(system: str, store: DataStore, choice: Choice) -> float:
    test, labels = store.read(choice, "test", _ROWS.value), list(choice.spec.labels)
    predicted = {
        "pipeline": lambda: by_pipeline(test, choice.spec.labels),
        "untrained": lambda: by_us(_MODEL.value, test, labels),
        "fit": lambda: by_fit(store.read(choice, "train", LABELLED_ROWS), test, labels),
    }[system]()
    return float(metrics.macro_f1(metrics.confusion([e.label for e in test], predicted, labels)))


def main(_: list[str]) -> None:
    store = DataStore(_DATA_DIR.value, _MANUAL_DIR.value)
    choices = list(store.prepare(_DATASETS.value))
    print(f"| system | {' | '.join(choice.name for choice in choices)} | mean |")
    for system in _SYSTEMS.value:
        scores = [score(system, store, choice) for choice in choices]
        cells = " | ".join(f"{x:.1f}" for x in [*scores, statistics.fmean(scores)])
        print(f"| {system} | {cells} |", flush=True)


if __name__ == "__main__":
    app.run(main)
