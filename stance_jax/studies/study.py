"""What every study has: its datasets, its seeds, and parts that are computed only once."""

import contextlib
import functools
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import numpy as np
from ml_collections import ConfigDict

from stance_jax import config as config_lib
from stance_jax.data import shots
from stance_jax.data.catalog import Choice
from stance_jax.data.store import DataStore
from stance_jax.domain.records import Example, split_names
from stance_jax.inference.evaluation import open_name_vectors
from stance_jax.labels.meanings import plain_name
from stance_jax.llm.server import Server
from stance_jax.loading import open_model
from stance_jax.model import Model
from stance_jax.runtime import checkpoint, files, keys
from stance_jax.runtime.errors import StanceError, unknown
from stance_jax.runtime.log import log
from stance_jax.runtime.runs import RUN_FILE
from stance_jax.tasks import registry
from stance_jax.training.recipe import train

# Where a recipe or a study sets one of these, that makes it the system it is.
_DEFINING_KEYS = {
    "context.family",
    "model.experts",
    "model.head",
    "task.name",
    "task.adversary_weight",
    "task.grouped_labels",
}


@dataclass(frozen=True)
class Outcome:
    report: str  # Markdown
    scores: list[dict[str, Any]]
    details: dict[str, Any] = field(default_factory=dict)


class Job(NamedTuple):
    """A part of a study that can run on a machine of its own."""

    key: list[Any]
    compute: Callable[[], Any]
    group: Any = None  # Jobs of one group share work, and stay together.


class ShareDone(Exception):
    """A worker has computed its share, and the report is left to the run that gathers."""


def overrides(config: ConfigDict) -> dict[str, Any]:
    """The recipe keys that the user has set for every run of a study, with their values."""
    own = config_lib.with_task(config_lib.get_config(config.study.name), config.task.name)
    own.task.name = config_lib.get_config(config.study.name).task.name
    fixed = {key: config[key] for key in split_names(config.study.get("fixed", ""))}
    return config_lib.changed_from(own, config) | fixed


def selection(config: ConfigDict, key: str, known: Iterable[str]) -> list[str]:
    """The names in `study.KEY`; all the known ones if it is empty."""
    known = list(known)
    names = split_names(config.study[key])
    for name in names:
        if name not in known:
            raise unknown(f"entry of study.{key}", name, known)
    return names or known


def seeds(config: ConfigDict) -> list[int]:
    names = split_names(config.study.seeds)
    if not all(name.isdecimal() for name in names):
        raise StanceError(f"study.seeds is {config.study.seeds!r}. Write it like 0,1,2.")
    return [int(name) for name in names] or [config.seed]


def label_vector_sources(config: ConfigDict) -> dict[str, str]:
    """`study.label_vectors` by name. An entry is SOURCE or NAME=SOURCE; by default the encoder."""
    sources: dict[str, str] = {}
    for entry in split_names(config.study.label_vectors) or [config.model.encoder]:
        name, _, source = entry.rpartition("=")
        if sources.setdefault(name or Path(source).name, source) != source:
            raise StanceError(f"study.label_vectors repeats a name. Write {entry} as NAME=SOURCE.")
    return sources


def source_key(source: str) -> list[Any]:
    """Changes when a vector file does."""
    path = files.on_disk(source)
    return [source, path.stat().st_size, path.stat().st_mtime_ns] if path.is_file() else [source]


def run_keys(*names: str) -> list[str]:
    """For those names that are runs of ours: what changes when one is trained anew."""
    steps = (checkpoint.locate(files.location(name)) for name in names if name)
    return [checkpoint.read_manifest(step)["digest"] for step in steps if step]


def servers(study: "Study") -> list[Server]:
    """One for each of `study.llm_models`. Replies are cached in the study's folder."""
    own = study.config.study
    names = "concurrency", "timeout", "retries", "max_tokens", "key_variable"
    shared = {name: own[f"llm_{name}"] for name in names if f"llm_{name}" in own}
    shared |= {"cache": str(study.folder), "flag_start": "--config.study.llm_"}
    models = split_names(own.llm_models) or ([""] if own.llm_url else [])
    return [Server(own.llm_url, model, **shared) for model in models]


