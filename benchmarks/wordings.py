"""Compares NLI hypotheses, then entailment offsets, on dev splits. The best are the defaults.

python benchmarks/wordings.py --manual_dir=raw
"""

import statistics

from absl import app, flags

from stance_jax.data.catalog import Choice
from stance_jax.data.store import DataStore
from stance_jax.domain import metrics
from stance_jax.domain.records import ROBERTA_NLI, Example
from stance_jax.labels import nli
from stance_jax.loading import open_model
from stance_jax.model import Model

_MODEL = flags.DEFINE_string("model", ROBERTA_NLI, "An NLI model.")
_DATA_DIR = flags.DEFINE_string("data_dir", "", "The prepared datasets.")
_MANUAL_DIR = flags.DEFINE_string("manual_dir", "", "Raw files.")
_PARTS = flags.DEFINE_list("parts", ["templates", "offsets"], "What to compare.")

TEMPLATE_ROWS, OFFSET_ROWS = 120, 200
OFFSET_DATASETS = "semeval2016t6,mtsd,emergent,perspectrum"
OFFSETS = [0, 1, 2, 2.5, 3, 4]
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


def print_row(name: str, scores: list[float]) -> None:
    cells = " | ".join(f"{score:.1f}" for score in [*scores, statistics.fmean(scores)])
    print(f"| {name} | {cells} |", flush=True)


def scores_by_offset(
    model: Model, choice: Choice, examples: list[Example], template: str, offsets: list[float]
) -> list[float]:
    outputs = model.task.labels.label_sets[0]
    readouts = [
        nli.readout(outputs, choice.spec.labels, {}, nli.Hypothesis(template, o)) for o in offsets
    ]
    log_probs = readouts[0].of_examples(model.scorer, examples, choice.name)
    return [
        float(metrics.macro_f1(r.confusion(r.probabilities(log_probs), examples))) for r in readouts
    ]


def compare_templates(model: Model, store: DataStore) -> None:
    for kind, (datasets, templates) in CANDIDATES.items():
        dev = []
        for choice in store.prepare(datasets):
            pool = store.read(choice, "dev", 3 * TEMPLATE_ROWS)
            pool = [example for example in pool if is_claim(example.target) == (kind == "claim")]
            dev.append((choice, pool[:: max(len(pool) // TEMPLATE_ROWS, 1)][:TEMPLATE_ROWS]))
        print(f"| {kind} | {datasets.replace(',', ' | ')} | mean |")
        for template in templates:
            print_row(template, [scores_by_offset(model, *one, template, [0])[0] for one in dev])


def compare_offsets(model: Model, store: DataStore) -> None:
    columns = [
        scores_by_offset(model, c, store.read(c, "dev", OFFSET_ROWS), nli.STANCE.template, OFFSETS)
        for c in store.prepare(OFFSET_DATASETS)
    ]
    print(f"| offset | {OFFSET_DATASETS.replace(',', ' | ')} | mean |")
    for offset, *scores in zip(OFFSETS, *columns, strict=True):
        print_row(str(offset), scores)


def main(_: list[str]) -> None:
    model = open_model(_MODEL.value, max_length=128)
    store = DataStore(_DATA_DIR.value, _MANUAL_DIR.value)
    for part in _PARTS.value:
        {"templates": compare_templates, "offsets": compare_offsets}[part](model, store)


if __name__ == "__main__":
    app.run(main)
