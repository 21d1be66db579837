"""Which precisions this CPU and this JAX are fast in.

Timed, since the instruction set alone does not tell: jax 0.10 leaves VNNI's gain unused.
"""

import contextlib
import functools
import math
import platform
import time

import jax
import jax.numpy as jnp
import numpy as np

from stance_jax.models import int8, products
from stance_jax.runtime import environment, files, sharding
from stance_jax.runtime.errors import StanceError

_TOKENS, _WIDTH, _ROUNDS = 512, 1024, 9
_WORTHWHILE = 0.8  # Of float32's time. A smaller gain may be noise, and attention shares in none.


def _time_products() -> dict[str, float]:
    x, kernel = np.ones((1, _TOKENS, _WIDTH), np.float32), np.ones((_WIDTH, _WIDTH), np.float32)
    whole = dict.fromkeys(("centre", "smoothing", "step", "bias"), kernel[0])
    works: dict[str, tuple] = {
        "float32": (jnp.matmul, x, kernel),
        "bfloat16": (products.in_bfloat16, x.astype(jnp.bfloat16), kernel.astype(jnp.bfloat16)),
        "int8": (int8.product, x, whole | {"kernel": kernel.astype(np.int8)}),
    }
    calls = {name: (jax.jit(f), jax.device_put(inputs)) for name, (f, *inputs) in works.items()}
    best = dict.fromkeys(works, math.inf)
    for _ in range(_ROUNDS):  # In turn, so that other programs slow each alike.
        for name, (call, inputs) in calls.items():
            start = time.perf_counter()
            call(*inputs).block_until_ready()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


@functools.cache
def product_seconds() -> dict[str, float]:
    """Kept on disk, so that one machine always chooses alike."""
    machine = [platform.node(), platform.machine(), np.show_config("dicts").get("SIMD Extensions")]
    name = files.json_digest([machine, jax.__version__])[:24]
    path = environment.cache_dir() / "processors" / f"{name}.json"
    with contextlib.suppress(OSError, StanceError):
        return files.read_json(path)
    seconds = _time_products()
    with contextlib.suppress(OSError):
        files.write_json(path, seconds)
    return seconds


def fastest_float() -> str:
    seconds = product_seconds()
    return "bfloat16" if seconds["bfloat16"] < _WORTHWHILE * seconds["float32"] else "float32"


def training_dtype(asked: str) -> str:
    """Several hosts do not time their processors, since all must compile the same step."""
    is_timed = asked == "auto" and jax.default_backend() == "cpu" and jax.process_count() == 1
    return fastest_float() if is_timed else sharding.compute_dtype(asked)


def faster_than_float32() -> list[str]:
    """The fastest first."""
    seconds = product_seconds()
    mixed = int8.SHARE * seconds["int8"] + (1 - int8.SHARE) * seconds[fastest_float()]
    layers = {"bfloat16": seconds["bfloat16"], "int8": mixed}
    gains = (name for name in layers if layers[name] < _WORTHWHILE * seconds["float32"])
    return sorted(gains, key=layers.__getitem__)
