"""Figures that need no screen."""

import contextlib
import contextvars
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from stance_jax.runtime import files

_STYLE: Any = {
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,
}
_MORE_SUFFIXES: contextvars.ContextVar[tuple[str, ...]] = contextvars.ContextVar(
    "suffixes", default=()
)


@contextlib.contextmanager
def also_as_vectors() -> Iterator[None]:
    """Each figure of the block gets a PDF beside it, for a paper."""
    token = _MORE_SUFFIXES.set((".pdf",))
    try:
        yield
    finally:
        _MORE_SUFFIXES.reset(token)


@contextlib.contextmanager
def axes_saved_to(path: Path, width: float, height: float, panels: int = 1) -> Iterator[Any]:
    with matplotlib.rc_context(_STYLE):  # A user's "$5 or $10" is text, not a formula.
        figure = Figure(figsize=(width, height), layout="constrained")
        yield figure.subplots(1, panels, sharey=True)
        for suffix in (path.suffix, *_MORE_SUFFIXES.get()):
            with files.whole(path.with_suffix(suffix)) as draft:
                figure.savefig(draft, format=suffix[1:].lower(), dpi=130)
