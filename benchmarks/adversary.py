"""Why does MoLE's adversary do far worse than chance? Trains a small MoLE with three adversaries.

python -m benchmarks.adversary --manual_dir=raw --output=docs/results/adversary.json

Nothing here reads a test split.
"""

import statistics
from pathlib import Path
from typing import Any

import jax
import numpy as np
from absl import app, flags
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import stance_jax
from stance_jax import config as config_lib
from stance_jax.data.pipeline import Batch
from stance_jax.model import Model
from stance_jax.models.params import Params
from stance_jax.runtime import files
from stance_jax.runtime.records import PHRASE_ENCODER, inputs_of
from stance_jax.tasks.base import Terms
from stance_jax.tasks.stance import StanceTask
from stance_jax.training import loop, step

_DATASETS = flags.DEFINE_string("datasets", "semeval2016t6,emergent", "With commas between.")
_OUTPUT = flags.DEFINE_string("output", None, "A results file to write.", required=True)
_MANUAL_DIR = flags.DEFINE_string("manual_dir", "", "Raw files.")
_STEPS = flags.DEFINE_integer("steps", 150, "Of 16 examples.")
_FASTER = 30


class Unopposed(StanceTask):
    """No gradient of the adversary's reaches the encoder."""

    def loss(self, model: Any, batch: Batch, key: jax.Array) -> Terms:
        outputs = model(batch.packed, key)
        guesses = model.adversary(jax.lax.stop_gradient(outputs.pooled))
        return self.terms(outputs._replace(adversary_logits=guesses), batch)


class Faster(StanceTask):
    """Adam's steps have one size, so weights that count 30 times learn 30 times as fast."""

    def first_weights(self) -> Params:
        first = super().first_weights()
        return first | {"adversary.kernel": first["adversary.kernel"] / _FASTER}

    def loss(self, model: Any, batch: Batch, key: jax.Array) -> Terms:
        outputs = model(batch.packed, key)
        guesses = _FASTER * outputs.adversary_logits
        return self.terms(outputs._replace(adversary_logits=guesses), batch)


class Losses(loop.BestInMemory):
    def __init__(self) -> None:
        super().__init__()
        self.logged: list[Any] = []

    def log(self, step: int, values: Any) -> None:
        self.logged.append(values)


def probe(model: Model) -> float:
    """How many in 100 dev rows a fresh classifier places, from the adversary's input."""
    parts = [
        model.apply(model.params, model.tokenize(*inputs_of(dataset.dev))).pooled
        for dataset in model.task.datasets
    ]
    sources = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    classifier = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    return 100 * float(cross_val_score(classifier, np.concatenate(parts), sources).mean())


def main(_: list[str]) -> None:
    changes = {
        "model.encoder": PHRASE_ENCODER,
        "data.datasets": _DATASETS.value,
        "data.manual_dir": _MANUAL_DIR.value,
        "data.max_length": 48,
        "data.eval_limit": 200,
        "data.tf_data": False,
        "train.steps": _STEPS.value,
        "train.eval_every": _STEPS.value,
        "train.batch_size": 16,
        "train.learning_rate": 1e-4,
        "train.log_every": 1,
    }
    config, scores = config_lib.changed(stance_jax.get_config("mole"), changes), []
    for name, kind in {"published": StanceTask, "unopposed": Unopposed, "faster": Faster}.items():
        task, losses = kind.from_config(config, None), Losses()
        loop.Loop(task, losses).run(step.start_state(task.first_weights(), step.Program.of(task)))
        thirds = np.array_split([values["adversary"] for values in losses.logged], 3)
        scores.append(
            {
                "system": name,
                "losses": [statistics.fmean(third) for third in thirds],
                "chance": float(np.log(len(task.datasets))),
                "probe": probe(Model(task, losses.weights)),
                "dev_macro_f1": losses.logged[-1]["dev_macro_f1"],
            }
        )
        print(scores[-1], flush=True)
    files.write_json(Path(_OUTPUT.value), {"scores": scores})


if __name__ == "__main__":
    app.run(main)
