"""Opens a model, whether it is one of our runs or a transformers model."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from stance_jax import checkpoint, config, files
from stance_jax.data.tokens import Tokenizer
from stance_jax.errors import StanceError
from stance_jax.inference import nli, request
from stance_jax.inference.network import Blueprint, Network, Pending
from stance_jax.inference.readout import Readout
from stance_jax.log import log
from stance_jax.models import params, pretrained
from stance_jax.records import DEFAULT_MODEL, LabelRequest, label_key, row_key, text_key

RUN_FILE = "run.json"
FLAGS = 3


@dataclass(frozen=True)
class Fitted:
    """What `fit` leaves in a checkpoint besides the weights."""

    request: LabelRequest = field(default_factory=LabelRequest)
    # Where the target came from, for `predict` to look there again.
    target: str | None = None
    target_column: str | None = None
    needs_target: bool = False
    # By `row_key`: the log-probabilities of a model that had not seen that labelled row.
    out_of_fold: Mapping[str, Sequence[float]] = field(default_factory=dict)
    # By `text_key`: every text that this run, or a run that it started from, has learnt from.
    learnt_texts: Sequence[str] = ()

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Fitted":
        return cls(**{**stored, "request": LabelRequest(**stored["request"])})


@dataclass(frozen=True)
class Scored:
    probabilities: np.ndarray  # [N, labels]
    was_cut: np.ndarray  # [N]
    is_out_of_fold: np.ndarray  # [N]
    is_in_sample: np.ndarray  # [N] learnt from, and with no held-out score to give

    @property
    def flags(self) -> np.ndarray:  # [N, FLAGS]
        return np.column_stack([self.was_cut, self.is_out_of_fold, self.is_in_sample])


@dataclass(frozen=True)
class Model:
    network: Network
    config: dict[str, Any]
    identity: str  # Changes when the weights do.
    datasets: Sequence[str] = ()  # Those of the catalog that it was trained on.
    fitted: Fitted = field(default_factory=Fitted)
    refusal: str = ""  # Why it cannot classify, if it cannot.
    pinned: str = ""  # NAME@REVISION of a Hugging Face model: the same on every host.

    def require_classifier(self) -> None:
        if self.refusal:
            raise StanceError(self.refusal)

    def readout(self, asked: LabelRequest) -> Readout:
        """Labels that `fit` was told about keep their meanings, unless new ones are given."""
        self.require_classifier()
        stored = self.fitted.request
        if stored.labels and asked == LabelRequest(asked.labels, pairs=stored.pairs):
            labels = asked.labels or stored.labels
            if {*map(label_key, labels)} == {*map(label_key, stored.labels)}:
                asked = dataclasses.replace(stored, labels=labels)
        readout = request.resolve(self.network, asked)
        return (
            dataclasses.replace(readout, needs_target=True) if self.fitted.needs_target else readout
        )

    def start_scoring(
        self,
        readout: Readout,
        rows: Sequence[tuple[str, str]],
        on_progress: Callable[[float], object],
        out_of_fold: bool,
    ) -> Pending[Scored]:
        """Scores (text, target) rows. Those that `fit` learnt from get their held-out scores."""
        if not rows:
            return lambda: Scored(np.zeros((0, len(readout.labels))), *np.zeros((3, 0), bool))
        texts, targets = zip(*rows, strict=True)
        pending = readout.start_log_probs(self.network, texts, targets, on_progress)
        return lambda: self._scored(readout, rows, *pending(), out_of_fold)

    def _scored(
        self,
        readout: Readout,
        rows: Sequence[tuple[str, str]],
        log_probs: np.ndarray,
        was_cut: np.ndarray,
        out_of_fold: bool,
    ) -> Scored:
        is_held_out, is_in_sample = np.zeros((2, len(rows)), bool)
        if out_of_fold and (learnt := set(self.fitted.learnt_texts)):
            for i, row in enumerate(rows):
                if held_out := self.fitted.out_of_fold.get(row_key(*row)):
                    log_probs[0, i], is_held_out[i] = held_out, True
                else:
                    is_in_sample[i] = text_key(row[0]) in learnt
        return Scored(readout.probabilities(log_probs), was_cut, is_held_out, is_in_sample)

    def report(self, flag_counts: np.ndarray) -> None:
        """Tells the user the sums of `Scored.flags`."""
        cut, out_of_fold, in_sample = map(int, flag_counts)
        if cut:
            log.info(f"Rows cut to {self.network.blueprint.max_length} tokens: {cut}.")
        if out_of_fold:
            log.info(f"Rows that `fit` learnt from, predicted out of fold: {out_of_fold}.")
        if in_sample:
            log.warning(
                f"Rows learnt with another target or in an earlier fit: {in_sample}. "
                "Their gold labels would make `score` and `shares` too confident."
            )


def open_run(step: Path, manifest: Mapping[str, Any], max_length: int = 0) -> Model:
    blueprint = Blueprint.from_manifest(manifest)
    if max_length:
        blueprint = dataclasses.replace(blueprint, max_length=max_length)
    like = params.shapes(blueprint.architecture)
    weights = checkpoint.restore(step, manifest, "params", like)
    fitted = Fitted.from_dict(manifest["fitted"]) if "fitted" in manifest else Fitted()
    network = Network(blueprint, weights)
    return Model(network, manifest["config"], manifest["digest"], manifest["datasets"], fitted)


def _not_a_classifier(name: str, outputs: Sequence[str]) -> str:
    what = (
        f"has the outputs {', '.join(outputs)}, which its config.json does not name as "
        "entailment, neutral and contradiction"
        if outputs
        else "is an encoder with no classifier"
    )
    return (
        f"{name} {what}. Use an NLI model such as {DEFAULT_MODEL}, or a run made by "
        "`train` or `fit`."
    )


def _open_pretrained(name: str, max_length: int, to_classify: bool) -> Model:
    model = pretrained.describe(name)
    if to_classify and not nli.label_set(model.output_names):
        raise StanceError(_not_a_classifier(name, model.output_names * model.is_classifier))
    tokenizer, (given, labels) = Tokenizer.of(model), pretrained.load(model)
    settings = config.plain_classifier()
    settings.model.encoder = name
    settings.data.max_length = max_length or model.max_length
    label_set = nli.label_set(labels)
    label_sets, source = [label_set] if label_set else [], model.source
    blueprint = Blueprint.from_config(
        settings.to_dict(), label_sets, model.config, tokenizer, source.pinned
    )
    weights = params.initialise(
        blueprint.architecture, 0, given if label_set else params.without_labels(given)
    )
    stats = {path.name: path.stat() for path in model.folder.iterdir()}
    marks = {file: (stat.st_size, stat.st_mtime_ns) for file, stat in stats.items()}
    return Model(
        Network(blueprint, weights),
        settings.to_dict(),
        files.json_digest(marks),
        refusal="" if label_set else _not_a_classifier(name, labels),
        pinned=source.pinned if source.repository else "",
    )


@dataclass(frozen=True)
class Located:
    """What a model's name stands for, before any weights are read."""

    name: str
    step: Path | None = None  # The one to predict with, if it is one of our runs.
    manifest: Mapping[str, Any] = field(default_factory=dict)

    @property
    def task(self) -> str:
        return self.manifest["config"]["task"]["name"] if self.step else ""

    @property
    def in_words(self) -> str:
        """Which step of a run this is, and what the run came from."""
        base = self.manifest.get("base_model")
        return f"{self.step}, from {base}" if base else str(self.step or self.name)

    def open(self, max_length: int = 0, to_classify: bool = False) -> Model:
        """With `to_classify`, a bare encoder is refused before its weights are fetched."""
        if not self.step:
            return _open_pretrained(self.name, max_length, to_classify)
        if self.task not in config.STANCE_TASKS:
            predicts = self.task in config.GROUNDING_TASKS
            uses = "`predict` and `evaluate`" if predicts else "`evaluate`"
            raise StanceError(f"{self.name} is a run of {self.task}, which only {uses} can open.")
        return open_run(self.step, self.manifest, max_length)


def locate(name: str | Path) -> Located:
    folder = files.location(name)
    if str(name) and (step := checkpoint.locate(folder)):
        return Located(str(name), step, checkpoint.read_manifest(step))
    if files.is_bucket(folder) or (folder / RUN_FILE).exists():
        raise StanceError(
            f"{folder} has no checkpoint. Let its training finish or, in a study, "
            "name one of its runs."
        )
    return Located(str(name))


def step_of_task(name: str, task: str, setting: str) -> tuple[Path, Mapping[str, Any]]:
    found = locate(name)
    if not found.step or found.task != task:
        raise StanceError(f"{setting} is {name}, which is no run with the task {task}.")
    return found.step, found.manifest


def open_model(name: str | Path, max_length: int = 0) -> Model:
    return locate(name).open(max_length)
