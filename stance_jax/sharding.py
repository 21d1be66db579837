"""Where arrays live. No layer knows about devices."""

import contextlib
from typing import Any

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from stance_jax.errors import StanceError


def make_mesh() -> Mesh:
    """A (data, model) mesh with every device on the data axis."""
    if jax.process_count() > 1:
        raise StanceError("Several hosts are not supported yet. Run on the devices of one host.")
    devices = np.array(jax.devices()).reshape(-1, 1)
    return Mesh(devices, ("data", "model"), axis_types=(AxisType.Auto, AxisType.Auto))


def replicated(mesh: Mesh) -> NamedSharding:
    return NamedSharding(mesh, P())


def place_state(state: Any, mesh: Mesh) -> Any:
    return jax.device_put(state, replicated(mesh))


def place_batch(batch: Any, mesh: Mesh) -> Any:
    """Splits the first axis of every array over the data axis."""
    return jax.device_put(batch, NamedSharding(mesh, P("data")))


def compute_dtype(requested: str) -> str:
    """Resolves "auto": bfloat16 where the hardware multiplies it natively, else float32."""
    if requested != "auto":
        return requested
    device = jax.devices()[0]
    capability = str(getattr(device, "compute_capability", "0")).split(".")[0]
    is_ampere_or_later = device.platform == "gpu" and capability.isdigit() and int(capability) >= 8
    return "bfloat16" if device.platform == "tpu" or is_ampere_or_later else "float32"


def precision_of(dtype: str) -> contextlib.AbstractContextManager:
    """Left alone, accelerators multiply float32 matrices with fewer bits."""
    return jax.default_matmul_precision("highest" if dtype == "float32" else "default")
