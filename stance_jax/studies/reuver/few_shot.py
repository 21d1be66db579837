"""The grid of Reuver et al. (2024): task definition, encoding and NLI knowledge."""

import functools
import itertools
import statistics
from collections.abc import Callable
from typing import Any

from ml_collections import ConfigDict

from stance_jax.data import catalog
from stance_jax.data.catalog import Choice
from stance_jax.domain.records import SAME_SIDE, Example
from stance_jax.inference import evaluation
from stance_jax.model import Model
from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.log import log
from stance_jax.studies import markdown
from stance_jax.studies.reuver import few_shot_report, hypotheses
from stance_jax.studies.reuver.hypotheses import Facts, System
from stance_jax.studies.study import Job, Outcome, Study, entry, overrides, seeds, selection
from stance_jax.tasks import registry
from stance_jax.tasks.start import Start
from stance_jax.training import loop, step

_RECIPES = {
    ("pro_con", "cross"): "pro_con_cross",
    ("pro_con", "bi"): "pro_con_setfit",
    (SAME_SIDE, "cross"): "same_side_cross",
    (SAME_SIDE, "bi"): "same_side_bi",
}
# By encoding and knowledge: the key that names another model, and the paper's own.
_ENCODERS = {
    ("cross", "plain"): ("model.encoder", "FacebookAI/roberta-large"),
    ("cross", "nli"): ("study.nli_encoder", "FacebookAI/roberta-large-mnli"),
    ("bi", "plain"): ("study.bi_encoder", "sentence-transformers/all-roberta-large-v1"),
    ("bi", "nli"): ("study.bi_nli_encoder", "sentence-transformers/nli-roberta-large"),
}


def _encoder(config: ConfigDict, system: System) -> str:
    """A changed `model.encoder` stands in for each model that is not named itself."""
    key, papers = _ENCODERS[system.encoding, system.knowledge]
    return config[key] or overrides(config).get("model.encoder", papers)


def _load(config: ConfigDict, system: System) -> Start:
    try:
        return Start.load(_encoder(config, system))
    except StanceError as error:
        key = _ENCODERS[system.encoding, system.knowledge][0]
        raise StanceError(f"{error} Name another model with --config.{key}.") from error


def _data(study: Study, base: Choice, definition: str) -> Choice:
    if definition != SAME_SIDE:
        return base
    return catalog.choose(
        f"{SAME_SIDE}/{base.spec.source}/{study.config.study.pairs}", study.store.notes.spec_of
    )[0]


def _run(
    study: Study, system: System, base: Choice, seed: int, start: Callable[[], Start]
) -> dict[str, Any]:
    """Trains in memory: no weights of the grid are needed again."""
    log.info(f"{system.name} on {base.name}, seed {seed}")
    choice = _data(study, base, system.definition)
    recipe = study.recipe(_RECIPES[system.definition, system.encoding], {"seed": seed})
    dataset, best = study.store.dataset(choice, recipe.data), loop.BestInMemory()
    kind: Any = registry.resolve(recipe.task.name)
    task = kind.on(recipe, [dataset], start())
    loop.Loop(task, best).run(step.start_state(task.first_weights(), step.Program.of(task)))
    model = Model(task, best.weights, placement=task.placement)
    return evaluation.own_labels_report(model, dataset.label_set, study.read(choice, "test"))


def _topics(examples: list[Example]) -> set[str]:
    return {example.topic or example.target for example in examples}


def _counts(study: Study, base: Choice, definitions: list[str]) -> dict[str, int]:
    """Table 1. Drawing every sample here also stops a bad one before any training."""
    train, test = (_topics(study.store.read(base, split)) for split in ("train", "test"))
    found = {
        "labels": len(base.spec.labels),
        "test topics": len(test),
        "test topics also in train": len(test & train),
    }
    for definition in definitions:
        choice = _data(study, base, definition)
        found[f"{definition} training topics"] = len(_topics(study.read(choice, "train")))
        found[f"{definition} test rows"] = len(study.read(choice, "test"))
    return found


def _facts(
    name: str, counts: dict[str, int], systems: list[System], scores: list[dict[str, Any]]
) -> Facts:
    means = {
        system: statistics.fmean(
            s["macro_f1"] for s in scores if (s["system"], s["dataset"]) == (system.name, name)
        )
        for system in systems
    }
    is_cross_topic = 2 * counts["test topics also in train"] < counts["test topics"]
    return Facts(means, is_cross_topic, counts["labels"], counts.get("pro_con training topics", 0))


def _models_note(config: ConfigDict, systems: list[System]) -> str:
    rows = {}
    for system in systems:
        ours, papers = _encoder(config, system), _ENCODERS[system.encoding, system.knowledge][1]
        rows[f"{system.encoding}/{system.knowledge}"] = (
            ours if ours == papers else f"{ours}, in place of {papers}"
        )
    return (
        f"## Models\n\n{markdown.table(['system', 'model'], rows.items())}\n\n"
        f"Pairs are in their {config.study.pairs} form. The bi-encoder reads a pair's texts "
        f"{config.task.pair_input}; the authors' code joins them."
    )


def run(study: Study) -> Outcome:
    config = study.config
    definitions = selection(config, "definitions", ("pro_con", SAME_SIDE))
    choices = (
        selection(config, "encodings", ("cross", "bi")),
        selection(config, "knowledge", ("plain", "nli")),
    )
    systems = list(itertools.starmap(System, itertools.product(definitions, *choices)))
    counts = {base.spec.name: _counts(study, base, definitions) for base in study.datasets}

    # One encoder after another, so that each is loaded once and only one is held.
    load = functools.lru_cache(1)(lambda system: _load(config, system))
    runs, jobs = [], []
    for encoder in dict.fromkeys(_encoder(config, system) for system in systems):
        users = [system for system in systems if _encoder(config, system) == encoder]
        start = functools.partial(load, users[0])
        for system, base, seed in itertools.product(users, study.datasets, seeds(config)):
            data = _data(study, base, system.definition)
            compute = functools.partial(_run, study, system, base, seed, start)
            runs.append((system.name, base._replace(variant=data.variant), seed, encoder))
            jobs.append(Job([system.name, encoder, data.name, seed], compute))
    scores = [
        entry(name, choice, seed, score | {"encoder": encoder})
        for (name, choice, seed, encoder), score in zip(runs, study.gather(jobs), strict=True)
    ]

    datasets = {name: _facts(name, found, systems, scores) for name, found in counts.items()}
    verdicts = hypotheses.judge(list(datasets.values()))
    report = few_shot_report.write(study.folder, datasets, counts, scores, verdicts)
    details = {"data": counts, "hypotheses": verdicts}
    return Outcome(f"{report}\n\n{_models_note(config, systems)}", scores, details)
