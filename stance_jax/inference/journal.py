"""The finished rows of a prediction job, on disk.

They are kept by content, which gives both resuming and computing a repeated row once, in memory
that does not grow with the table.
"""

import contextlib
import hashlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from stance_jax import cache
from stance_jax.errors import StanceError
from stance_jax.log import log


def key(text: str, *others: str) -> bytes:
    whole = "".join(f"{len(other)} {other}" for other in others) + text
    return hashlib.blake2b(whole.encode(errors="surrogatepass"), digest_size=16).digest()


def _start(database: sqlite3.Connection, model: str, table: str) -> None:
    # Without fsync a kill still loses nothing; only a power cut can, and that is then reported.
    database.executescript(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = OFF; BEGIN EXCLUSIVE;"
        "CREATE TABLE IF NOT EXISTS job (model TEXT, input TEXT);"
        f"{cache.SCHEMA} WITHOUT ROWID;"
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
def opened(output: Path, model: str, table: str) -> Iterator[cache.Rows]:
    """The journal beside `output`, removed once the block has succeeded.

    `model` and `table` are fingerprints of all that decides the results, and of the input.
    """
    path = output.with_name(f"{output.name}.progress")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with contextlib.closing(sqlite3.connect(path, timeout=0)) as database:
            _start(database, model, table)
            yield cache.Rows(database)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise StanceError(f"Another process is writing {output}. Wait for it.") from None
        raise StanceError(
            f"The progress file {path} cannot be used ({error}). Check that its folder can be "
            "written and has space; if so, delete the file to start again."
        ) from None
    path.unlink()
