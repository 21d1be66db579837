"""Tests this host on a tiny random model. It needs no download and no data."""

import platform
import shutil
import tempfile
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np

from stance_jax.data import batches, pipeline
from stance_jax.data.packed import Packed
from stance_jax.data.tokens import Tokens
from stance_jax.domain.records import Dataset, Example, LabelSet
from stance_jax.models import params
from stance_jax.models.architecture import Architecture, Outputs
from stance_jax.models.encoders import attention
from stance_jax.models.encoders.bert import BertConfig
from stance_jax.models.params import Params
from stance_jax.models.reversal import reverse_gradient
from stance_jax.runtime import checkpoint, environment, sharding
from stance_jax.runtime.log import log
from stance_jax.runtime.runs import Run
from stance_jax.tasks.base import loss_weights
from stance_jax.tasks.stance import StanceTask
from stance_jax.training import optimizer, run_folder, step

_ENCODER = BertConfig(
    family="bert",
    vocabulary=128,
    width=128,
    layers=2,
    heads=2,  # Of 64 values each, as in real encoders, so that the same kernel is tried.
    mlp_width=256,
    activation="gelu",
    epsilon=1e-5,
    positions=32,
    first_position=0,
    token_types=2,
    dropout=0.0,
    attention_dropout=0.0,
)
_LABEL_SETS = [LabelSet(name, name, ("for", "against", "none"), ("",) * 3) for name in "ab"]
_EXAMPLES = 16
_TOLERANCES = {"float32": 1e-4, "bfloat16": 5e-2}  # Relative.
_ALSO_REPORTED = (
    "numpy",
    "tensorflow",
    "tensorflow-cpu",
    "jax-cuda12-plugin",
    "jax-cuda13-plugin",
    "libtpu",
)


def _task(dtype: str) -> StanceTask:
    settings = {"model.dtype": dtype, "data.max_length": _ENCODER.positions}
    return StanceTask(settings, _LABEL_SETS, _ENCODER, cast(Any, None))  # It is given no text.


def _examples(task: StanceTask) -> tuple[Tokens, dict[str, np.ndarray]]:
    generator = np.random.default_rng(0)
    lengths = generator.integers(4, _ENCODER.positions, _EXAMPLES, np.int32)
    ids, types = (
        generator.integers(0, count, lengths.sum(), np.int32)
        for count in (_ENCODER.vocabulary, _ENCODER.token_types)
    )
    tokens = Tokens(ids, types, lengths, np.cumsum(lengths) - lengths, np.zeros(_EXAMPLES, bool))
    parts = [
        task.features(
            Dataset(
                one,
                [
                    Example("", "", str(label))
                    for label in generator.choice(one.labels, _EXAMPLES // 2)
                ],
            )
        )
        for one in _LABEL_SETS
    ]
    return tokens, {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _weights(architecture: Architecture) -> Params:
    """Larger than a fresh model's, whose attention is so even that a wrong one would not show."""
    generator = np.random.default_rng(0)
    return {
        name: weight + 0.08 * generator.standard_normal(weight.shape, np.float32)
        for name, weight in params.initialise(architecture, 0, {}).items()
    }


def _plain(
    weights: Params, tokens: Tokens, features: Mapping[str, Any]
) -> tuple[jax.Array, Params]:
    """In float32 on one device, with a padded row for each example and every layer whole."""
    task = _task("float32")
    positions = np.tile(np.arange(_ENCODER.positions), (_EXAMPLES, 1))
    is_token = positions < tokens.lengths[:, None]
    sources = np.where(is_token, tokens.offsets[:, None] + positions, 0)
    rows = Packed(tokens.ids[sources], tokens.types[sources], positions, is_token, None)

    def loss(weights: Params) -> jax.Array:
        model = params.bind(task.architecture, weights)
        hidden = model.encoder(rows)
        pooled = jnp.stack([e.pooler(e.layer(hidden, rows)[:, 0]) for e in model.experts])
        guesses = model.adversary(reverse_gradient(pooled[-1]))
        outputs = Outputs(model.labels(pooled), pooled[-1], guesses)
        return task.terms(outputs, pipeline.Batch(rows, dict(features), None))["loss"].mean()

    with sharding.precision_of("float32"):
        return jax.jit(jax.value_and_grad(loss))(weights)


def _relative_error(found: Any, expected: Any) -> float | None:
    """None where it is not finite."""
    ours, theirs = (
        np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(tree)])
        for tree in (found, expected)
    )
    error = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
    return float(f"{error:.2g}") if np.isfinite(error) else None


def _survives_a_checkpoint(state: step.State, program: step.Program) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        with checkpoint.Writer(Path(folder), keep=1) as writer:
            writer.save(1, {}, params=state.params, optimizer=optimizer.by_name(state.optimizer))
        restored = run_folder.restore_state(Run.at(Path(folder, "1")), state.params, program)
    return jax.tree.all(jax.tree.map(np.array_equal, restored, state))


def _warn_of_an_idle_gpu() -> None:
    if jax.default_backend() == "cpu" and shutil.which("nvidia-smi"):
        log.warning(
            'This host has NVIDIA\'s tools, and JAX runs on the CPU. Install ".[cuda12]" or '
            '".[cuda13]", as nvidia-smi names, and leave JAX_PLATFORMS unset.'
        )


def run(dtype: str = "auto") -> dict[str, Any]:
    """The report. Its `faults` are empty where all is well."""
    _warn_of_an_idle_gpu()
    task = _task(dtype)
    architecture, placement, dtype = task.architecture, task.placement, task.architecture.dtype
    weights, (tokens, features) = _weights(architecture), _examples(task)

    log.info("Taking a training step on every device.")
    layouts = batches.training_layouts(
        lambda start: iter([np.arange(_EXAMPLES)]), 0, tokens, _EXAMPLES, placement.data_size
    )
    (batch,) = placement.place_batch(list(pipeline.batches(layouts, tokens, features, True)))
    program, turn = step.Program.of(task), step.Turn(0, 1, _EXAMPLES, {}, loss_weights(task.config))
    state = step.start_state(weights, program)
    gradients, means = step.part_of_step(program, state.params, batch, turn, 0)
    state, _ = step.end_of_step(program, state, gradients, means, optimizer.Rates(1e-3, 0.0, 1.0))

    log.info("Comparing it with plain float32, and saving and restoring it.")
    plain_loss, plain_gradients = _plain(weights, tokens, features)
    errors = {
        "loss": _relative_error(means["loss"], plain_loss),
        "gradient": _relative_error(gradients, plain_gradients),
    }
    faults = [
        f"The fast path's {name} is not that of plain float32."
        for name, error in errors.items()
        if error is None or error > _TOLERANCES[dtype]
    ]
    if not (is_restored := _survives_a_checkpoint(state, program)):
        faults.append("A checkpoint came back with other values.")

    heads = _ENCODER.heads, _ENCODER.width // _ENCODER.heads
    why_plain = attention.why_not_fused((*batch.packed.ids.shape, *heads), jnp.dtype(dtype))
    return {
        "versions": {"python": platform.python_version(), **environment.versions(_ALSO_REPORTED)},
        "platform": jax.default_backend(),
        "devices": dict(Counter(device.device_kind for device in jax.devices())),
        "dtype": dtype,
        "attention": f"plain, not cuDNN's: {why_plain}" if why_plain else "cuDNN's fused kernel",
        "relative_error": errors | {"allowed": _TOLERANCES[dtype]},
        "checkpoint_restored": is_restored,
        "faults": faults,
    }
