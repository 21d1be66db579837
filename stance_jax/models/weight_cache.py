"""Weights in the form that we compute with, kept on disk and mapped from there.

A second start then converts nothing, and a CPU reads only the pages that it uses: of a word table,
a few. Processes that load the same model share its memory.
"""

import contextlib
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import filelock
import jax.numpy as jnp
import numpy as np

from stance_jax.runtime import environment, files
from stance_jax.runtime.errors import first_line
from stance_jax.runtime.log import log

FOLDER = "weights"
_FORMAT = 1  # Raise it when a conversion changes.
_INDEX = "index.json"

Convert = Callable[[], Iterable[tuple[str, Any]]]


def _mapped(folder: Path) -> dict[str, np.ndarray]:
    # NumPy's files align their data as XLA needs it, so a CPU computes on these very pages.
    return {
        name: np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r")).view(jnp.dtype(dtype))
        for name, dtype in files.read_json(folder / _INDEX)["types"].items()
    }


def _write(folder: Path, source: str, convert: Convert) -> None:
    with files.whole(folder) as draft:
        draft.mkdir()
        types = {}
        for name, weight in convert():
            np.save(draft / f"{name}.npy", np.asarray(weight, order="C"))
            types[name] = weight.dtype.name
        files.write_json(draft / _INDEX, {"source": source, "types": types})
    environment.return_freed_memory()


def _forget_what_is_gone(root: Path) -> None:
    for index in root.glob(f"*/[!.]*/{_INDEX}"):
        with contextlib.suppress(Exception):  # Another process may be at it too.
            if not Path(files.read_json(index)["source"]).exists():
                shutil.rmtree(index.parents[1])


def load(source: Path, form: str, version: str, convert: Convert) -> dict[str, Any]:
    """What `convert` gives. Of each `form` of the files at `source`, one `version` is kept."""
    root, origin = environment.cache_dir() / FOLDER, str(files.absolute(source))
    shelf = root / f"{files.json_digest(origin)[:24]}-{form}"
    folder = shelf / files.json_digest([_FORMAT, version])[:24]
    try:
        root.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(shelf.with_suffix(".lock")):
            with contextlib.suppress(Exception):  # Absent or damaged, it is made again.
                return _mapped(folder)
            shutil.rmtree(shelf, ignore_errors=True)
            _forget_what_is_gone(root)
            _write(folder, origin, convert)
            return _mapped(folder)
    except OSError as error:
        weights = {name: np.asarray(weight, order="C") for name, weight in convert()}
        log.warning(f"{root} cannot keep the weights ({first_line(error)}), so starts are slower.")
        return weights
