"""Compares NLI hypotheses on dev splits. The best is the default in stance_jax/inference/nli.py.

python benchmarks/wordings.py --manual_dir=raw
"""

import statistics

from absl import app, flags

from stance_jax import metrics
from stance_jax.data.store import DataStore
from stance_jax.inference import evaluation, nli
from stance_jax.inference.loading import open_model
from stance_jax.records import DEFAULT_MODEL

_MODEL = flags.DEFINE_string("model", DEFAULT_MODEL, "An NLI model.")
_DATA_DIR = flags.DEFINE_string("data_dir", "", "The prepared datasets.")
_MANUAL_DIR = flags.DEFINE_string("manual_dir", "", "Raw files.")
_ROWS = flags.DEFINE_integer("rows", 120, "Dev rows of each dataset.")

CANDIDATES = {
    "topic": (
        "semeval2016t6,mtsd,argmin",
        [
            "I support {target}.",
            "The author is in favor of {target}.",
            "{target} is good.",
            "This text is positive about {target}.",
            "The author likes {target}.",
        ],
    ),
    "claim": (
        "perspectrum,emergent,ibmcs",
        ["{target}", "I support {target}.", "I agree that {target}"],
    ),
}


def is_claim(target: str) -> bool:
    """Tells "Cats make the best pets" from "gun control", by length and final punctuation."""
    return len(target.split()) >= 5 or target.endswith((".", "!", "?"))


def main(_: list[str]) -> None:
    model = open_model(_MODEL.value, max_length=128).network
    outputs = model.blueprint.task.label_sets[0]
    store = DataStore(_DATA_DIR.value, _MANUAL_DIR.value)
    for kind, (datasets, templates) in CANDIDATES.items():
        choices = list(store.prepare(datasets))
        print(f"| {kind} | {' | '.join(choice.name for choice in choices)} | mean |")
        for template in templates:
            scores = []
            for choice in choices:
                examples = [
                    e
                    for e in store.read(choice, "dev", 3 * _ROWS.value)
                    if is_claim(e.target) == (kind == "claim")
                ]
                examples = examples[:: max(len(examples) // _ROWS.value, 1)][: _ROWS.value]
                readout = nli.readout(outputs, choice.spec.labels, {}, template)
                log_probs = evaluation.log_probs(model, readout, examples, choice.name)
                scores.append(
                    float(metrics.macro_f1(evaluation.confusion(readout, log_probs, examples)))
                )
            cells = " | ".join(f"{score:.1f}" for score in [*scores, statistics.fmean(scores)])
            print(f"| `{template}` | {cells} |", flush=True)


if __name__ == "__main__":
    app.run(main)
