"""Where arrays live. A layer knows nothing of devices but `whole_width`."""

import contextlib
import contextvars
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from stance_jax.runtime.errors import StanceError

# The axis of each weight that tensor parallelism splits. Heads and the MLP's inner width are
# split on the way in and on the way out, so that a sublayer needs one sum across devices.
_TENSOR_AXES = {
    re.compile(r"\.(query|key|value|up|gate)\.(kernel|bias)$"): -1,
    re.compile(r"\.(output|down)\.kernel$"): 0,
    re.compile(r"\.words\.embedding$"): -1,  # A vocabulary's size may be odd.
}


@dataclass(frozen=True)
class Placement:
    """A (data, model) mesh over every device. By default each holds a copy of all the weights."""

    fsdp: bool = False  # Splits weights and optimizer state over the data axis too.
    tensor: int = 1  # The size of the model axis.
    devices: tuple[Any, ...] = ()  # Absent ones, to compile for. By default those that are here.

    @classmethod
    def from_config(cls, config: Any) -> "Placement":
        return cls(config.train.fsdp, config.train.tensor_parallel)

    @functools.cached_property
    def mesh(self) -> Mesh:
        # By host, so that each host's share of a batch is one stretch of it.
        devices = sorted(self.devices or jax.devices(), key=lambda device: device.process_index)
        local = sum(device.process_index == devices[0].process_index for device in devices)
        if local % self.tensor:
            raise StanceError(
                f"train.tensor_parallel is {self.tensor}, but must divide the number of devices "
                f"that one process has, which is {local}."
            )
        grid = np.array(devices).reshape(-1, self.tensor)
        return Mesh(grid, ("data", "model"), axis_types=(AxisType.Auto, AxisType.Auto))

    @property
    def data_size(self) -> int:
        return self.mesh.shape["data"]

    @property
    def replicated(self) -> NamedSharding:
        return NamedSharding(self.mesh, P())

    @property
    def by_example(self) -> NamedSharding:
        return NamedSharding(self.mesh, P("data"))

    @contextlib.contextmanager
    def tracing(self, dtype: str) -> Iterator[None]:
        """Around a model's call inside a compiled function."""
        token = _IN_USE.set(self)
        try:
            with precision_of(dtype):
                yield
        finally:
            _IN_USE.reset(token)

    def of(self, name: str, shape: tuple[int, ...]) -> NamedSharding:
        """For a weight, or one of its moments. An axis that does not divide evenly stays whole."""
        axes: list[str | None] = [None] * len(shape)
        for pattern, axis in _TENSOR_AXES.items():
            if self.tensor > 1 and pattern.search(name) and shape[axis] % self.tensor == 0:
                axes[axis] = "model"
        free = [i for i, size in enumerate(shape) if not axes[i] and size % self.data_size == 0]
        if self.fsdp and len(shape) > 1 and free:
            axes[max(free, key=shape.__getitem__)] = "data"
        return NamedSharding(self.mesh, P(*axes)) if any(axes) else self.replicated

    def of_state(self, state: Any) -> Any:
        """The sharding of each array in any tree that holds its weights by name."""
        return jax.tree.map_with_path(
            lambda path, leaf: self.of(getattr(path[-1], "key", ""), leaf.shape), state
        )

    def place_state(self, state: Any) -> Any:
        """Every host holds the same values, and sends its devices their parts."""

        def place(array: Any, wanted: NamedSharding) -> jax.Array:
            if wanted.is_fully_addressable or not getattr(array, "is_fully_addressable", True):
                return jax.device_put(array, wanted)
            return jax.make_array_from_callback(array.shape, wanted, np.asarray(array).__getitem__)

        return jax.tree.map(place, state, self.of_state(state))

    def place_batch(self, share: Any) -> Any:
        """Splits the first axis of every array over the data axis. Each host gives its share."""
        if jax.process_count() == 1:
            return jax.device_put(share, self.by_example)
        return jax.make_array_from_process_local_data(self.by_example, share)


REPLICATED = Placement()
_IN_USE = contextvars.ContextVar("placement", default=REPLICATED)


def whole_width(x: jax.Array) -> jax.Array:
    """Left alone, the word table's split would spread to every layer's input and norm."""
    placement = _IN_USE.get()
    return jax.lax.with_sharding_constraint(x, placement.by_example) if placement.tensor > 1 else x


def own_share(batch: Any) -> Any:
    """This host's stretch of the first axis of every array."""
    hosts, index = jax.process_count(), jax.process_index()
    return jax.tree.map(lambda a: a[index * len(a) // hosts : (index + 1) * len(a) // hosts], batch)


def compute_dtype(requested: str, device: Any = None) -> str:
    """Resolves "auto": bfloat16 where the hardware multiplies it natively, else float32."""
    if requested != "auto":
        return requested
    device = device or jax.local_devices()[0]
    capability = str(getattr(device, "compute_capability", "0")).split(".")[0]
    is_ampere_or_later = device.platform == "gpu" and capability.isdigit() and int(capability) >= 8
    return "bfloat16" if device.platform == "tpu" or is_ampere_or_later else "float32"


def precision_of(dtype: str) -> contextlib.AbstractContextManager:
    """Left alone, accelerators multiply float32 matrices with fewer bits."""
    return jax.default_matmul_precision("highest" if dtype == "float32" else "default")
