"""`universal` beside MoLE: on the datasets that they were trained on, and on held-out ones."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from stance_jax import metrics
from stance_jax.data.catalog import Choice
from stance_jax.errors import StanceError, unknown
from stance_jax.inference import evaluation, name_vectors
from stance_jax.inference.loading import locate, open_model
from stance_jax.inference.network import Network
from stance_jax.records import Example, split_names
from stance_jax.studies import markdown, paper
from stance_jax.studies.study import Job, Outcome, Study, entry, seeds, selection
from stance_jax.training import averaging

UNTRAINED, _AVERAGED = "untrained", "_averaged"
UNIVERSAL = tuple(r + mark for r in ("universal", "universal_large") for mark in ("", _AVERAGED))
SYSTEMS = ("mole", *UNIVERSAL, UNTRAINED)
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
    network: Network, choice: Choice, rows: Sequence[Example], is_held_out: bool
) -> dict[str, dict[str, Any]]:
    """The plain scores, and for a held-out dataset also those with balancing."""
    vectors = name_vectors.from_encoder(network)
    readout, _ = evaluation.readout_for(network, choice.spec.label_set, "weak", vectors)
    probabilities = readout.probabilities(evaluation.log_probs(network, readout, rows, choice.name))
    variants = {"": probabilities}
    if is_held_out:  # Divides out how much the model likes each label on these unlabelled texts.
        variants[BALANCED] = probabilities / (probabilities.mean(0) + 1e-12)
    gold, labels = [row.label for row in rows], readout.labels
    return {
        mark: metrics.report(metrics.confusion(gold, readout.decide(p), labels), labels)
        for mark, p in variants.items()
    }


def _run(study: Study, system: str, fold: Fold, seed: int) -> dict[str, dict[str, Any]]:
    seen = ",".join(choice.name for choice in study.datasets if choice not in fold)
    name = "universal" if system == UNTRAINED else system.removesuffix(_AVERAGED)
    recipe = study.recipe(name, {"seed": seed, "data.datasets": seen})
    if system == UNTRAINED:
        model = open_model(recipe.model.encoder, recipe.data.max_length)
        model.require_classifier()
        network = model.network
    else:
        without = "+".join(choice.spec.name for choice in fold) or _NOTHING
        trained = locate(study.trained(f"{name}/without_{without}/seed{seed}", recipe))
        network = trained.open().network if system == name else averaging.with_start(trained)
    found = {}
    for choice in fold or study.datasets:
        rows = study.read(choice, study.config.study.split)
        found[choice.name] = {
            mark: report | {"encoder": recipe.model.encoder}
            for mark, report in reports(network, choice, rows, bool(fold)).items()
        }
    return found


def table(scores: Sequence[Mapping[str, Any]], setting: str) -> str:
    """A row a system. Data that we mended has no figure in the paper, and is in no mean."""
    own = [score for score in scores if score["setting"] == setting]
    if not own:
        return markdown.NOT_MEASURED.capitalize() + "."
    published = [*dict.fromkeys(s["dataset"] for s in own if s["variant"] == "published")]
    mended = [*dict.fromkeys(s["dataset"] for s in own if s["variant"] != "published")]
    columns = {name: [name] for name in published} | ({"mean": published} if published else {})
    groups = [*columns.values(), *([name] for name in mended)]
    rows = [
        [system, *(markdown.measured(own, names, system=system) for names in groups)]
        for system in markdown.distinct(own, "system")
    ]
    if paper.published(theirs := _PAPERS_SYSTEM[setting]).keys() >= {*published}:
        cells = [markdown.papers(theirs, names) for names in columns.values()]
        rows.append(["the paper's MoLE", *cells, *["-"] * len(mended)])
    return markdown.table(["system", *columns, *(f"{name}, mended" for name in mended)], rows)


def run(study: Study) -> Outcome:
    config, split = study.config, study.config.study.split
    if split not in ("dev", "test"):
        raise unknown("study.split", split, ("dev", "test"))
    runs = list(
        itertools.product(selection(config, "systems", SYSTEMS), _folds(study), seeds(config))
    )
    jobs = [
        Job(
            [system, [c.name for c in fold], seed, split],
            functools.partial(_run, study, system, fold, seed),
            group=[system.removesuffix(_AVERAGED), [c.name for c in fold], seed],
        )
        for system, fold, seed in runs
    ]
    scores = [
        entry(system + mark, choice, seed, score) | {"setting": HELD_OUT if fold else IN_DOMAIN}
        for (system, fold, seed), found in zip(runs, study.gather(jobs), strict=True)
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
