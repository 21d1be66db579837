"""Defaults that must be in place before the libraries start. A user's own settings win."""

import contextlib
import ctypes
import importlib.metadata
import importlib.util
import os
import platform
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

_NO_CLOUD_CHECK = "NO_GCE_CHECK"
# Tells our default from a user's own setting, also in a process that a notebook starts.
_IS_OUR_DEFAULT = "STANCE_JAX_SET_NO_GCE_CHECK"
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -3, -4, -8  # From malloc.h.
_OWN_PRODUCTS = "--xla_gpu_enable_triton_gemm"
_PACKAGES = ("stance_jax", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "transformers")


def keep_libraries_offline() -> None:
    """Stops the dependencies from probing cloud hosts or sending telemetry."""
    if _NO_CLOUD_CHECK not in os.environ:
        os.environ.update({_NO_CLOUD_CHECK: "true", _IS_OUR_DEFAULT: "1"})
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_UPDATE_CHECK", "1")
    if importlib.util.find_spec("libtpu") is None:  # A real TPU learns its topology this way.
        os.environ.setdefault("TPU_SKIP_MDS_QUERY", "1")
    if os.environ.get("JAX_COMPILATION_CACHE_DIR", "").startswith("gs://"):
        allow_cloud_credentials()


def prefer_cublas() -> None:
    """XLA's own GPU kernels for matrix products are slow to compile, and no faster for encoders."""
    given = os.environ.get("XLA_FLAGS", "")
    if importlib.util.find_spec("jax_plugins") and _OWN_PRODUCTS not in given:
        os.environ["XLA_FLAGS"] = f"{given} {_OWN_PRODUCTS}=false".strip()


def allow_cloud_credentials() -> None:
    """For a user who names a bucket: a cloud VM gets its credentials from its metadata host."""
    if os.environ.pop(_IS_OUR_DEFAULT, None):
        os.environ.pop(_NO_CLOUD_CHECK, None)
        # google-auth reads the variable once, when it is imported.
        if loaded := sys.modules.get("google.auth.compute_engine._metadata"):
            vars(loaded)["_NO_GCE_CHECK"] = False


def cache_dir() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "stance_jax"


def versions(others: Iterable[str] = ()) -> dict[str, str]:
    """Of the packages that decide a result, and of any others, as far as they are installed."""
    found = {}
    for package in (*_PACKAGES, *others):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[package] = importlib.metadata.version(package)
    return found


def return_freed_memory() -> None:
    """glibc keeps what was freed between blocks that live on, such as a model's weights."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _tune_allocator(options: Mapping[int, int]) -> None:
    has_accelerator = any(map(importlib.util.find_spec, ("jax_plugins", "libtpu")))
    is_tuned = "glibc.malloc" in os.environ.get("GLIBC_TUNABLES", "")
    if not has_accelerator and not is_tuned and platform.libc_ver()[0] == "glibc":
        for option, value in options.items():
            ctypes.CDLL(None).mallopt(option, value)


def share_one_heap() -> None:
    """Only the main heap can keep a step's gigabytes, and a thread picks its heap once.

    So this must come before any library starts a thread, as Arrow does when it is imported.
    """
    _tune_allocator({_ARENA_MAX: 1})


@contextlib.contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """A step on a CPU frees gigabytes, which glibc would hand back and the kernel clear again."""
    _tune_allocator({_MMAP_MAX: 0, _TRIM_THRESHOLD: -1})
    try:
        yield
    finally:  # To where glibc's own thresholds settle.
        _tune_allocator({_MMAP_MAX: 2**16, _MMAP_THRESHOLD: 2**25, _TRIM_THRESHOLD: 2**26})
        return_freed_memory()
