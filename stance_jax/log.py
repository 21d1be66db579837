"""Notes and progress bars, both on standard error."""

import logging
import sys

from tqdm import tqdm

_BAR = "{l_bar}{bar}| {n:.0f}/{total} [{elapsed}, {remaining} left, {rate_fmt}{postfix}]"


class _AboveProgressBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + record.getMessage(), file=sys.stderr)


log = logging.getLogger("stance_jax")
log.addHandler(_AboveProgressBars())
log.setLevel(logging.INFO)
log.propagate = False


def progress(description: str, total: int, unit: str, done: int = 0, lasting: bool = False) -> tqdm:
    """A bar with the time left. Unless `lasting`, it shows only while a slow job runs."""
    return tqdm(
        desc=description,
        total=total,
        initial=done,
        unit=unit,
        bar_format=_BAR,
        leave=lasting,
        delay=0 if lasting else 1,
        mininterval=0.2 if sys.stderr.isatty() else 10,
        smoothing=0.1,
        disable=not log.isEnabledFor(logging.INFO),
    )
