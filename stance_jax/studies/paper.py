"""The published figures of Hardalov et al. (2021), from their Tables 2, 5, 6, 8 and 9."""

import csv
import functools
from pathlib import Path


@functools.cache
def _figures() -> dict[str, dict[str, float]]:
    with (Path(__file__).parent / "hardalov_2021.csv").open(encoding="utf-8") as stream:
        return {
            row.pop("figure"): {dataset: float(value) for dataset, value in row.items() if value}
            for row in csv.DictReader(stream)
        }


def published(figure: str) -> dict[str, float]:
    """A system's macro-F1, or a statistic, by dataset. Empty where the paper has none."""
    return _figures().get(figure, {})
