"""One optimizer step: a pure function, compiled once for each model and batch shape."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from stance_jax.data.pipeline import Batch
from stance_jax.models import params
from stance_jax.models.params import Buildable, Params
from stance_jax.sharding import Placement

Values = dict[str, jax.Array]


class State(NamedTuple):
    params: Params
    optimizer: Any


class Program(NamedTuple):
    """What a step is compiled for."""

    architecture: Buildable
    loss: Callable  # (model, batch, key) -> per-example terms, of which "loss" is minimised
    placement: Placement


class Rates(NamedTuple):
    """Arguments rather than constants, so that runs which differ only here compile once."""

    learning_rate: float
    weight_decay: float
    clip_norm: float


class Turn(NamedTuple):
    """What a step knows besides its batch."""

    seed: int
    step: int
    examples: int  # The real ones, over all hosts and all parts of the batch.
    constants: Mapping[str, Any]  # Features that every example shares, such as a graph.


def learning_rate(step: int, total: int, peak: float, warmup: float) -> float:
    """Linear warm-up and decay, for steps counted from 0. No step is wasted on a rate of 0."""
    rising = round(total * warmup)
    if step < rising:
        return peak * (step + 1) / rising
    return peak * (total - step) / (total - rising)


def _optimizer(rates: Rates) -> optax.GradientTransformation:
    def decays(weights: Params) -> dict[str, bool]:  # Not biases and layer norms.
        return {name: weight.ndim > 1 for name, weight in weights.items()}

    return optax.chain(
        optax.clip_by_global_norm(rates.clip_norm),
        optax.adamw(rates.learning_rate, weight_decay=rates.weight_decay, mask=decays),
    )


def fresh_state(weights: Params) -> State:
    return State(weights, _optimizer(Rates(0, 0, 1)).init(weights))


def start_state(weights: Params, placement: Placement) -> State:
    """Copies the weights, since each step donates its input and the caller may reuse them."""
    owned = {name: placement.place_state({name: np.array(w)})[name] for name, w in weights.items()}
    zeros = {
        name: placement.place_state({name: np.zeros(like.shape, like.dtype)})[name]
        for name, like in moment_shapes(weights).items()
    }
    return state_from(owned, zeros)


def moments(state: State) -> Params:
    """Adam's state under flat names, as checkpoints store it."""
    found = {"count": optax.tree.get(state.optimizer, "count")}
    for moment in ("mu", "nu"):
        arrays = optax.tree.get(state.optimizer, moment)
        found |= {f"{moment}.{name}": array for name, array in arrays.items()}
    return found


def moment_shapes(weights: Params) -> Params:
    return moments(jax.eval_shape(fresh_state, weights))


def state_from(weights: Params, stored: Params) -> State:
    skeleton = jax.eval_shape(fresh_state, weights).optimizer
    mu, nu = ({name: stored[f"{moment}.{name}"] for name in weights} for moment in ("mu", "nu"))
    return State(weights, optax.tree.set(skeleton, count=stored["count"], mu=mu, nu=nu))


def gradients_of(
    program: Program, weights: Params, batch: Batch, turn: Turn, key: jax.Array
) -> tuple[Params, Values]:
    """This batch's share of the step's gradient and of its mean loss terms."""
    in_use = dataclasses.replace(program.placement, fsdp=False)
    batch = batch._replace(features={**batch.features, **turn.constants})

    def objective(weights: Params) -> tuple[jax.Array, Values]:
        weights = jax.lax.with_sharding_constraint(weights, in_use.of_state(weights))
        terms = program.loss(params.bind(program.architecture, weights), batch, key)
        is_real = batch.is_real.reshape(len(terms["loss"]), -1)[:, 0]  # An example may be a pair.
        means = {name: jnp.sum(t, where=is_real) / turn.examples for name, t in terms.items()}
        return means["loss"], means

    with program.placement.tracing(program.architecture.dtype):
        gradients, means = jax.grad(objective, has_aux=True)(weights)
    return jax.lax.with_sharding_constraint(gradients, program.placement.of_state(weights)), means


def _key(turn: Turn) -> jax.Array:
    return jax.random.fold_in(jax.random.key(turn.seed), turn.step)  # A resumed run draws the same.


def _updated(
    program: Program, state: State, gradients: Params, means: Values, rates: Rates
) -> tuple[State, Values]:
    updates, optimizer = _optimizer(rates).update(gradients, state.optimizer, state.params)
    state = State(optax.apply_updates(state.params, updates), optimizer)
    state = jax.lax.with_sharding_constraint(state, program.placement.of_state(state))
    return state, means | {"gradient_norm": optax.tree.norm(gradients)}


@functools.partial(jax.jit, static_argnums=0, donate_argnums=1)
def whole_step(
    program: Program, state: State, batch: Batch, turn: Turn, rates: Rates
) -> tuple[State, Values]:
    gradients, means = gradients_of(program, state.params, batch, turn, _key(turn))
    return _updated(program, state, gradients, means, rates)


@functools.partial(jax.jit, static_argnums=0)
def part_of_step(program: Program, weights: Params, batch: Batch, turn: Turn, index: int) -> Any:
    return gradients_of(program, weights, batch, turn, jax.random.fold_in(_key(turn), index))


_add = jax.jit(functools.partial(jax.tree.map, jnp.add), donate_argnums=0)
end_of_step = jax.jit(_updated, static_argnums=0, donate_argnums=1)


def train_step(
    program: Program, state: State, parts: Sequence[Batch], turn: Turn, rates: Rates
) -> tuple[State, Values]:
    """A batch in several parts holds the activations of only one at a time."""
    if len(parts) == 1:
        return whole_step(program, state, parts[0], turn, rates)
    shares = (part_of_step(program, state.params, part, turn, i) for i, part in enumerate(parts))
    return end_of_step(program, state, *functools.reduce(_add, shares), rates)
