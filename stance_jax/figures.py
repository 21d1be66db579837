"""Figures that need no screen."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from stance_jax import files

_STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}


@contextlib.contextmanager
def axes_saved_to(path: Path, width: float, height: float, panels: int = 1) -> Iterator[Any]:
    with matplotlib.rc_context(_STYLE):  # A user's "$5 or $10" is text, not a formula.
        figure = Figure(figsize=(width, height), layout="constrained")
        yield figure.subplots(1, panels, sharey=True)
        with files.whole(path) as draft:
            figure.savefig(draft, format=path.suffix[1:].lower(), dpi=130)
