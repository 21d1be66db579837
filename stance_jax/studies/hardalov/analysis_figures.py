"""Figures 1, 3, 4 and 5 of Hardalov et al."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.decomposition import PCA

from stance_jax.domain.records import GROUPS
from stance_jax.runtime.figures import axes_saved_to

_LABEL_BOX = {"boxstyle": "round,pad=0.2", "facecolor": "white", "alpha": 0.8}
_OFFSETS = sorted(
    ((x, y) for x in (5, -5) for y in range(-66, 67, 11)), key=lambda xy: (abs(xy[1]), -xy[0])
)


def _name_points(axes: Any, points: Mapping[str, np.ndarray], colours: Sequence[Any]) -> None:
    """Puts each name at the nearest place where it covers no other."""
    axes.figure.draw_without_rendering()
    taken: list[Any] = []
    for (name, point), colour in zip(points.items(), colours, strict=True):
        box = _LABEL_BOX | {"edgecolor": colour}
        note = axes.annotate(name, point, (0, 0), textcoords="offset points", fontsize=8, bbox=box)
        for x, y in _OFFSETS:
            note.set(position=(x, y), ha="left" if x > 0 else "right", va="center")
            extent = note.get_window_extent().padded(2)
            if not extent.count_overlaps(taken):
                break
        taken.append(extent)
        line = {"arrowstyle": "-", "color": colour, "shrinkA": 0, "shrinkB": 0}
        axes.annotate("", point, note.get_position(), textcoords="offset points", arrowprops=line)


def dataset_map(
    points: Mapping[str, Sequence[Sequence[float]]], sources: Mapping[str, str], path: Path
) -> None:
    """A colour and a mark for each source group, and a name at each dataset's centroid."""
    groups = sorted({*sources.values()})
    colours = [f"C{groups.index(sources[name]) % 10}" for name in points]
    with axes_saved_to(path, 9, 7) as axes:
        for i, group in enumerate(groups):
            cloud = np.concatenate([own for name, own in points.items() if sources[name] == group])
            style = {
                "color": f"C{i % 10}",
                "marker": "os^D"[i % 4],
                "label": group.replace("_", " "),
            }
            axes.scatter(*cloud.T, s=8, alpha=0.5, lw=0, **style)
        centroids = {name: np.mean(cloud, axis=0) for name, cloud in points.items()}
        axes.scatter(*np.transpose([*centroids.values()]), s=70, color=colours, edgecolors="black")
        axes.figure.legend(
            loc="outside right center", frameon=False, markerscale=3, title="source group"
        )
        axes.set(xticks=[], yticks=[], title="t-SNE of first-token vectors, with centroids")
        _name_points(axes, centroids, colours)


def label_map(vectors: Mapping[str, np.ndarray], groups: Mapping[str, str], path: Path) -> None:
    points = PCA(2, svd_solver="full").fit_transform(np.array([*vectors.values()]))
    palette = dict(zip(GROUPS, ["tab:green", "tab:red", "tab:blue", "grey", "orange"], strict=True))
    colours = [palette.get(groups[name], "black") for name in vectors]
    with axes_saved_to(path, 9, 7) as axes:
        axes.scatter(*points.T, color=colours)
        for group, colour in palette.items():
            axes.scatter([], [], color=colour, label=group)
        axes.figure.legend(loc="outside right center", frameon=False)
        axes.margins(0.15)
        axes.set(title="Label names", xlabel="first component", ylabel="second component")
        _name_points(axes, dict(zip(vectors, points, strict=True)), colours)


def vocabulary_overlap(shares: Sequence[Sequence[float]], names: Sequence[str], path: Path) -> None:
    side = 3 + 0.42 * len(names)
    with axes_saved_to(path, side, side) as axes:
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for (i, j), share in np.ndenumerate(np.array(shares)):
            colour = "white" if share > 0.6 else "black"
            axes.text(j, i, f"{100 * share:.0f}", ha="center", va="center", color=colour, size=9)
        axes.set_xticks(range(len(names)), names, rotation=45, ha="right")
        axes.set_yticks(range(len(names)), names)
        axes.set_title("% of the row's word types\nthat the column has too")


def trait_correlations(correlations: Mapping[str, float], path: Path) -> None:
    with axes_saved_to(path, 7, 1.2 + 0.25 * len(correlations)) as axes:
        colours = ["tab:blue" if r > 0 else "tab:red" for r in correlations.values()]
        bars = axes.barh(list(correlations), list(correlations.values()), color=colours)
        axes.bar_label(bars, fmt="%.2f", padding=3, size=8)
        axes.axvline(0, color="black", lw=0.8)
        axes.margins(y=0.01)
        axes.set(xlim=(-1.15, 1.15), xlabel="Pearson's r with held-out macro-F1")
