"""How each run of a study learnt: its dev score and its losses, by the examples seen."""

import json
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from stance_jax.runtime.figures import axes_saved_to
from stance_jax.studies import markdown
from stance_jax.training.run_folder import METRICS_FILE

_MEASURES = {"dev_macro_f1": "dev macro-F1", "adversary": "the adversary's loss"}


def of_run(folder: Path, batch_size: int) -> list[dict[str, float]]:
    """A point for each dev score, with the means of the losses logged since the last."""
    path = folder / METRICS_FILE
    points, since = [], []
    for line in path.read_text(encoding="utf-8").splitlines() if path.exists() else ():
        since.append(logged := json.loads(line))
        if "dev_macro_f1" in logged:
            terms = [name for name in ("loss", "adversary") if name in logged]
            points.append(
                {"examples": logged["step"] * batch_size, "dev_macro_f1": logged["dev_macro_f1"]}
                | {name: statistics.fmean(one[name] for one in since) for name in terms}
            )
            since = []
    return points


def table(points: Sequence[Mapping[str, Any]]) -> str:
    rows = [
        (f"{system}: {title}", {"system": system, "key": key})
        for key, title in _MEASURES.items()
        for system in markdown.distinct((point for point in points if key in point), "system")
    ]
    seen = sorted({point["examples"] for point in points})
    columns = [(f"{count:,}", {"examples": count, "absent": "-"}) for count in seen]
    return markdown.pivot(points, rows, columns, "examples seen")


def draw(points: Sequence[Mapping[str, Any]], path: Path) -> None:
    systems = markdown.distinct(points, "system")
    with axes_saved_to(path, 6, 3.5) as axes:
        for system, seed in dict.fromkeys((point["system"], point["seed"]) for point in points):
            own = [p for p in points if (p["system"], p["seed"]) == (system, seed)]
            axes.plot(
                *([point[key] for point in own] for key in ("examples", "dev_macro_f1")),
                marker="o",
                color=f"C{systems.index(system)}",
                label=system if seed == points[0]["seed"] else None,
            )
        axes.set(xlabel="examples seen", ylabel="mean dev macro-F1")
        axes.legend(frameon=False)
