"""Scores systems on the held-out suite, and prints a table. systems.py says how to write one.

python -m benchmarks.models --manual_dir=raw --split=dev --systems=stance-base,start:stance-base
python -m benchmarks.models --manual_dir=raw --systems="runs/base*0.7+1" --release=stance-base
"""

import shutil
from pathlib import Path

import numpy as np
from absl import app, flags, logging

from benchmarks.models import suite, systems
from benchmarks.models.results import Results
from stance_jax.data.store import DataStore
from stance_jax.domain.records import BUILT_IN_MODELS
from stance_jax.inference import exporting
from stance_jax.runtime import runs

_OURS = [name for name in BUILT_IN_MODELS if name != "universal"]  # `export` makes that one.
_SYSTEMS = flags.DEFINE_list("systems", None, "The first is compared with the rest.", required=True)
_SPLIT = flags.DEFINE_enum("split", "dev", list(suite.ROWS), "Choose on dev.")
_SETS = flags.DEFINE_list("sets", ["english"], "Or foreign; datasets; languages; probes; speed.")
_RESULTS = flags.DEFINE_string("results", "runs/models.json", "Keeps each row's scores.")
_RELEASE = flags.DEFINE_enum("release", None, _OURS, "Make the first system this model.")
_PRECISION = flags.DEFINE_string("precision", None, "Of the systems that are not ours.")
_DATA_DIR = flags.DEFINE_string("data_dir", "", "The prepared datasets.")
_MANUAL_DIR = flags.DEFINE_string("manual_dir", "", "Raw files.")


def release(system: str, temperature: float, folder: Path) -> None:
    """The temperature goes into the head, so whatever reads the model is calibrated."""
    scaled, offset = systems.without_offset(system)
    model = systems.opened(scaled)
    is_neutral = np.equal(model.label_names, "neutral")
    model.params["labels.bias"] = model.params["labels.bias"] + np.float32(offset) * is_neutral
    for name in "labels.kernel", "labels.bias":
        model.params[name] = model.params[name] / temperature
    model.task.config.data.update(dir="", manual_dir="")
    model.task.config.model.dtype = "auto"  # What was fastest to train in may be slow elsewhere.
    model.task.dataset_names = []  # Or `evaluate` would score it on what it has learnt from.
    shutil.rmtree(folder, ignore_errors=True)
    exporting.write_adapter(model, folder, for_peft=False)


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.ERROR)
    listed = _SYSTEMS.value
    names = [name for one in _SETS.value for name in suite.SETS.get(one, [one])]
    if _RELEASE.value and (_SPLIT.value != "dev" or "*" not in listed[0]):
        raise app.UsageError("A release is of RUN*SCALE, and is calibrated with --split=dev.")
    rows = suite.Suite(DataStore(_DATA_DIR.value, _MANUAL_DIR.value), _SPLIT.value)
    results = Results(Path(_RESULTS.value), rows, _PRECISION.value)
    if names == ["speed"]:
        header, *lines = systems.rates(listed, rows)
    elif names == ["languages"]:
        header, *lines = results.by_language(listed)
    elif names == ["probes"]:
        header, *lines = results.probes(listed)
    else:
        header, *lines = results.scores(listed, names)
    for cells in header, ["---", *["---:"] * (len(header) - 1)], *lines:
        print(f"| {' | '.join(cells)} |")
    if _RELEASE.value:
        temperature = results.temperature(listed[0], names)
        print(f"Temperature: {temperature:.2f}")
        release(listed[0], temperature, runs.ADAPTERS / _RELEASE.value)


if __name__ == "__main__":
    app.run(main)
