"""How large a table may be. Each limit is far above real use, and docs/tables.md states it."""

from pathlib import Path
from typing import Any

from stance_jax.runtime.errors import StanceError

CELL_CHARACTERS = 2**24
LINE_CHARACTERS = 2**25
COLUMNS = 16_384
NESTING = 100
CELLS_IN_MEMORY = 20_000_000  # Of a sheet that its library cannot stream.
UNPACKED_BYTES, UNPACKED_TIMES = 2**28, 100  # Whichever allows more.


def require_columns(count: int, path: Path) -> None:
    if count > COLUMNS:
        raise StanceError(
            f"{path} has over {COLUMNS:,} columns, which is the limit. Keep those that you need."
        )


def require_unpacked(size: int, packed: int, path: Path) -> None:
    if size > max(UNPACKED_BYTES, UNPACKED_TIMES * packed):
        raise StanceError(
            f"{path} unpacks to over {UNPACKED_BYTES >> 20} MB and over {UNPACKED_TIMES} times its "
            "size, which is the limit. If it is sound, save it as a plain CSV file."
        )


def too_deep(place: str) -> StanceError:
    return StanceError(f"{place} is nested over {NESTING} levels deep, which is the limit.")


def require_shallow(value: Any, place: str) -> None:
    level = [value]
    for _ in range(NESTING):
        inner = (x for one in level for x in (one.values() if isinstance(one, dict) else one))
        if not (level := [x for x in inner if isinstance(x, dict | list)]):
            return
    raise too_deep(place)
