"""The finished rows of a labelling job, on disk.

They are kept by content, which gives both resuming and computing a repeated row once, in memory
that does not grow with the table. A share of a job is such a file too.
"""

import contextlib
import glob
import re
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from stance_jax.domain.records import Share
from stance_jax.runtime import cache
from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.log import log

_TABLES = f"CREATE TABLE IF NOT EXISTS job (model TEXT, input TEXT); {cache.SCHEMA} WITHOUT ROWID;"


class Job(NamedTuple):
    model: str  # A digest of all that decides the results.
    table: str  # One of the input.
    resumes: bool  # Whether the rows of an earlier attempt are reused.


def is_in(share: Share, row_key: bytes) -> bool:
    """By content, so that copies of a row fall to one share."""
    return int.from_bytes(row_key[-8:]) % share.of == share.number


def _start(database: sqlite3.Connection, job: Job) -> None:
    model, table, resumes = job
    # Without fsync a kill still loses nothing; only a power cut can, and that is then reported.
    database.executescript(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = OFF; BEGIN EXCLUSIVE;" + _TABLES
    )
    with database:
        before = database.execute("SELECT model, input FROM job").fetchone()
        if not resumes:
            database.execute("DELETE FROM rows")
        elif before and before[0] != model:
            # Where a table's rows vote on its targets, `model` changes with the table.
            cause = "The model or labels have" if before[1] == table else "The input has"
            log.warning(f"{cause} changed since the last attempt: starting again.")
            database.execute("DELETE FROM rows")
        elif before:
            if before[1] != table:
                log.warning("The input has changed: only rows that are still the same are reused.")
            (finished,) = database.execute("SELECT count(*) FROM rows").fetchone()
            log.info(f"Resuming with {finished} finished rows.")
        database.execute("DELETE FROM job")
        database.execute("INSERT INTO job VALUES (?, ?)", (model, table))


def _share_files(output: Path) -> list[Path]:
    found = output.parent.glob(f"{glob.escape(output.name)}.share-*-of-*")
    return sorted(path for path in found if re.search(r"share-\d+-of-\d{1,6}$", path.name))


@contextlib.contextmanager
def _connected(path: Path, output: Path) -> Iterator[sqlite3.Connection]:
    try:
        with contextlib.closing(sqlite3.connect(path, timeout=0)) as database:
            yield database
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise StanceError(
                f"Another process is writing {path.name}, for {output}. Wait for it."
            ) from None
        raise StanceError(
            f"The progress file {path} cannot be used ({error}). Check that its folder can be "
            "written and has space; if so, delete the file to start again."
        ) from None


def _require_same_job(share: Path, output: Path, model: str, table: str | None) -> None:
    with _connected(share, output) as database:
        database.executescript(_TABLES)  # It may have been killed before it had any.
        before = database.execute("SELECT model, input FROM job").fetchone()
    if before and before[0] != model:
        raise StanceError(
            f"{share} was labelled with another model, other labels or another --max_length. Use "
            "the flags that made it, or delete it."
        )
    if before and table not in (None, before[1]):
        raise StanceError(
            f"{share} was made from another input, target or column. Use the flags that made it. "
            "If the change is meant, run that share again: it reuses the rows that are the same."
        )


def _report_missing(shares: list[Path]) -> None:
    found = {(int(p.name.split("-")[-3]), int(p.name.split("-")[-1])) for p in shares}
    lacking = sorted({(number, of) for _, of in found for number in range(of)} - found)
    log.info(f"Gathering the shares {', '.join(f'{n}/{of}' for n, of in sorted(found))}.")
    if lacking:
        named = ", ".join(f"{number}/{of}" for number, of in lacking[:20])
        log.warning(f"Shares that are missing, whose rows are labelled now: {named}.")


@contextlib.contextmanager
def opened(output: Path | None, job: Job) -> Iterator[cache.Store]:
    """The journal beside `output`, with the rows of any shares. Success removes them all."""
    if output is None:  # Nothing could resume a data frame's job.
        with contextlib.closing(sqlite3.connect(":memory:")) as database:
            _start(database, job)
            yield cache.Store(database)
        return
    path, shares = output.with_name(f"{output.name}.progress"), _share_files(output)
    path.parent.mkdir(parents=True, exist_ok=True)
    for share in shares:
        _require_same_job(share, output, job.model, job.table)
    with _connected(path, output) as database:
        _start(database, job)
        for share in shares:
            database.execute("ATTACH ? AS share", (str(share),))
            with database:
                database.execute("INSERT OR IGNORE INTO rows SELECT * FROM share.rows")
            database.execute("DETACH share")
        if shares:
            _report_missing(shares)
        yield cache.Store(database)
    for finished in (path, *shares):
        finished.unlink()


@contextlib.contextmanager
def of_share(output: Path, job: Job, share: Share) -> Iterator[cache.Store]:
    """A journal that stays, for `opened` to gather."""
    path = output.with_name(f"{output.name}.share-{share.number}-of-{share.of}")
    path.parent.mkdir(parents=True, exist_ok=True)
    _require_same_job(path, output, job.model, None)
    with _connected(path, output) as database:
        _start(database, job)
        yield cache.Store(database)
        (count,) = database.execute("SELECT count(*) FROM rows").fetchone()
    log.info(f"Rows in {path}: {count}. Once all shares have ended, run this without --share.")
