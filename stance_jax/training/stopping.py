"""Turns SIGTERM and Ctrl-C into a request that the loop meets at the end of a step."""

import contextlib
import os
import signal
import threading
from typing import Any

from stance_jax.runtime import hosts
from stance_jax.runtime.errors import Terminated

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class StopRequest:
    """A second Ctrl-C does not wait for the save. SIGTERM often comes twice, so a second does."""

    def __init__(self) -> None:
        self._received = 0
        self._handlers: dict[signal.Signals, Any] = {}

    def __enter__(self) -> "StopRequest":
        if threading.current_thread() is threading.main_thread():  # No other may set handlers.
            self._handlers = {number: signal.signal(number, self._note) for number in _SIGNALS}
        return self

    def __exit__(self, *exception: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler or signal.SIG_DFL)

    def _note(self, number: int, frame: object) -> None:
        self._received = number
        with contextlib.suppress(OSError):  # A handler may not use a buffered stream.
            os.write(2, b"\nStopping once this step is done and saved.\n")
        if number == signal.SIGINT:
            signal.signal(signal.SIGINT, signal.default_int_handler)

    def agreed(self) -> BaseException | None:
        """What to raise once the run is saved, if any host has been asked to stop."""
        if not (number := hosts.largest(self._received)):
            return None
        return KeyboardInterrupt() if number == signal.SIGINT else Terminated(128 + number)