@dataclass(frozen=True)
class Study:
    config: ConfigDict
    folder: Path
    store: DataStore
    datasets: list[Choice]
    share: tuple[int, int] | None = None  # A worker's number, and how many there are.

    def read(self, choice: Choice, split: str) -> list[Example]:
        data = self.config.data
        if split == "train":
            return shots.draw(
                self.store.read(choice, split), data.shots, data.shots_seed, choice.name
            )
        return self.store.read(choice, split, data.eval_limit)

    def once(self, key: list[Any], compute: Callable[[], Any]) -> Any:
        """The JSON value that `compute` gives, kept under `key` for when the study resumes."""
        path = self.folder / "parts" / f"{files.json_digest(key)[:20]}.json"
        if not path.exists():
            started, value = time.time(), compute()
            files.write_json(path, {"key": key, "value": value, "span": [started, time.time()]})
        return files.read_json(path)["value"]

    def by_dataset(
        self, key: list[Any], datasets: Iterable[Choice], compute: Callable[[Choice], Any]
    ) -> dict[str, Any]:
        """A part for each dataset, so that a kill loses only one."""
        return {c.name: self.once([*key, c.name], functools.partial(compute, c)) for c in datasets}

    def seconds(self) -> float:
        """For how long some part was being computed, over all the times that the study was run."""
        parts = (files.read_json(path) for path in self.folder.glob("parts/*.json"))
        total = reached = 0.0
        for start, end in sorted(part["span"] for part in parts if "span" in part):
            total, reached = total + max(end - max(start, reached), 0), max(end, reached)
        return total

    def gather(self, jobs: Sequence[Job]) -> list[Any]:
        """Each job's value. A worker computes only its share, and raises `ShareDone`."""
        if not self.share:
            return [self.once(job.key, job.compute) for job in jobs]
        groups = [files.json_digest(job.group or job.key) for job in jobs]
        own = list(dict.fromkeys(groups))[self.share[0] :: self.share[1]]
        for job, group in zip(jobs, groups, strict=True):
            if group in own:
                self.once(job.key, job.compute)
        raise ShareDone

    def label_name_vectors(self, source: str) -> dict[str, np.ndarray]:
        names = sorted({plain_name(label) for c in self.datasets for label in c.spec.labels})
        vectors = self.once(
            ["names", source_key(source)], lambda: open_name_vectors(source)(names).tolist()
        )
        return dict(zip(names, np.array(vectors), strict=True))

    def recipe(self, name: str, changes: Mapping[str, Any]) -> ConfigDict:
        """A named recipe, with whatever the user changed in the study, and then `changes`."""
        wishes = overrides(self.config)
        if begun := sorted((self.folder / "runs" / name).glob(f"**/{RUN_FILE}")):
            recipe = self._as_begun(name, begun[0], wishes.keys() - changes.keys())
            wishes = {key: value for key, value in wishes.items() if keys.is_operational(key)}
        else:
            recipe = config_lib.get_config(name)
            settled = config_lib.changed_from(config_lib.defaults(), recipe) | {**changes}
            for key in sorted(_DEFINING_KEYS & settled.keys() & wishes.keys()):
                if wishes[key] != settled[key]:
                    raise StanceError(
                        f"You set {key} to {wishes[key]!r}, but this study's runs of {name} need "
                        f"{settled[key]!r}. Leave the key out, or select only other systems."
                    )
        recipe = config_lib.with_task(
            recipe, (wishes | {**changes}).get("task.name", recipe.task.name)
        )
        # A study has keys, such as those of `context`, that some of its recipes have no use for.
        present = dict(keys.flatten(recipe))
        return config_lib.changed(
            recipe, {k: v for k, v in wishes.items() if k in present} | {**changes}
        )

    def _as_begun(self, name: str, run_file: Path, wished: Iterable[str]) -> ConfigDict:
        """A recipe may change between releases, and one system's runs must all be alike."""
        stored = dict(keys.flatten(files.read_json(run_file)["config"]))
        own = dict(keys.flatten(self.config))
        for key in sorted(keys.deciding(stored).keys() & {*wished}):
            if stored[key] != own[key]:
                log.warning(f"{name} goes on as it began, with {key}={stored[key]}.")
        if stored["task.name"] not in registry.TASKS:  # Only the user may name code to import.
            stored["task.name"] = own["task.name"]
        stored |= {key: own[key] for key in ("data.dir", "data.manual_dir")}
        return keys.as_stored(stored, config_lib.keys_of(stored["task.name"]))

    def open(self, run: Path) -> Model:
        return open_model(run, task=self.config.task.name)

    def trained(self, name: str, recipe: ConfigDict) -> Path:
        """The run's folder. Once it is finished only its best weights are kept, to save disk."""
        folder = self.folder / "runs" / name

        def run() -> dict[str, Any]:
            log.info(f"Training {name}.")
            return train(recipe, folder)

        folder.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(f"{folder}.lock"):  # Workers that need the same run wait for it.
            self.once(["trained", name], run)
            shutil.rmtree(folder / checkpoint.LATEST, ignore_errors=True)
        return folder

    @contextlib.contextmanager
    def passing_run(self, name: str, recipe: ConfigDict) -> Iterator[Path]:
        """The best step of a run that is deleted once the block has used it."""
        folder = self.folder / "runs" / name
        log.info(f"Training {name}.")
        train(recipe, folder)
        yield checkpoint.steps(folder / checkpoint.BEST)[-1]
        shutil.rmtree(folder)


def entry(system: str, choice: Choice, seed: int, score: Mapping[str, Any]) -> dict[str, Any]:
    """One item of `scores` in results.json."""
    identity = {"system": system, "dataset": choice.spec.name, "variant": choice.variant}
    return {**identity, "seed": seed, **score}
