"""Notes and progress bars, both on standard error."""

import contextlib
import logging
import os
import sys
import tempfile
from collections.abc import Iterator

from tqdm import tqdm

_BAR = "{l_bar}{bar}| {n:.0f}/{total} [{elapsed}, {remaining} left, {rate_fmt}{postfix}]"


class _AboveProgressBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + record.getMessage(), file=sys.stderr)


log = logging.getLogger("stance_jax")
log.addHandler(_AboveProgressBars())
if log.level == logging.NOTSET:  # A user may have set it before this module was first needed.
    log.setLevel(logging.INFO)
log.propagate = False


@contextlib.contextmanager
def noting_warnings() -> Iterator[list[str]]:
    """Also those that a user has silenced."""
    noted: list[str] = []
    level = log.level

    def note(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.WARNING:
            noted.append(record.getMessage())
        return record.levelno >= level

    log.setLevel(min(level, logging.WARNING))
    log.addFilter(note)
    try:
        yield noted
    finally:
        log.removeFilter(note)
        log.setLevel(level)


Held = list[tuple[int, str]]  # Each message with its level.


class _Holder(logging.Filter):
    def __init__(self) -> None:
        self.held: Held = []

    def filter(self, record: logging.LogRecord) -> bool:
        self.held.append((record.levelno, record.getMessage()))
        return False


@contextlib.contextmanager
def holding() -> Iterator[Held]:
    """The block's messages are kept back, and it shows no progress."""
    log.filters.insert(0, holder := _Holder())  # First, so that no other filter notes them.
    try:
        yield holder.held
    finally:
        log.removeFilter(holder)


def say_once(held: Held, said: set[str]) -> None:
    for level, message in held:
        if message not in said:
            said.add(message)
            log.log(level, message)


def progress(description: str, total: int, unit: str, done: int = 0, lasting: bool = False) -> tqdm:
    """A bar with the time left. Unless `lasting`, it shows only while a slow job runs."""
    is_held = any(isinstance(one, _Holder) for one in log.filters)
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
        disable=is_held or not log.isEnabledFor(logging.INFO),
    )


@contextlib.contextmanager
def holding_native_output() -> Iterator[None]:
    """What C++ code writes to standard error in the block is logged for debugging only."""
    terminal = os.dup(2)
    with tempfile.TemporaryFile() as held:
        os.dup2(held.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(terminal, 2)
            os.close(terminal)
            held.seek(0)
            if lines := held.read().decode(errors="replace").strip():
                log.debug(lines)
