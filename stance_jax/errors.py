"""The one error that a user is meant to read."""

import difflib
from collections.abc import Iterable


class StanceError(Exception):
    """Bad input, settings or stored files. The message names the cause and the mend."""


class Terminated(SystemExit):
    """SIGTERM arrived, and the run was saved. Uncaught, it ends the process as SIGTERM would."""


def unknown(kind: str, given: str, known: Iterable[str]) -> StanceError:
    """The error for a name that is not among the known ones."""
    names = list(known)
    close = difflib.get_close_matches(given, names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return StanceError(f"Unknown {kind} {given!r}.{hint} Choose from: {', '.join(names)}.")


def first_line(error: BaseException) -> str:
    """A library's error, cut down to fit inside one of our messages."""
    lines = str(error).strip().splitlines()
    return lines[0][:200].rstrip(".") if lines else type(error).__name__
