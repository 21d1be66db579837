"""Rough running times on this device, from the speed of one matrix product."""

import functools
import time

import jax
import jax.numpy as jnp

from stance_jax.models.architecture import Architecture

_SHARE_OF_PEAK = 0.6
_COMPILE_SECONDS_PER_LAYER = 0.25
_HEAD_SECONDS_PER_NUMBER = 3e-5
_STEP_COST = 4  # A training step over a forward pass, with its padding and dropout.
_LORA_PADDING, _LORA_COMPILE_SECONDS = 1.3, 30
_FLOPS_PER_UPDATED_WEIGHT = 600  # Adam is bound by memory; this is the same time in arithmetic.


@functools.cache
def _flops_per_second(dtype: str) -> float:
    size = 1024 if jax.default_backend() == "cpu" else 4096
    matrix, product = jnp.ones((size, size), dtype), jax.jit(jnp.matmul)
    seconds = []
    for _ in range(5):
        start = time.perf_counter()
        product(matrix, matrix).block_until_ready()
        seconds.append(time.perf_counter() - start)
    return _SHARE_OF_PEAK * 2 * size**3 / min(seconds)


def _layer_weights(architecture: Architecture) -> int:
    config = architecture.encoder
    return config.layers * config.width * (4 * config.width + 2 * config.mlp_width)


def forward_seconds(architecture: Architecture, tokens: int) -> float:
    work = 2 * _layer_weights(architecture) * tokens / _flops_per_second(architecture.dtype)
    return work + _COMPILE_SECONDS_PER_LAYER * architecture.encoder.layers


def head_seconds(architecture: Architecture, rows: int) -> float:
    """Of fitting the linear head in every fold and for every penalty, which runs on the host."""
    return _HEAD_SECONDS_PER_NUMBER * rows * architecture.encoder.width * architecture.labels


def training_seconds(architecture: Architecture, tokens: int, steps: int) -> float:
    config = architecture.encoder
    if architecture.lora_rank:  # The way back is as long as the way there, and ends sooner.
        adapted = (architecture.lora_layers or config.layers) / config.layers
        cost = _LORA_PADDING * (1 + adapted)
        return cost * forward_seconds(architecture, tokens) + _LORA_COMPILE_SECONDS
    weights = _layer_weights(architecture) + config.vocabulary * config.width
    updates = steps * weights * _FLOPS_PER_UPDATED_WEIGHT / _flops_per_second(architecture.dtype)
    compiling = 20 * _COMPILE_SECONDS_PER_LAYER * config.layers
    return _STEP_COST * forward_seconds(architecture, tokens) + updates + compiling


def in_words(seconds: float) -> str:
    if seconds < 60:
        return "under a minute"
    return (
        f"about {max(round(seconds / 60), 2)} minutes"
        if seconds < 7200
        else f"about {seconds / 3600:.0f} hours"
    )
