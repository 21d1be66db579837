"""The one training loop. It is handed its loss and never asks which model it trains."""

import collections
import math
import statistics
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict
from tqdm import tqdm

from stance_jax import metrics, sharding
from stance_jax.data import batches, pipeline
from stance_jax.errors import StanceError
from stance_jax.inference import evaluation
from stance_jax.inference.network import Blueprint, Network
from stance_jax.log import log, progress
from stance_jax.models.params import Params
from stance_jax.records import Dataset
from stance_jax.tasks.wording import fill
from stance_jax.training import step as step_lib
from stance_jax.training.run_folder import Recorder
from stance_jax.training.step import Rates, State

# How many steps the host may run ahead of the device before it reads their losses.
_LEAD = {"cpu": 1}
_ACCELERATOR_LEAD = 16


def plan_batches(config: ConfigDict, datasets: Sequence[Dataset]) -> batches.BatchPlan:
    pool_of = {
        "domain": lambda dataset: dataset.label_set.domain,
        "dataset": lambda dataset: dataset.label_set.dataset,
        "mixed": lambda dataset: "",
    }[config.train.batch_by]
    pools = np.repeat([pool_of(d) for d in datasets], [len(d.train) for d in datasets])
    return batches.BatchPlan(pools, config.train.batch_size, config.seed)


def total_steps(config: ConfigDict, datasets: Sequence[Dataset]) -> int:
    return (
        config.train.steps or config.train.epochs * plan_batches(config, datasets).steps_per_epoch
    )


def start_state(weights: Params) -> State:
    """Copies the weights, since each step donates its input and the caller may reuse them."""
    mesh = sharding.make_mesh()
    owned = {name: sharding.place_state(np.array(w), mesh) for name, w in weights.items()}
    return sharding.place_state(step_lib.fresh_state(owned), mesh)


class Loop:
    def __init__(
        self,
        config: ConfigDict,
        blueprint: Blueprint,
        datasets: Sequence[Dataset],
        recorder: Recorder | None = None,
    ):
        self._config = config
        self._blueprint = blueprint
        self._datasets = datasets
        self._recorder = recorder
        self._mesh = sharding.make_mesh()
        self._plan = plan_batches(config, datasets)
        self._total = total_steps(config, datasets)
        self._unread: collections.deque[tuple[int, dict[str, Any]]] = collections.deque()

    def run(self, state: State, start: int = 0) -> State:
        """Trains from step `start` to the end. `state` is used up."""
        settings = self._config.train
        eval_every = settings.eval_every or self._plan.steps_per_epoch
        save_every = settings.checkpoint_every or eval_every
        lead = _LEAD.get(jax.default_backend(), _ACCELERATOR_LEAD)
        with progress("training", self._total, "step", start, lasting=True) as bar:
            for step, batch in enumerate(self._batches(start), start + 1):
                state = self._advance(state, batch, step)
                is_last = step == self._total
                scores = bool(self._recorder) and (is_last or step % eval_every == 0)
                saves = bool(self._recorder) and (is_last or step % save_every == 0)
                if scores:
                    self._read_losses(bar, leave=1)
                    self._score_dev(state.params, step)
                self._read_losses(bar, leave=0 if scores or saves or is_last else lead)
                if saves and self._recorder:
                    self._recorder.save(step, state)
        return state

    def _batches(self, start: int) -> Iterator[pipeline.Batch]:
        task = self._blueprint.task
        examples = [example for dataset in self._datasets for example in dataset.train]
        tokens = self._blueprint.encode(
            [example.text for example in examples],
            [fill(task.template, example.target) for example in examples],
        )
        parts = [task.features(d.label_set, [e.label for e in d.train]) for d in self._datasets]
        features = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        devices = self._mesh.shape["data"]
        layouts = batches.training_layouts(self._plan, tokens, start, self._total, devices)
        return pipeline.batches(layouts, tokens, features, self._config.data.tf_data)

    def _advance(self, state: State, batch: pipeline.Batch, step: int) -> State:
        settings = self._config.train
        rate = step_lib.learning_rate(
            step - 1, self._total, settings.learning_rate, settings.warmup
        )
        state, values = step_lib.train_step(
            self._blueprint.architecture,
            self._blueprint.task.loss,
            state,
            sharding.place_batch(batch, self._mesh),
            Rates(rate, float(settings.weight_decay), float(settings.clip_norm)),
            self._config.seed,
            step,
        )
        self._unread.append((step, values | {"learning_rate": rate}))
        return state

    def _read_losses(self, bar: tqdm, leave: int) -> None:
        while len(self._unread) > leave:
            step, values = self._unread.popleft()
            loss = _require_finite(step, values)
            is_logged = step % self._config.train.log_every == 0 or "dev_macro_f1" in values
            if self._recorder and is_logged:
                self._recorder.log(step, {name: float(value) for name, value in values.items()})
            bar.set_postfix_str(f"loss {loss:.3f}", refresh=False)
            bar.update()

    def _score_dev(self, weights: Params, step: int) -> None:
        values = self._unread[-1][1]
        _require_finite(step, values)
        model = Network(self._blueprint, weights)
        scores = {
            f"dev_macro_f1/{dataset.label_set.dataset}": float(
                metrics.macro_f1(
                    evaluation.own_labels_confusion(model, dataset.label_set, dataset.dev)
                )
            )
            for dataset in self._datasets
        }
        mean = statistics.fmean(scores.values())
        values |= {"dev_macro_f1": mean, **scores}
        log.info(f"Step {step}: dev macro-F1 {mean:.2f}")
        if self._recorder:
            self._recorder.offer_best(step, weights, mean)


def _require_finite(step: int, values: dict[str, Any]) -> float:
    loss = float(values["loss"])
    if not (math.isfinite(loss) and math.isfinite(values["gradient_norm"])):
        raise StanceError(
            f"The loss or its gradient is not finite at step {step}, so training has stopped. "
            "Earlier checkpoints are kept. Lower train.learning_rate, in a new workdir."
        )
    return loss
