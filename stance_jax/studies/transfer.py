"""`universal` beside MoLE: on the datasets that they were trained on, and on held-out ones."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from stance_jax.data.catalog import Choice
from stance_jax.domain import metrics
from stance_jax.domain.records import Example, split_names
from stance_jax.inference import evaluation
from stance_jax.loading import open_model
from stance_jax.model import Model
from stance_jax.runtime import runs
from stance_jax.runtime.errors import StanceError, unknown
from stance_jax.studies import markdown, paper
from stance_jax.studies.study import Job, Outcome, Study, entry, seeds, selection
from stance_jax.training import averaging

UNTRAINED, _AVERAGED = "untrained", "_averaged"
SYSTEMS = ("mole", "universal", f"universal{_AVERAGED}", UNTRAINED)
IN_DOMAIN, HELD_OUT = "in-domain", "held out"
BALANCED = " + balancing"
_NOTHING = "none"
_PAPERS_SYSTEM = {IN_DOMAIN: "mole", HELD_OUT: "weak"}

Fold = tuple[Choice, ...]  # The datasets that a run never sees.


def _folds(study: Study) -> list[Fold]:
    """`study.held_out` is like "none,wtwt,argmin+ibmcs". By default none, then each in turn."""
    by_name = {choice.spec.name: choice for choice in study.datasets}
    folds = []
    for written in split_names(study.config.study.held_out) or [_NOTHING, *by_name]:
        names = [] if written == _NOTHING else split_names(written.split("+"))
        for name in {*names} - by_name.keys():
            raise unknown("entry of study.held_out", name, [_NOTHING, *by_name])
        if len(names) == len(by_name):
            raise StanceError(f"Holding out {written} leaves no dataset to train on.")
        folds.append(tuple(by_name[name] for name in names))
    if twice := [c.name for c in study.datasets if sum(c in fold for fold in folds) > 1]:
        raise StanceError(f"study.held_out names {twice[0]} in two folds. Keep one.")
    return folds


def reports(
    model: Model, choice: Choice, rows: Sequence[Example], is_held_out: bool
) -> dict[str, dict[str, Any]]:
    """The plain scores, and for a held-out dataset also those with balancing."""
    space, label_set = model.task.labels, choice.spec.label_set
    readout, _ = evaluation.readout_for(space, label_set, "weak", model.name_vectors)
    probabilities = readout.probabilities(readout.of_examples(model.scorer, rows, choice.name))
    variants = {"": probabilities}
    if is_held_out:  # Divides out how much the model likes each label on these unlabelled texts.
        variants[BALANCED] = probabilities / (probabilities.mean(0) + 1e-12)
    return {
        mark: metrics.report(readout.confusion(p, rows), readout.labels)
        for mark, p in variants.items()
    }


def _run(study: Study, system: str, fold: Fold, seed: int) -> dict[str, dict[str, Any]]:
    seen = ",".join(choice.source for choice in study.datasets if choice not in fold)
    name = "universal" if system == UNTRAINED else system.removesuffix(_AVERAGED)
    recipe = study.recipe(name, {"seed": seed, "data.datasets": seen})
    if system == UNTRAINED:
        model = open_model(recipe.model.encoder, recipe.data.max_length)
        model.require_classifier()
    else:
        without = "+".join(choice.spec.name for choice in fold) or _NOTHING
        trained = study.trained(f"{name}/without_{without}/seed{seed}", recipe)
        if system == name:
            model = study.open(trained)
        else:
            model = averaging.with_start(runs.require(trained, "averaged"), recipe.task.name)
    split = study.config.study.split

    def of_dataset(choice: Choice) -> dict[str, Any]:
        found = reports(model, choice, study.read(choice, split), bool(fold))
        return {mark: one | {"encoder": recipe.model.encoder} for mark, one in found.items()}

    return study.by_dataset([system, seen, seed, split], fold or study.datasets, of_dataset)


def table(scores: Sequence[Mapping[str, Any]], setting: str) -> str:
    """A row a system. Data that we mended has no figure in the paper, and is in no mean."""
    own = [score for score in scores if score["setting"] == setting]
    if not own:
        return markdown.NOT_MEASURED.capitalize() + "."
    published = [*dict.fromkeys(s["dataset"] for s in own if s["variant"] == "published")]
    mended = [*dict.fromkeys(s["dataset"] for s in own if s["variant"] != "published")]
    columns = {name: [name] for name in published} | ({"mean": published} if published else {})
    unpublished = markdown.over({f"{name}, mended": [name] for name in mended}, is_published=False)
    rows = [(system, {"system": system}) for system in markdown.distinct(own, "system")]
    if paper.published(theirs := _PAPERS_SYSTEM[setting]).keys() >= {*published}:
        rows.append(("the paper's MoLE", {"paper": theirs}))
    return markdown.pivot(own, rows, [*markdown.over(columns), *unpublished])


def run(study: Study) -> Outcome:
    config, split = study.config, study.config.study.split
    if split not in ("dev", "test"):
        raise unknown("study.split", split, ("dev", "test"))
    begun = [run.name + mark for run in study.folder.glob("runs/*") for mark in ("", _AVERAGED)]
    known = [*SYSTEMS, *begun] if config.study.systems else SYSTEMS
    planned = list(
        itertools.product(selection(config, "systems", known), _folds(study), seeds(config))
    )
    jobs = [
        Job(
            [system, [c.name for c in fold], seed, split],
            functools.partial(_run, study, system, fold, seed),
            group=[system.removesuffix(_AVERAGED), [c.name for c in fold], seed],
        )
        for system, fold, seed in planned
    ]
    scores = [
        entry(system + mark, choice, seed, score) | {"setting": HELD_OUT if fold else IN_DOMAIN}
        for (system, fold, seed), found in zip(planned, study.gather(jobs), strict=True)
        for choice in fold or study.datasets
        for mark, score in found[choice.name].items()
    ]
    folds = ["+".join(choice.spec.name for choice in fold) for fold in _folds(study) if fold]
    report = (
        f"# Transfer\n\nMacro-F1 on the {split} splits.\n\n"
        f"## In-domain\n\n{table(scores, IN_DOMAIN)}\n\n"
        f"## Held out\n\n{table(scores, HELD_OUT)}\n\n"
        f"Folds: {', '.join(folds) or 'none'}. A held-out dataset picks no checkpoint. Balancing "
        "reads its unlabelled texts."
    )
    return Outcome(report, scores, {"split": split, "folds": folds})
