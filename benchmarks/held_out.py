"""Scores the runs of an `in_domain` study on datasets that it left out, under the three mappings.

python -m benchmarks.held_out --study=runs/reduced --datasets=perspectrum,semeval2016t6 \
  --manual_dir=raw --output=docs/results/reduced_held_out.json

`leave_one_out` trains two runs for each dataset. Here one run serves every dataset and mapping.
"""

from pathlib import Path

from absl import app, flags

from stance_jax.data.store import DataStore
from stance_jax.inference import evaluation
from stance_jax.labels.mapping import METHODS
from stance_jax.labels.readout import Readout
from stance_jax.loading import open_model
from stance_jax.runtime import files, metrics
from stance_jax.studies import markdown
from stance_jax.studies.study import entry

_STUDY = flags.DEFINE_string("study", None, "The study's workdir.", required=True)
_DATASETS = flags.DEFINE_string("datasets", None, "With commas between.", required=True)
_OUTPUT = flags.DEFINE_string("output", None, "A results file to write.", required=True)
_MANUAL_DIR = flags.DEFINE_string("manual_dir", "", "Raw files.")
_LIMIT = flags.DEFINE_integer("limit", 400, "Test rows of each dataset.")


def main(_: list[str]) -> None:
    store, scores = DataStore("", _MANUAL_DIR.value), []
    for run in sorted(Path(_STUDY.value).glob("runs/*/seed*[0-9]")):
        model = open_model(run)
        space, vectors = model.task.labels, evaluation.open_name_vectors(model.task.base_model)
        unmasked = Readout.in_one_pass(space.template, range(len(space.outputs)), {})
        for choice in store.prepare(_DATASETS.value):
            if choice.spec.label_set in space.label_sets:
                raise app.UsageError(f"{run} was trained on {choice.name}.")
            rows = store.read(choice, "test", _LIMIT.value)
            log_probs = unmasked.of_examples(model.scorer, rows, choice.name)
            for method in METHODS:
                readout = evaluation.mapped_readout(space, choice.spec.label_set, method, vectors)
                counts = readout.confusion(readout.probabilities(log_probs), rows)
                report = metrics.with_majority(counts, readout.labels) | {"mapping": method}
                scores.append(entry(run.parent.name, choice, model.task.config.seed, report))
    files.write_json(Path(_OUTPUT.value), {"scores": scores})
    print(markdown.by_system(scores, [(method, {"mapping": method}) for method in METHODS]))


if __name__ == "__main__":
    app.run(main)
