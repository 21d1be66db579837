"""The finished rows of a prediction job, on disk.

They are kept by content, which gives both resuming and computing a repeated row once, in memory
that does not grow with the table.
"""

import contextlib
import hashlib
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from stance_jax.errors import StanceError
from stance_jax.log import log

_KEYS_PER_QUERY = 500


def key(text: str, target: str) -> bytes:
    both = f"{len(target)} {target}{text}".encode(errors="surrogatepass")
    return hashlib.blake2b(both, digest_size=16).digest()


class Journal:
    def __init__(self, database: sqlite3.Connection):
        self._database = database

    def find(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}
        for start in range(0, len(keys), _KEYS_PER_QUERY):
            some = keys[start : start + _KEYS_PER_QUERY]
            query = f"SELECT key, result FROM rows WHERE key IN ({','.join('?' * len(some))})"
            found.update(self._database.execute(query, some))
        return found

    def add(self, results: Iterable[tuple[bytes, bytes]]) -> None:
        with self._database:
            self._database.executemany("INSERT INTO rows VALUES (?, ?)", sorted(results))


def _start(database: sqlite3.Connection, model: str, table: str) -> None:
    # Without fsync a kill still loses nothing; only a power cut can, and that is then reported.
    database.executescript(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = OFF; BEGIN EXCLUSIVE;"
        "CREATE TABLE IF NOT EXISTS job (model TEXT, input TEXT);"
        "CREATE TABLE IF NOT EXISTS rows (key BLOB PRIMARY KEY, result BLOB) WITHOUT ROWID;"
    )
    with database:
        before = database.execute("SELECT model, input FROM job").fetchone()
        if before and before[0] != model:
            log.warning("The model or labels have changed since the last attempt: starting again.")
            database.execute("DELETE FROM rows")
        elif before:
            if before[1] != table:
                log.warning("The input has changed: only rows that are still the same are reused.")
            (finished,) = database.execute("SELECT count(*) FROM rows").fetchone()
            log.info(f"Resuming with {finished} finished rows.")
        database.execute("DELETE FROM job")
        database.execute("INSERT INTO job VALUES (?, ?)", (model, table))


@contextlib.contextmanager
def opened(output: Path, model: str, table: str) -> Iterator[Journal]:
    """The journal beside `output`, removed once the block has succeeded.

    `model` and `table` are fingerprints of all that decides the results, and of the input.
    """
    path = output.with_name(f"{output.name}.progress")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with contextlib.closing(sqlite3.connect(path, timeout=0)) as database:
            _start(database, model, table)
            yield Journal(database)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise StanceError(f"Another process is writing {output}. Wait for it.") from None
        raise StanceError(
            f"The progress file {path} cannot be used ({error}). Check that its folder can be "
            "written and has space; if so, delete the file to start again."
        ) from None
    path.unlink()
