"""Defaults that must be in place before the libraries start. A user's own settings win."""

import contextlib
import importlib.metadata
import importlib.util
import os
import sys
from collections.abc import Iterable
from pathlib import Path

_NO_CLOUD_CHECK = "NO_GCE_CHECK"
# Tells our default from a user's own setting, also in a process that a notebook starts.
_IS_OUR_DEFAULT = "STANCE_JAX_SET_NO_GCE_CHECK"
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
