"""Weights in the form that we compute with, kept on disk and mapped from there.

A second start then converts nothing, and a CPU reads only the pages that it uses: of a word table,
a few. Processes that load the same model share its memory.
"""

import contextlib
import os
import shutil
import time
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import filelock
import jax.numpy as jnp
import numpy as np

from stance_jax.runtime import environment, files, heap
from stance_jax.runtime.errors import first_line
from stance_jax.runtime.log import log

FOLDER = "weights"
_FORMAT = 2  # Raise it when a conversion changes.
_INDEX, _WEIGHTS, _PAGE = "index.json", "weights.bin", 4096

Convert = Callable[[], Iterable[tuple[str, Any]]]


def _ends(weight: np.ndarray) -> int:
    """A checksum of its first and last page. One of the whole would read every page."""
    stored = weight.reshape(-1).view(np.uint8)
    return zlib.crc32(stored[-_PAGE:].data, zlib.crc32(stored[:_PAGE].data))


def _mapped(folder: Path) -> dict[str, np.ndarray]:
    """From one file, since each mapping holds one open, and macOS allows 256."""
    index, path, weights = files.read_json(folder / _INDEX), folder / _WEIGHTS, {}
    whole = np.asarray(np.memmap(path, np.uint8, "r"))
    for name, (start, end, dtype, shape, _) in index["weights"].items():
        weights[name] = whole[start:end].view(jnp.dtype(dtype)).reshape(shape)
    is_whole = all(_ends(weights[name]) == own[-1] for name, own in index["weights"].items())
    if not is_whole or int(path.stat().st_mtime) != index["written"]:
        raise ValueError(f"{path} has changed since it was written")
    return weights


def _write(folder: Path, source: str, convert: Convert) -> None:
    with files.whole(folder) as draft:
        draft.mkdir()
        places = {}
        with (draft / _WEIGHTS).open("wb") as stream:
            for name, weight in convert():
                # Aligned as XLA needs it, so that a CPU computes on these very pages.
                start, own = (
                    stream.seek(-stream.tell() % 64, os.SEEK_CUR),
                    np.asarray(weight, order="C"),
                )
                end = start + stream.write(own.reshape(-1).view(np.uint8).data)
                places[name] = start, end, own.dtype.name, own.shape, _ends(own)
            stream.flush()
            os.fsync(stream.fileno())  # Or a power cut could leave zeros under a good name.
        os.utime(draft / _WEIGHTS, (written := int(time.time()) - 2, written))  # Before any change.
        files.write_json(draft / _INDEX, {"source": source, "written": written, "weights": places})
    heap.return_freed_memory()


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
