"""The trained rows of Hardalov et al.'s Table 5: train on every dataset, test on each."""

import functools
from typing import Any

from ml_collections import ConfigDict

from stance_jax.data.catalog import Choice
from stance_jax.inference import evaluation
from stance_jax.studies import markdown
from stance_jax.studies.hardalov import curves
from stance_jax.studies.study import Job, Outcome, Study, entry, seeds, selection

SYSTEMS = ("multitask_bert", "multitask_roberta", "mole", "mole_no_dann", "mole_no_moe")


def _train_and_score(study: Study, name: str, recipe: ConfigDict) -> dict[str, Any]:
    model = study.open(study.trained(name, recipe))

    def report(choice: Choice) -> dict[str, Any]:
        rows = study.read(choice, "test")
        return evaluation.own_labels_report(model, choice.spec.label_set, rows)

    return study.by_dataset([name], study.datasets, report)


def run(study: Study) -> Outcome:
    datasets = ",".join(choice.source for choice in study.datasets)
    runs, jobs, encoders, sizes = [], [], {}, {}
    for system in selection(study.config, "systems", SYSTEMS):
        for seed in seeds(study.config):
            name = f"{system}/seed{seed}"
            recipe = study.recipe(system, {"seed": seed, "data.datasets": datasets})
            runs.append((system, seed))
            jobs.append(Job([name], functools.partial(_train_and_score, study, name, recipe)))
            encoders[system], sizes[system] = recipe.model.encoder, recipe.train.batch_size
    scores = [
        entry(system, choice, seed, found[choice.name])
        for (system, seed), found in zip(runs, study.gather(jobs), strict=True)
        for choice in study.datasets
    ]
    used = markdown.table(["system", "encoder"], encoders.items())
    report = f"# In-domain (Table 5)\n\n{markdown.score_table(scores)}\n\n{used}"
    points = [
        {"system": system, "seed": seed, **point}
        for system, seed in runs
        for point in curves.of_run(study.folder / "runs" / system / f"seed{seed}", sizes[system])
    ]
    if points:  # The runs' folders may have been deleted.
        curves.draw(points, study.folder / "curves.png")
        report += f"\n\n## Learning curves\n\n{curves.table(points)}\n\n![](curves.png)"
    return Outcome(report, scores, {"curves": points})
