"""The one training loop. It is handed a task, and never asks which model it trains."""

import collections
import contextlib
import itertools
import math
import statistics
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

import jax
from tqdm import tqdm

from stance_jax.data.pipeline import Batch
from stance_jax.domain import metrics
from stance_jax.models.params import Params
from stance_jax.runtime import heap
from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.log import log, progress
from stance_jax.runtime.sharding import REPLICATED
from stance_jax.tasks.base import Task, loss_weights
from stance_jax.training import optimizer
from stance_jax.training import step as step_lib
from stance_jax.training.optimizer import Rates
from stance_jax.training.step import Program, State, Turn
from stance_jax.training.stopping import StopRequest

# How many steps the host may run ahead of the device before it reads their losses. On a CPU, a
# queued step would take its memory at once, beside the running one's.
_LEAD = {"cpu": 0}
_ACCELERATOR_LEAD = 16
_FORESEEN_BATCHES = 128


class Recorder(Protocol):
    is_lasting: bool  # Whether what it saves outlives the process.
    best_step: int

    def log(self, step: int, values: Mapping[str, float]) -> None: ...

    def offer_best(self, step: int, weights: Params, score: float) -> None: ...

    def save(self, step: int, state: State, wait: bool) -> None: ...


class BestInMemory:
    """A recorder for runs that need no files: it only keeps the best weights."""

    is_lasting = False

    def __init__(self) -> None:
        self.weights: Params = {}
        self._score, self.best_step = -1.0, 0

    def log(self, step: int, values: Mapping[str, float]) -> None:
        pass

    def offer_best(self, step: int, weights: Params, score: float) -> None:
        if score > self._score:  # Copied, since the next step donates them.
            self.weights, self._score = jax.device_put(weights, may_alias=False), score
            self.best_step = step

    def save(self, step: int, state: State, wait: bool) -> None:
        pass


