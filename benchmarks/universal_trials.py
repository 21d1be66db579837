"""Tries changes to `universal` one at a time, on dev splits only.

python -m benchmarks.universal_trials --output=docs/results/universal_trials.json --manual_dir=raw

Scores already in the output are kept, so the trials can be run a few at a time.
"""

import argparse
import collections
import dataclasses
import itertools
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import stance_jax
from stance_jax.data.batches import BlendedPlan
from stance_jax.data.catalog import Choice
from stance_jax.data.pipeline import Batch
from stance_jax.data.store import DataStore
from stance_jax.model import Model
from stance_jax.models.architecture import Outputs
from stance_jax.models.encoders.attention import MASKED
from stance_jax.runtime import files
from stance_jax.runtime.records import Dataset, Example, LabelSet, split_names
from stance_jax.studies import transfer
from stance_jax.studies.study import entry
from stance_jax.tasks.stance import StanceTask
from stance_jax.tasks.start import Start
from stance_jax.training import averaging, loop, step

HELD_OUT = ("perspectrum", "emergent", "semeval2016t6", "wtwt", "argmin")
_CLAIM_WORDS = 6
_TEMPERATURE, _CONTRASTIVE_WEIGHT = 0.1, 0.1


def with_label_names(example: Example, label_set: LabelSet) -> Example:
    return example._replace(text=f"({', '.join(label_set.labels)}) {example.text}")


def with_bare_claims(example: Example, label_set: LabelSet) -> Example:
    """A long target is likely a sentence, and so a hypothesis as it stands."""
    is_topic = 0 < len(example.target.split()) < _CLAIM_WORDS
    return example._replace(target=f"I support {example.target}.") if is_topic else example


def without_head(start: Start, datasets: Sequence[Dataset]) -> Start:
    return dataclasses.replace(start, group_outputs={})


def with_experts(start: Start, datasets: Sequence[Dataset]) -> Start:
    """Copies of the last layer take its place as experts, so step 0 is still the NLI model."""
    depth, weights = start.encoder.layers - 1, dict(start.weights)
    for i in range(len({dataset.label_set.domain for dataset in datasets}) + 1):
        for old, new in (f"encoder.layers.{depth}.", "layer."), ("pooler.", "pooler."):
            weights |= {
                f"experts.{i}.{new}{name.removeprefix(old)}": weight
                for name, weight in start.weights.items()
                if name.startswith(old)
            }
    encoder = dataclasses.replace(start.encoder, layers=depth)
    return dataclasses.replace(start, encoder=encoder, weights=weights)


class BalancedPlan(BlendedPlan):
    """Within a dataset each label is as likely as another, and within a label each topic."""

    def __init__(self, datasets: Sequence[Dataset], batch_size: int, seed: int):
        weights = []
        for dataset in datasets:
            cells = [(e.label, e.topic or e.target) for e in dataset.train]
            rows = collections.Counter(cells)
            topics = collections.Counter(label for label, _ in rows)
            share = len(cells) ** 0.5 / len(topics)
            weights += [share / topics[cell[0]] / rows[cell] for cell in cells]
        super().__init__(np.zeros(len(weights)), batch_size, seed)
        self._bounds = np.cumsum(weights)


class Balanced(StanceTask):
    def use(self, datasets: Sequence[Dataset], turns_per_example: int = 1) -> None:
        super().use(datasets)
        self.plan = BalancedPlan(datasets, self.config.train.batch_size, self.config.seed)


class Contrastive(StanceTask):
    """Also draws together a batch's examples of one label group."""

    def terms(self, outputs: Outputs, batch: Batch) -> dict[str, jax.Array]:
        terms = super().terms(outputs, batch)
        group = jnp.array(self.architecture.groups)[batch.features["label"]]
        unit = outputs.pooled / jnp.linalg.norm(outputs.pooled, axis=1, keepdims=True)
        others = batch.is_real & ~jnp.eye(len(group), dtype=bool)
        nearness = jax.nn.log_softmax(jnp.where(others, unit @ unit.T / _TEMPERATURE, MASKED))
        alike = others & (group[:, None] == group)
        term = -jnp.sum(nearness, axis=1, where=alike) / jnp.maximum(alike.sum(1), 1)
        return terms | {"loss": terms["loss"] + _CONTRASTIVE_WEIGHT * term}


