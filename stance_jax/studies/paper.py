"""The papers' published figures, each paper's in a CSV file beside its studies."""

import csv
import functools
from pathlib import Path

# Of Hardalov et al.'s 16: we lack snopes and a part of rumor, and the published vast is faulty.
COMPARABLE = (
    *("arc", "iac1", "perspectrum", "poldeb", "scd", "emergent", "fnc1", "mtsd"),
    *("semeval2016t6", "semeval2019t7", "wtwt", "argmin", "ibmcs"),
)


@functools.cache
def _figures() -> dict[str, dict[str, float]]:
    figures = {}
    for path in Path(__file__).parent.glob("*/published.csv"):
        for row in csv.DictReader(path.read_text(encoding="utf-8").splitlines()):
            name = row.pop("figure")
            figures[name] = {dataset: float(value) for dataset, value in row.items() if value}
    return figures


def published(figure: str) -> dict[str, float]:
    """A system's macro-F1, or a statistic, by dataset. Empty where the paper has none."""
    return _figures().get(figure, {})


def starting_with(prefix: str) -> dict[str, dict[str, float]]:
    return {n.removeprefix(prefix): row for n, row in _figures().items() if n.startswith(prefix)}
