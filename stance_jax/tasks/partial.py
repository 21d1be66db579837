"""A checkpoint that leaves out the weights which a pretrained model already has."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stance_jax.models import params, pretrained
from stance_jax.models.params import Buildable, Params
from stance_jax.runtime import checkpoint, files
from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.runs import Run

BESIDE = "."  # As a base: the transformers model in whose folder the checkpoint lies.


def write(
    folder: Path, manifest: Mapping[str, Any], weights: Params, base: str, of_base: Params
) -> int:
    """Leaves out each weight that equals the base's. Returns how many numbers it has written."""
    theirs = checkpoint.checksums({name: w for name, w in of_base.items() if name in weights})
    ours = checkpoint.checksums(weights)
    # A folder for transformers has no pooler unless it has a classifier.
    shared = ("encoder.",) if base == BESIDE else ("encoder.", "pooler.")
    left_out = {
        name: total
        for name, total in theirs.items()
        if name.startswith(shared) and ours[name] == total
    }
    own = {name: weight for name, weight in weights.items() if name not in left_out}
    stored = {**manifest, "left_out": {"base": base, "checksums": left_out}}
    if base != BESIDE:  # Its base has that too.
        del stored["tokenizer"]
    with checkpoint.Writer(folder, keep=1) as writer:
        writer.save(0, stored, params=own)
    # This is passed on, and Orbax's marks name the folders of whoever wrote it.
    for mark in folder.rglob("commit_success.txt"):
        mark.write_text("Committed.\n")
    return sum(weight.size for weight in own.values())


def _base(run: Run) -> pretrained.Pretrained:
    name = run.manifest["left_out"]["base"]
    return pretrained.describe(str(files.absolute(run.step).parents[1]) if name == BESIDE else name)


def manifest_of(run: Run) -> Mapping[str, Any]:
    """Whole, for any run."""
    if "tokenizer" in run.manifest or "left_out" not in run.manifest:
        return run.manifest
    return {**run.manifest, "tokenizer": _base(run).tokenizer().to_files()}


def weights_of(run: Run, architecture: Buildable) -> Params:
    """Whole, for any run."""
    like = params.shapes(architecture)
    if "left_out" not in run.manifest:
        return run.params(like)
    sums, base = run.manifest["left_out"]["checksums"], _base(run)
    theirs = {name: w for name, w in pretrained.load(base).params.items() if name in sums}
    # A commit's weights never change, and summing them would read every page of the word table.
    is_same = theirs.keys() == sums.keys() and (
        base.source.repository or checkpoint.checksums(theirs) == sums
    )
    if not is_same:
        raise StanceError(
            f"{run.name} was made for other weights than those now in {base.source.pinned}. Put "
            "those back, or export the run again."
        )
    return theirs | run.params({name: shape for name, shape in like.items() if name not in sums})
