"""One optimizer step: a pure function, compiled once for each model and batch shape."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from stance_jax import sharding
from stance_jax.data.pipeline import Batch
from stance_jax.models import params
from stance_jax.models.architecture import Architecture
from stance_jax.models.params import Params


class State(NamedTuple):
    params: Params
    optimizer: Any


class Rates(NamedTuple):
    """Arguments rather than constants, so that runs which differ only here compile once."""

    learning_rate: float
    weight_decay: float
    clip_norm: float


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


def moments(state: State) -> Params:
    """Adam's state under flat names, as checkpoints store it."""
    found = {"count": optax.tree.get(state.optimizer, "count")}
    for moment in ("mu", "nu"):
        arrays = optax.tree.get(state.optimizer, moment)
        found |= {f"{moment}.{name}": array for name, array in arrays.items()}
    return found


def state_from(weights: Params, stored: Params) -> State:
    skeleton = jax.eval_shape(fresh_state, weights).optimizer
    mu, nu = ({name: stored[f"{moment}.{name}"] for name in weights} for moment in ("mu", "nu"))
    return State(weights, optax.tree.set(skeleton, count=stored["count"], mu=mu, nu=nu))


@functools.partial(jax.jit, static_argnums=(0, 1), donate_argnums=2)
def train_step(
    architecture: Architecture,
    loss: Callable,
    state: State,
    batch: Batch,
    rates: Rates,
    seed: int,
    step: int,
) -> tuple[State, dict[str, jax.Array]]:
    """`loss(model, batch, key)` gives per-example terms, of which "loss" is minimised."""
    key = jax.random.fold_in(jax.random.key(seed), step)  # A resumed run draws the same.

    def objective(weights: Params) -> tuple[jax.Array, dict[str, jax.Array]]:
        terms = loss(params.bind(architecture, weights), batch, key)
        is_real = batch.is_real.reshape(len(terms["loss"]), -1)[:, 0]  # An example may be a pair.
        means = {name: jnp.mean(term, where=is_real) for name, term in terms.items()}
        return means["loss"], means

    with sharding.precision_of(architecture.dtype):
        gradients, means = jax.grad(objective, has_aux=True)(state.params)
    updates, optimizer = _optimizer(rates).update(gradients, state.optimizer, state.params)
    means["gradient_norm"] = optax.tree.norm(gradients)
    return State(optax.apply_updates(state.params, updates), optimizer), means
