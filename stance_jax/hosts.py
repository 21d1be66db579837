"""Several hosts in one training run: joining them, and agreeing between them."""

import contextlib
import re
from collections.abc import Iterator

import jax
import numpy as np
from jax.experimental import multihost_utils

from stance_jax.errors import StanceError, first_line

_HEARTBEAT_SECONDS = 60  # How long a silent peer is waited for.
_MESSAGE_BYTES = 2048
_LOST_PEER = re.compile("gloo|nccl|by peer|barrier|heartbeat", re.I)


def join(coordinator: str, count: int, index: int) -> None:
    """Joins the processes that meet at HOST:PORT. Process 0 listens on that address alone."""
    host, _, port = coordinator.rpartition(":")
    if not host or not port.isdecimal() or not 0 <= index < count:
        raise StanceError(
            "Give --coordinator=HOST:PORT, with --process_count=N and a --process_index from 0 "
            "to N - 1."
        )
    jax.config.update("jax_enable_preemption_service", False)  # SIGTERM is the loop's to handle.
    jax.distributed.initialize(
        coordinator,
        count,
        index,
        cluster_detection_method="deactivate",
        coordinator_bind_address=coordinator,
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
