"""Defaults that must be in place before the libraries start. A user's own settings win."""

import ctypes
import importlib.util
import os
import platform
from pathlib import Path


def keep_libraries_offline() -> None:
    """Stops the dependencies from probing cloud hosts or sending telemetry."""
    os.environ.setdefault("NO_GCE_CHECK", "true")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_UPDATE_CHECK", "1")
    if importlib.util.find_spec("libtpu") is None:  # A real TPU learns its topology this way.
        os.environ.setdefault("TPU_SKIP_MDS_QUERY", "1")


def cache_dir() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "stance_jax"


def enable_compilation_cache() -> None:
    import jax

    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_dir() / "compiled"))


def return_freed_memory() -> None:
    """glibc keeps what was freed between blocks that live on, such as a model's weights."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
