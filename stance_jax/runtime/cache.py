"""Results by the digest of what decides them, in an SQLite file that processes may share."""

import contextlib
import hashlib
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from stance_jax.runtime.errors import StanceError

_KEYS_PER_QUERY = 500
SCHEMA = "CREATE TABLE IF NOT EXISTS rows (key BLOB PRIMARY KEY, result BLOB)"


def key(text: str, *others: str) -> bytes:
    whole = "".join(f"{len(other)} {other}" for other in others) + text
    return hashlib.blake2b(whole.encode(errors="surrogatepass"), digest_size=16).digest()


class Store:
    def __init__(self, database: sqlite3.Connection):
        self._database = database

    def find(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}
        with self._turn():
            for start in range(0, len(keys), _KEYS_PER_QUERY):
                some = keys[start : start + _KEYS_PER_QUERY]
                query = f"SELECT key, result FROM rows WHERE key IN ({','.join('?' * len(some))})"
                found.update(self._database.execute(query, some))
        return found

    def add(self, results: Iterable[tuple[bytes, bytes]]) -> None:
        with self._turn(), self._database:
            self._database.executemany("INSERT OR IGNORE INTO rows VALUES (?, ?)", sorted(results))

    def _turn(self) -> contextlib.AbstractContextManager:
        return contextlib.nullcontext()


class Cache(Store):
    """Safe to use from several threads."""

    def __init__(self, path: Path):
        self._path, self._lock = path, threading.Lock()
        path.parent.mkdir(parents=True, exist_ok=True)
        with self._turn():
            super().__init__(sqlite3.connect(path, timeout=60, check_same_thread=False))
            # Without fsync a kill still loses nothing; only a power cut can.
            self._database.executescript(f"PRAGMA synchronous = OFF; {SCHEMA}")

    def close(self) -> None:
        with self._turn():
            self._database.close()

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.DatabaseError as error:
            raise StanceError(
                f"The cache {self._path} cannot be used ({error}). Check that its folder can be "
                "written and has space; if so, delete the file."
            ) from None
