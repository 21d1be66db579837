"""The one checkpoint format: Orbax steps that explain themselves.

A step has a JSON `manifest` (format version, config, labels, tokenizer, checksums), `params`
and, where training can go on from it, `optimizer`. Arrays are stored flat under dotted names,
so the format depends on neither Flax's nor Optax's own tree layout.
"""

import contextlib
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import orbax.checkpoint as ocp

from stance_jax.runtime import files
from stance_jax.runtime.errors import StanceError, causes, first_line, is_out_of_memory
from stance_jax.runtime.sharding import REPLICATED, Placement

FORMAT_VERSION = 1
BEST, LATEST, FROZEN = "best", "checkpoints", "frozen"
# How TensorStore reports a file that is altered, cut short or absent.
_BROKEN_FILE = re.compile("DATA_LOSS|OUT_OF_RANGE|NOT_FOUND|FAILED_PRECONDITION.*Truncated")

Arrays = dict[str, jax.Array]


@jax.jit
def _checksum(array: jax.Array) -> jax.Array:
    # Odd weights by position, modulo 2**32: any single flipped bit changes the sum. The positions
    # keep the array's shape, so that each device sums its own part.
    words = jax.lax.bitcast_convert_type(array, jnp.uint32)
    positions = jnp.arange(words.size, dtype=jnp.uint32).reshape(words.shape)
    return jnp.sum(words * (2 * positions + 1), dtype=jnp.uint32)


_stack = jax.jit(jnp.stack)


def checksums(arrays: Arrays) -> dict[str, int]:
    """Fetched in one transfer. One program for all would hold a second copy of the arrays."""
    names, sums = sorted(arrays), []  # Every host must ask for the sums in one order.
    for name in names:
        sums.append(_checksum(arrays[name]))
        if jax.default_backend() == "cpu":  # Queued collectives can take all of its threads.
            sums[-1].block_until_ready()
    return dict(zip(names, jax.device_get(_stack(sums)).tolist(), strict=True))


def steps(folder: Path) -> list[Path]:
    """The finished steps in a folder of checkpoints, oldest first."""
    found = [path for path in folder.glob("*") if path.name.isdecimal()]
    if files.is_bucket(folder):  # With no renaming there, a marker tells a finished step.
        found = [path for path in found if (path / "commit_success.txt").exists()]
    return sorted(found, key=lambda path: int(path.name))


def locate(folder: Path) -> Path | None:
    """The step to predict with: the one named, else a run's best, else its latest."""
    if (folder / "manifest").is_dir():
        return folder
    return next(reversed(steps(folder / LATEST) + steps(folder / BEST)), None)


class Writer:
    """Saves steps in the background. Leaving the block waits for them and reports a failure."""

    def __init__(self, folder: Path, keep: int):
        self._folder = folder
        options = ocp.CheckpointManagerOptions(max_to_keep=keep, cleanup_tmp_directories=True)
        self._manager = ocp.CheckpointManager(files.absolute(folder), options=options)

    def __enter__(self) -> "Writer":
        return self

    def __exit__(self, *exception: object) -> None:
        with self._reporting_failure():
            self._manager.close()

    def wait(self) -> None:
        with self._reporting_failure():
            self._manager.wait_until_finished()

    def save(self, step: int, manifest: Mapping[str, Any], **items: Arrays) -> None:
        content = {
            **manifest,
            "format_version": FORMAT_VERSION,
            "step": step,
            "checksums": {item: checksums(arrays) for item, arrays in items.items()},
        }
        args = ocp.args.Composite(
            manifest=ocp.args.JsonSave({**content, "digest": files.json_digest(content)}),
            **{item: ocp.args.StandardSave(arrays) for item, arrays in items.items()},
        )
        with self._reporting_failure():
            self._manager.wait_until_finished()
            # Orbax would skip a step that is not the newest, as when a resumed run does better.
            for stale in [number for number in self._manager.all_steps() if number >= step]:
                self._manager.delete(stale)
            self._manager.save(step, args=args)

    @contextlib.contextmanager
    def _reporting_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Orbax passes on whatever its storage layer raised.
            if is_out_of_memory(error):
                raise
            raise StanceError(
                f"Saving a checkpoint in {self._folder} failed: {first_line(error)}. Earlier "
                "checkpoints are intact. Check the disk's free space, then run the command again."
            ) from error


def _damaged(step: Path, cause: str) -> StanceError:
    run = step.parent.parent
    others = [str(path) for path in steps(run / LATEST) + steps(run / BEST) if path != step]
    mend = (
        f"Delete that folder to fall back on another step, or load one by its path: "
        f"{', '.join(others)}."
        if others
        else "Replace it with a good copy."
    )
    return StanceError(f"The checkpoint {step} is damaged: {cause}. {mend}")


def _proves_damage(error: BaseException) -> bool:
    is_malformed = isinstance(error, json.JSONDecodeError | UnicodeDecodeError | FileNotFoundError)
    return is_malformed or bool(_BROKEN_FILE.match(str(error)))


@contextlib.contextmanager
def _reading(step: Path, item: str) -> Iterator[None]:
    """A good checkpoint can fail to load too, and must not then be called damaged."""
    try:
        yield
    except Exception as error:  # Orbax wraps its storage layer's errors in a bare Exception.
        if is_out_of_memory(error):
            raise
        chain = list(causes(error))
        if any(map(_proves_damage, chain)):
            raise _damaged(step, f"a file of its {item} is missing or broken") from error
        raise StanceError(
            f"The {item} of {step} could not be read ({first_line(chain[-1])}). The checkpoint "
            "may well be sound, so keep it. Check that it can be reached and read, and try again."
        ) from error


def read_manifest(step: Path) -> dict[str, Any]:
    with _reading(step, "manifest"):
        manifest = json.loads((step / "manifest" / "metadata").read_bytes())
    version = manifest.get("format_version") if isinstance(manifest, dict) else None
    if not isinstance(version, int):
        raise _damaged(step, "its manifest names no format")
    if version > FORMAT_VERSION:
        raise StanceError(
            f"{step} has format {version}, and this version of stance_jax reads up to "
            f"{FORMAT_VERSION}. Upgrade stance_jax."
        )
    content = {key: value for key, value in manifest.items() if key != "digest"}
    if manifest.get("digest") != files.json_digest(content):
        raise _damaged(step, "its manifest was altered")
    return manifest


def restore(
    step: Path,
    manifest: Mapping[str, Any],
    item: str,
    like: Mapping[str, Any],
    placement: Placement = REPLICATED,
) -> Arrays:
    """One item's arrays, shaped as `like`, whatever devices they were saved from."""
    target = {
        name: jax.ShapeDtypeStruct(
            array.shape, array.dtype, sharding=placement.of(name, array.shape)
        )
        for name, array in like.items()
    }
    with _reading(step, item), ocp.StandardCheckpointer() as checkpointer:
        arrays = checkpointer.restore(files.absolute(step) / item, target)
    if checksums(arrays) != manifest["checksums"][item]:
        raise _damaged(step, f"its {item} do not match their checksums")
    return arrays


def stored_shapes(step: Path, item: str) -> Mapping[str, Any]:
    with _reading(step, item), ocp.StandardCheckpointer() as checkpointer:
        return checkpointer.metadata(files.absolute(step) / item).item_metadata.tree