class Trial(NamedTuple):
    changes: Mapping[str, Any] = {}
    reword: Callable[[Example, LabelSet], Example] = lambda example, label_set: example
    restart: Callable[[Start, Sequence[Dataset]], Start] = lambda start, datasets: start
    task: type[StanceTask] = StanceTask
    length: int = 1  # Times the usual number of tokens.


TRIALS = {
    "universal": Trial(),
    "bare_claims": Trial({"task.target_template": "{target}"}, reword=with_bare_claims),
    "label_names": Trial(reword=with_label_names),
    "balanced_sampling": Trial({"task.label_prior": False}, task=Balanced),
    "contrastive": Trial(task=Contrastive),
    "experts": Trial({"model.experts": True}, restart=with_experts),
    "longer_texts": Trial(length=2),
    "no_nli_head": Trial(restart=without_head),
}


def run_trial(name: str, seed: int, flags: argparse.Namespace) -> Iterator[dict[str, Any]]:
    trial, config = TRIALS[name], stance_jax.get_config("universal")
    config.update_from_flattened_dict(
        {
            "seed": seed,
            "data.tf_data": False,
            "data.max_length": flags.max_length * trial.length,
            "train.steps": flags.steps,
            "train.batch_size": flags.batch_size,
            **trial.changes,
        }
    )
    store = DataStore(flags.data_dir, flags.manual_dir)
    choices = list(store.prepare(stance_jax.get_config("transfer").data.datasets))

    def read(choice: Choice, split: str, limit: int = 0) -> list[Example]:
        return [trial.reword(e, choice.spec.label_set) for e in store.read(choice, split, limit)]

    seen = [choice for choice in choices if choice.name not in HELD_OUT]
    datasets = [Dataset(choice.spec.label_set, read(choice, "train")) for choice in seen]
    start = trial.restart(Start.load(flags.encoder), datasets)
    task = trial.task.on(config, datasets, start)
    first = task.first_weights()
    last = loop.Loop(task).run(step.start_state(first, step.Program.of(task))).params

    systems = {name: last}
    if name == "universal":  # These two need no training of their own.
        systems["averaged_with_start"] = averaging.halfway(first, last)
        systems["step_0"] = first
    for (system, weights), choice in itertools.product(systems.items(), choices):
        setting = transfer.IN_DOMAIN if choice in seen else transfer.HELD_OUT
        rows = read(choice, "dev", flags.seen_rows if choice in seen else flags.held_out_rows)
        reports = transfer.reports(Model(task, weights), choice, rows, choice not in seen)
        for mark, report in reports.items():
            score = {"setting": setting, "macro_f1": report["macro_f1"], "rows": len(rows)}
            yield entry(system + mark, choice, seed, score)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--trials", default=",".join(TRIALS))
    parser.add_argument("--seeds", default="0,1")
    parser.add_argument("--encoder", default="cross-encoder/nli-MiniLM2-L6-H768")
    sizes = {"steps": 100, "batch_size": 16, "max_length": 64, "seen_rows": 150}
    sizes["held_out_rows"] = 400
    for flag, default in (sizes | {"data_dir": "", "manual_dir": ""}).items():
        parser.add_argument(f"--{flag}", type=type(default), default=default)
    flags = parser.parse_args()

    changed = {flag: getattr(flags, flag) for flag in ("encoder", *sizes)}
    devices = f"{jax.device_count()} x {jax.devices()[0].device_kind}"
    results: dict[str, Any] = {
        "scores": [],
        "setup": {"changed": changed, "devices": devices, "seconds": 0},
    }
    if flags.output.exists():
        results = files.read_json(flags.output)
        if results["setup"]["changed"] != changed:
            parser.error(f"{flags.output} was made with {results['setup']['changed']}.")
    for seed, name in itertools.product(split_names(flags.seeds), split_names(flags.trials)):
        if not any((s["system"], s["seed"]) == (name, int(seed)) for s in results["scores"]):
            started = time.time()
            results["scores"] += run_trial(name, int(seed), flags)
            results["setup"]["seconds"] += round(time.time() - started)
            files.write_json(flags.output, results)


if __name__ == "__main__":
    main()
