"""The committed results files, as cells of a table."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from stance_jax.runtime import files
from stance_jax.studies import markdown

PAGE = Path(__file__).parents[2] / "docs" / "results.md"
# JAX calls every processor "cpu", so a results file cannot say which it was.
_PROCESSORS = {
    "AMD EPYC": (
        *("baselines", "combined", "combined_by_event", "few_shot", "grounding", "grounding_base"),
        *("kept_head", "kept_head_sound", "open_target", "open_target_live", "same_side"),
        *("cross", "cross_by_event", "fold_0", "grid", "mole", "open_target_judged", "universal"),
    ),
}


def results(study: str) -> dict[str, Any]:
    """A study's file, or the files of its parts from a folder of its name."""
    folder = PAGE.with_suffix("")
    paths = [*folder.glob(f"{study}.json"), *sorted(folder.glob(f"{study}/*.json"))]
    parts = [files.read_json(path) for path in paths]
    if len(parts) < 2:
        return parts[0] if parts else {"scores": []}
    setups = [part.get("setup", {"seconds": 0}) for part in parts]
    return {
        "scores": [row for part in parts for row in part["scores"]],
        "setup": setups[0] | {"seconds": sum(setup["seconds"] for setup in setups)},
    }


def ours(study: str, datasets: Collection[str] = (), **wanted: Any) -> str:
    return markdown.measured(results(study)["scores"], datasets, **wanted)


def devices(*studies: str) -> str:
    named = {study: processor for processor, ran in _PROCESSORS.items() for study in ran}
    found = (named.get(one) or results(one).get("setup", {}).get("devices") for one in studies)
    return "; ".join(dict.fromkeys(filter(None, found))) or "-"


def setup(*studies: str) -> str:
    lines = []
    for study in studies:
        if (found := results(study))["scores"]:
            seeds = sorted({score["seed"] for score in found["scores"] if "seed" in score})
            seconds = found["setup"]["seconds"]
            time = f"{seconds / 60:.0f} min" if seconds else "time not recorded"
            seeded = f"; seed {' and '.join(map(str, seeds))}" if seeds else ""
            lines.append(f"`{study}`: {devices(study)}; {time}{seeded}.")
    return "\n\n" + "\n".join(lines) if lines else ""
