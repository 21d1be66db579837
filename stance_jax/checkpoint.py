"""The one checkpoint format: Orbax steps that explain themselves.

A step has a JSON `manifest` (format version, config, labels, tokenizer, checksums), `params`
and, where training can go on from it, `optimizer`. Arrays are stored flat under dotted names,
so the format depends on neither Flax's nor Optax's own tree layout.
"""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import orbax.checkpoint as ocp

from stance_jax import files
from stance_jax.errors import StanceError, first_line
from stance_jax.sharding import REPLICATED, Placement

FORMAT_VERSION = 1
BEST, LATEST, FROZEN = "best", "checkpoints", "frozen"

Arrays = dict[str, jax.Array]


@jax.jit
def _checksum(array: jax.Array) -> jax.Array:
    # Odd weights by position, modulo 2**32: any single flipped bit changes the sum. It runs on
    # the device, so nothing is copied and the sharding does not matter.
    words = jax.lax.bitcast_convert_type(array, jnp.uint32).ravel()
    return jnp.sum(words * (2 * jnp.arange(words.size, dtype=jnp.uint32) + 1), dtype=jnp.uint32)


def checksums(arrays: Arrays) -> dict[str, int]:
    # By name, since every host must ask for the sums in one order.
    return {name: int(_checksum(arrays[name])) for name in sorted(arrays)}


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


def read_manifest(step: Path) -> dict[str, Any]:
    try:
        manifest = files.read_json(step / "manifest" / "metadata")
        version = int(manifest["format_version"])
    except (OSError, StanceError, KeyError, TypeError, ValueError):
        raise _damaged(step, "its manifest cannot be read") from None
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
    try:
        with ocp.StandardCheckpointer() as checkpointer:
            arrays = checkpointer.restore(files.absolute(step) / item, target)
    except Exception as error:  # A truncated file raises a bare Exception.
        raise _damaged(step, f"its {item} cannot be read") from error
    if checksums(arrays) != manifest["checksums"][item]:
        raise _damaged(step, f"its {item} do not match their checksums")
    return arrays
