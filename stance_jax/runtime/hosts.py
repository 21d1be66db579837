"""Several hosts in one training run: joining them, and agreeing between them."""

import contextlib
import os
import re
import socket
from collections.abc import Iterator

import jax
import numpy as np
from jax.experimental import multihost_utils

from stance_jax.runtime.errors import StanceError, first_line

_HEARTBEAT_SECONDS = 60  # How long a silent peer is waited for.
_MESSAGE_BYTES = 2048
_LOST_PEER = re.compile("gloo|nccl|by peer|barrier|heartbeat", re.I)


def why_no_devices() -> str:
    """Empty where JAX can start the platform that it was asked for."""
    try:
        jax.devices()
    except (RuntimeError, AssertionError) as error:  # The second where no NVIDIA GPU is visible.
        cause = first_line(error) if str(error) else "none is visible"
        return (
            f"JAX cannot use the {jax.config.values['jax_platforms'] or 'installed'} devices "
            f"({cause}). Check the driver and the extra that you installed, or set "
            "JAX_PLATFORMS=cpu."
        )
    return ""


def _require_own(host: str) -> None:
    """JAX would crash on an address that this host lacks."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.socket(family) as probe:
            probe.bind((host.strip("[]"), 0))
    except OSError as error:
        raise StanceError(
            f"Process 0 cannot listen on {host} ({error.strerror}). If the others reach it through "
            "address translation, add --bind_address with an address of its own, or 0.0.0.0 for "
            "all of them."
        ) from None


def join(coordinator: str, count: int, index: int, bind_address: str = "") -> None:
    """Joins the processes that dial HOST:PORT. Process 0 listens there, or on `bind_address`."""
    host, _, port = coordinator.rpartition(":")
    if not host or not port.isdecimal() or not 0 <= index < count:
        raise StanceError(
            "Give --coordinator=HOST:PORT, with --process_count=N and a --process_index from 0 "
            "to N - 1."
        )
    listening = bind_address or os.environ.get("JAX_COORDINATOR_BIND_ADDRESS") or coordinator
    if not re.search(r":\d+$", listening):
        listening += f":{port}"
    if index == 0:
        _require_own(listening.rpartition(":")[0])
    jax.config.update("jax_enable_preemption_service", False)  # SIGTERM is the loop's to handle.
    jax.distributed.initialize(
        coordinator,
        count,
        index,
        cluster_detection_method="deactivate",
        coordinator_bind_address=listening,
        heartbeat_timeout_seconds=_HEARTBEAT_SECONDS,
    )


def join_detected() -> None:
    """Lets JAX find the others from Slurm, Open MPI, Kubernetes or a TPU VM's metadata."""
    jax.config.update("jax_enable_preemption_service", False)
    try:
        jax.distributed.initialize(heartbeat_timeout_seconds=_HEARTBEAT_SECONDS)
    except ValueError as error:
        raise StanceError(
            f"No cluster was detected ({first_line(error)}). Name the hosts with --coordinator, "
            "--process_count and --process_index."
        ) from None


def is_first() -> bool:
    """Whether this is the host that writes logs and records."""
    return jax.process_index() == 0


def largest(value: int) -> int:
    """The largest of the hosts' values. Every host must ask at the same point."""
    if jax.process_count() == 1:
        return value
    return int(multihost_utils.process_allgather(np.int32(value)).max())


def require_equal(digest: str, what: str) -> None:
    mark = int(digest[:7], 16)
    if largest(mark) != -largest(-mark):
        raise StanceError(f"The hosts differ in {what}. Give each the same.")


@contextlib.contextmanager
def failing_together() -> Iterator[None]:
    """A mistake that one host meets in the block ends every host, with the same message."""
    if jax.process_count() == 1:
        yield
        return
    message = b""
    try:
        yield
    except (StanceError, OSError) as error:
        message = str(error).encode()[:_MESSAGE_BYTES]
    padded = np.frombuffer(message.ljust(_MESSAGE_BYTES, b"\0"), np.uint8)
    for host, sent in enumerate(multihost_utils.process_allgather(padded)):
        if text := sent.tobytes().rstrip(b"\0").decode(errors="replace"):
            raise StanceError(f"On host {host}: {text}")


@contextlib.contextmanager
def reporting_lost_peers() -> Iterator[None]:
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError, StanceError) as error:
        # A save that was waiting for the peer has already been reported as a failed save.
        cause = error.__cause__ if isinstance(error, StanceError) else error
        if not (jax.distributed.is_initialized() and cause and _LOST_PEER.search(str(cause))):
            raise
        raise StanceError(
            f"Another host has failed or cannot be reached ({first_line(cause)}). Earlier "
            "checkpoints are intact: run the same command on every host to go on."
        ) from error
