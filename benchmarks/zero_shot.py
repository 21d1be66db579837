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
from stance_jax import metrics
from stance_jax.data import tables
from stance_jax.data.store import DataStore
from stance_jax.records import DEFAULT_MODEL, NEGATIVE, POSITIVE, Example

_MODEL = flags.DEFINE_string("model", DEFAULT_MODEL, "An NLI model.")
_DATASETS = flags.DEFINE_string("datasets", "semeval2016t6,emergent,perspectrum,argmin", "Names.")
_DATA_DIR = flags.DEFINE_string("data_dir", "", "The prepared datasets.")
_MANUAL_DIR = flags.DEFINE_string("manual_dir", "", "Raw files.")
_ROWS = flags.DEFINE_integer("rows", 150, "Test rows of each dataset.")

LABELLED_ROWS = 200
PHRASES = {POSITIVE: "in favor of", NEGATIVE: "against"}


def by_pipeline(
    pipeline: transformers.Pipeline, test: Sequence[Example], groups: Mapping[str, str]
) -> list:
    labels = {PHRASES.get(group, "neutral about"): label for label, group in groups.items()}
    predicted = []
    for example in test:
        template = "The author is {} " + example.target.replace("{", "{{").replace("}", "}}") + "."
        answer = pipeline(example.text, list(labels), hypothesis_template=template, batch_size=3)
        predicted.append(labels[answer["labels"][0]])
    return predicted


def by_us(model: str | Path, test: Sequence[Example], labels: Sequence[str]) -> list:
    texts, targets, _ = zip(*test, strict=True)
    return [one.label for one in stance_jax.load(model).predict(texts, targets, labels)]


def fit(train: Sequence[Example], folder: Path) -> float:
    """Runs the command with its defaults, and returns the seconds that it took."""
    tables.write_rows(folder / "train.csv", Example._fields, train)
    arguments = [
        f"--model={_MODEL.value}",
        f"--input={folder}/train.csv",
        f"--workdir={folder}/run",
    ]
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "stance_jax", "fit", *arguments], check=True, stdout=sys.stderr
    )
    return time.perf_counter() - start


def main(_: list[str]) -> None:
    store = DataStore(_DATA_DIR.value, _MANUAL_DIR.value)
    pipeline = transformers.pipeline("zero-shot-classification", _MODEL.value)
    print("| dataset | pipeline | no training | fit | seconds to fit |")
    rows = []
    for choice in store.prepare(_DATASETS.value):
        test, labels = store.read(choice, "test", _ROWS.value), list(choice.spec.labels)
        with tempfile.TemporaryDirectory() as folder:
            seconds = fit(store.read(choice, "train", LABELLED_ROWS), Path(folder))
            systems = [
                by_pipeline(pipeline, test, choice.spec.labels),
                by_us(_MODEL.value, test, labels),
                by_us(Path(folder, "run"), test, labels),
            ]
        gold = [example.label for example in test]
        rows.append([float(metrics.macro_f1(metrics.confusion(gold, p, labels))) for p in systems])
        print(
            f"| {choice.name} | {' | '.join(f'{x:.1f}' for x in rows[-1])} | {seconds:.0f} |",
            flush=True,
        )
    means = (f"{statistics.fmean(column):.1f}" for column in zip(*rows, strict=True))
    print(f"| mean | {' | '.join(means)} | |")


if __name__ == "__main__":
    app.run(main)
