"""Has glibc reuse the gigabytes that a training step frees on a CPU. A user's own tuning wins."""

import contextlib
import ctypes
import importlib.util
import os
import platform
from collections.abc import Iterator, Mapping

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -3, -4, -8  # From malloc.h.
_GAPS, _GAP_BYTES = 16, 2**28


def _is_ours_to_tune() -> bool:
    has_accelerator = any(map(importlib.util.find_spec, ("jax_plugins", "libtpu")))
    is_tuned = "glibc.malloc" in os.environ.get("GLIBC_TUNABLES", "")
    return not has_accelerator and not is_tuned and platform.libc_ver()[0] == "glibc"


def _tune(options: Mapping[int, int]) -> None:
    if _is_ours_to_tune():
        for option, value in options.items():
            ctypes.CDLL(None).mallopt(option, value)


def return_freed_memory() -> None:
    """glibc keeps what was freed between blocks that live on, such as a model's weights."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def share_between_threads() -> None:
    """Only the main heap can keep a step's gigabytes, and a thread picks its heap once.

    So this must come before any library starts a thread, as Arrow does when it is imported.
    """
    _tune({_ARENA_MAX: 1})


@contextlib.contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """Otherwise glibc would hand a step's block back, and the kernel clear it again."""
    _tune({_MMAP_MAX: 0, _TRIM_THRESHOLD: -1})
    try:
        yield
    finally:  # To where glibc's own thresholds settle.
        _tune({_MMAP_MAX: 2**16, _MMAP_THRESHOLD: 2**25, _TRIM_THRESHOLD: 2**26})
        return_freed_memory()


@contextlib.contextmanager
def gaps_for_small_blocks() -> Iterator[None]:
    """Keeps a step's block at the heap's end, where a larger one can take its place.

    A small block that outlived the step beyond it would fence it in, and each larger step would
    then need gigabytes of its own. A gap takes no memory until it is used.
    """
    with contextlib.ExitStack() as fences:
        if _is_ours_to_tune():
            libc = ctypes.CDLL(None)
            libc.malloc.restype = libc.realloc.restype = ctypes.c_void_p
            for block in [libc.malloc(_GAP_BYTES) for _ in range(_GAPS)]:
                fence = libc.realloc(ctypes.c_void_p(block), 4096)  # Frees the rest of it.
                fences.callback(libc.free, ctypes.c_void_p(fence))
        yield
