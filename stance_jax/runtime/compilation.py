"""Where compiled programs are kept between processes. A user's own settings win."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import jax
from jax.experimental.compilation_cache import compilation_cache

from stance_jax.runtime import environment

FOLDER = "compiled"
_CACHE = "jax_compilation_cache_dir"
_WITHOUT_POINTERS = "jax_remove_custom_partitioning_ptr_from_cache_key"


def enable_cache() -> None:
    """In the user's cache folder, which several hosts may not share."""
    if jax.config.values[_CACHE] is None and not jax.distributed.is_initialized():
        _move_cache(str(environment.cache_dir() / FOLDER))


@contextlib.contextmanager
def shared_by_hosts(workdir: Path) -> Iterator[None]:
    """Only the first host writes JAX's cache, so the others must be able to read its folder."""
    if jax.config.values[_CACHE] is not None or not jax.distributed.is_initialized():
        yield
        return
    _move_cache(str(workdir / FOLDER))
    try:
        yield
    finally:
        _move_cache(None)


def allow_caching_of_fused_kernels() -> None:
    """On several devices, cuDNN's partitioning rule leaves its address in the cache's key.

    The address differs in every process. The rule is JAX's own, whose version is in the key.
    """
    if _WITHOUT_POINTERS.upper() not in os.environ:
        jax.config.update(_WITHOUT_POINTERS, True)


def _move_cache(folder: str | None) -> None:
    jax.config.update(_CACHE, folder)
    compilation_cache.reset_cache()  # Or the folder of the first compilation would stay in use.
