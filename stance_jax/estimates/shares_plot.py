"""Draws corrected shares with their intervals, and the raw shares beside them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from matplotlib.ticker import PercentFormatter

from stance_jax.runtime import figures

_MOST_INCHES = 60


def draw(shares: Mapping[str, Mapping[str, Mapping[str, Any]]], path: Path) -> None:
    labels = list(next(iter(shares.values())))
    height = min(1.5 + 0.22 * len(shares) * (len(labels) + 1), _MOST_INCHES)
    with figures.axes_saved_to(path, 8, height) as axes:
        for j, label in enumerate(labels):
            colour = f"C{j % 10}"
            for i, group in enumerate(shares.values()):
                entry, y = group[label], i + (j + 1) / (len(labels) + 1) - 0.5
                axes.plot(entry["raw"], y, "x", color=colour, alpha=0.6, clip_on=False)
                if entry["share"] is not None:
                    axes.plot([entry["low"], entry["high"]], [y, y], color=colour)
                    axes.plot(entry["share"], y, "o", color=colour, clip_on=False)
        handles = [axes.plot([], [], "s", color=f"C{j % 10}")[0] for j in range(len(labels))]
        handles += [axes.plot([], [], style, color="grey")[0] for style in ("o-", "x")]
        names = [*labels, "corrected, 95% interval", "raw predictions"]
        axes.figure.legend(handles, names, loc="outside upper center", ncols=5, frameon=False)
        ticks = [
            f"{name}\n{group[labels[0]]['gold_rows']} gold rows" for name, group in shares.items()
        ]
        axes.set_yticks(range(len(shares)), ticks)
        axes.set(xlim=(0, 1), ylim=(len(shares) - 0.5, -0.5), xlabel="share of rows")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.hlines([i + 0.5 for i in range(len(shares) - 1)], 0, 1, color="0.9")