class Loop:
    def __init__(self, task: Task, recorder: Recorder | None = None):
        self._task, self._config, self._recorder = task, task.config, recorder
        self._program, self._loss_weights = Program.of(task), loss_weights(task.config)
        self._constants = REPLICATED.place_state(dict(task.constants))
        self._total, self._dev = task.total_steps, f"dev_{task.config.train.metric}"
        self.last_step = 0
        is_one_accelerator_host = jax.default_backend() != "cpu" and jax.process_count() == 1
        self._compiles_ahead = is_one_accelerator_host and self._config.train.accumulate == 1
        self._unread: collections.deque[tuple[int, dict[str, Any]]] = collections.deque()
        self._shapes: set[tuple[Any, ...]] = set()

    def run(self, state: State, start: int = 0) -> State:
        """Trains from step `start` to the end, or until its patience ends. `state` is used up."""
        settings, self.last_step = self._config.train, start
        eval_every = settings.eval_every or self._task.steps_per_epoch
        save_every = settings.checkpoint_every or eval_every
        if self._has_stalled(start, eval_every):
            log.info("This run has stopped early, so nothing is left to train.")
            return state
        lead = _LEAD.get(jax.default_backend(), _ACCELERATOR_LEAD)
        batches, request = self._task.batches(start), StopRequest()
        if self._compiles_ahead:
            batches = self._compiled_for(batches, state)
        with (
            request if self._recorder and self._recorder.is_lasting else contextlib.nullcontext(),
            progress("training", self._total, "step", start, lasting=True) as bar,
            heap.gaps_for_small_blocks(),
        ):
            for step, size in enumerate(
                map(len, self._task.plan.batches(start, self._total)), start + 1
            ):
                parts = list(itertools.islice(batches, settings.accumulate))
                state = self._advance(state, parts, size, step)
                is_last = step == self._total
                # Asking other hosts waits for the devices, so it is not done at every step.
                asks = jax.process_count() == 1 or not lead or step % lead == 0
                stop = request.agreed() if asks else None
                scores = bool(self._recorder) and (is_last or step % eval_every == 0)
                saves = bool(self._recorder) and (is_last or step % save_every == 0 or bool(stop))
                if scores or saves:
                    self._read_losses(bar, leave=1)
                    _require_finite(*self._unread[-1])
                    state = state._replace(params=self._task.finished(state.params))
                if scores:
                    self._score_dev(state.params, step)
                has_stalled, self.last_step = self._has_stalled(step, eval_every), step
                self._read_losses(bar, leave=0 if scores or saves or is_last else lead)
                if (saves or has_stalled) and self._recorder:
                    self._recorder.save(step, state, wait=bool(stop))
                if scores or saves:
                    heap.return_freed_memory()
                if stop:
                    log.info(f"Saved step {step}.")
                    raise stop
                if has_stalled:
                    log.info(f"Stopped at step {step}, since the dev score has stopped rising.")
                    break
            if self._recorder and (
                stop := request.agreed()
            ):  # Or a study would go on to its next run.
                raise stop
        return state

    def _has_stalled(self, step: int, eval_every: int) -> bool:
        patience = self._config.train.patience
        best = self._recorder.best_step if self._recorder else step
        return bool(patience and best) and step - best >= patience * eval_every

    def _compiled_for(self, batches: Iterator[Batch], state: State) -> Iterator[Batch]:
        """An accelerator's host has cores to spare, and a shape takes most of a minute."""
        first, self._compiles_ahead = list(itertools.islice(batches, _FORESEEN_BATCHES)), False
        step_lib.compile_together(self._program, state, first, *self._settings(1, 1))
        return itertools.chain(first, batches)

    def _settings(self, size: int, step: int) -> tuple[Turn, Rates]:
        own = self._config.train
        rate = optimizer.learning_rate(
            step - 1, self._total, own.learning_rate, own.warmup, own.schedule
        )
        return (
            Turn(
                self._config.seed,
                step,
                size,
                self._constants,
                self._loss_weights,
                (step - 1) / self._total,
            ),
            Rates(rate, float(own.weight_decay), float(own.clip_norm)),
        )

    def _advance(self, state: State, parts: Sequence[Batch], size: int, step: int) -> State:
        placed, (turn, rates) = (
            self._program.placement.place_batch(parts),
            self._settings(size, step),
        )
        # Compiling, like scoring, splits the last step's block. Its rest would lie unused.
        if (shape := tuple(leaf.shape for leaf in jax.tree.leaves(placed))) not in self._shapes:
            self._shapes.add(shape)
            heap.return_freed_memory()
        state, values = step_lib.train_step(self._program, state, placed, turn, rates)
        self._unread.append((step, values | {"learning_rate": rates.learning_rate}))
        return state

    def _read_losses(self, bar: tqdm, leave: int) -> None:
        while len(self._unread) > leave:
            step, values = self._unread.popleft()
            loss = _require_finite(step, values)
            is_logged = step % self._config.train.log_every == 0 or self._dev in values
            if self._recorder and is_logged:
                self._recorder.log(step, {name: float(value) for name, value in values.items()})
            rate = _steps_a_second(bar) * self._task.plan.batch_size
            bar.set_postfix_str(f"{rate:,.1f} examples/s, loss {loss:.3f}", refresh=False)
            bar.update()

    def _score_dev(self, weights: Params, step: int) -> None:
        weights, scores = self._task.scored(weights)
        mean = statistics.fmean(scores.values())
        self._unread[-1][1].update(
            {self._dev: mean, **{f"{self._dev}/{name}": s for name, s in scores.items()}}
        )
        log.info(f"Step {step}: dev {metrics.title(self._config.train.metric)} {mean:.2f}")
        if self._recorder:
            self._recorder.offer_best(step, weights, mean)


def _steps_a_second(bar: tqdm) -> float:
    """The bar's own smoothed rate or, until it has one, the mean so far."""
    shown = bar.format_dict
    return shown.get("rate") or (shown["n"] + 1 - shown.get("initial", 0)) / (shown["elapsed"] or 1)


def _require_finite(step: int, values: dict[str, Any]) -> float:
    loss = float(values["loss"])
    if not (math.isfinite(loss) and math.isfinite(values["gradient_norm"])):
        raise StanceError(
            f"The loss or its gradient is not finite at step {step}, so training has stopped. "
            "Earlier checkpoints are kept. Lower train.learning_rate, in a new workdir."
        )
    return loss
