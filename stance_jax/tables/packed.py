"""A file's bytes, whether or not it is compressed."""

import contextlib
import functools
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath
from typing import IO

from xopen import xopen

from stance_jax.runtime.errors import StanceError
from stance_jax.tables import base, limits

STREAMS = (".gz", ".bz2", ".xz", ".zst")
SUFFIXES = (*STREAMS, ".zip")
_CHUNK = 2**20


def is_packed(path: PurePath) -> bool:
    return path.suffix.lower() in SUFFIXES


def _member(archive: zipfile.ZipFile, path: Path) -> str:
    names = [
        name
        for name in archive.namelist()
        if not (name.endswith("/") or PurePath(name).name.startswith("."))  # macOS adds such.
    ]
    if len(names) != 1:
        raise StanceError(f"{path} holds {len(names)} files. Unpack it, and name the table.")
    return names[0]


def inner_suffix(path: Path) -> str:
    """The extension that sets the format."""
    if path.suffix.lower() == ".zip" and path.is_file():
        with base.reading(path, "archive"), zipfile.ZipFile(path) as archive:
            return PurePath(_member(archive, path)).suffix.lower()
    return (path.with_suffix("") if is_packed(path) else path).suffix.lower()


def chunks_of(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(functools.partial(stream.read, _CHUNK), b"")


def chunks(path: Path) -> Iterator[bytes]:
    with contextlib.ExitStack() as stack:
        if is_packed(path):
            stack.enter_context(base.reading(path, "archive"))
        if path.suffix.lower() == ".zip":
            archive = stack.enter_context(zipfile.ZipFile(path))
            stream = archive.open(_member(archive, path))
        else:
            stream = xopen(path, "rb", threads=0) if is_packed(path) else path.open("rb")
        yield from chunks_of(stack.enter_context(stream))


def members_chunks(path: Path) -> Iterator[bytes]:
    """Of a workbook. They are unpacked, since the sizes that it states may be false."""
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            with archive.open(member) as stream:
                yield from chunks_of(stream)


def require_sound_size(unpacked: Iterable[bytes], path: Path) -> None:
    """Before any parsing, which is far slower than unpacking."""
    size, packed = 0, path.stat().st_size
    for chunk in unpacked:
        size += len(chunk)
        limits.require_unpacked(size, packed, path)


def text_writer(path: Path, draft: Path, errors: str = "strict") -> IO[str]:
    packing = path.suffix.lower()[1:] if is_packed(path) else None
    return xopen(draft, "wt", threads=0, errors=errors, newline="", format=packing)
