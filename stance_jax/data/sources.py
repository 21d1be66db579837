"""Finds, downloads and checks the raw files of one dataset."""

import csv
import fnmatch
import functools
import hashlib
import io
import os
import shutil
import tarfile
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from stance_jax.runtime import files
from stance_jax.runtime.errors import StanceError, first_line
from stance_jax.runtime.log import log

_ARCHIVES = (".zip", ".tar", ".tar.bz2", ".tar.gz", ".tgz", ".tar.xz")
_HEAD_BYTES = 512


class MissingData(StanceError):
    """A file that is neither at hand nor to be downloaded."""


@dataclass(frozen=True)
class Download:
    url: str
    filename: str
    provides: tuple[str, ...] = ()  # An archive's members.


class Checksum(NamedTuple):
    sha256: str
    head: str  # Tells a cut-off copy of this file from another file of the same name.
    lines: int

    @classmethod
    def of(cls, content: bytes) -> "Checksum":
        head = hashlib.sha256(content[:_HEAD_BYTES]).hexdigest()[:16]
        return cls(hashlib.sha256(content).hexdigest(), head, len(content.splitlines()))


@functools.cache
def known_checksums() -> dict[str, Checksum]:
    """By "dataset/file", of the copies on which the readers were verified."""
    table = (Path(__file__).parent / "verified_files.tsv").read_text(encoding="utf-8")
    rows = (line.split("\t") for line in table.splitlines()[1:])
    return {name: Checksum(sha256, head, int(lines)) for name, sha256, head, lines in rows}


def _walk(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = sorted(f for f in folders if not f.startswith((".", "__MACOSX")))
        yield from (Path(parent, n) for n in folders + sorted(names) if not n.startswith("."))


def signature(folders: Sequence[Path]) -> str | None:
    """Changes whenever a file below one of the folders does. None if there is no file."""
    marks: dict[str, tuple[int, int]] = {}
    for folder in folders:
        root = folder if folder == folders[0] else folder.parent
        stats = {
            str(path.relative_to(root)): path.stat() for path in _walk(folder) if path.is_file()
        }
        marks |= {name: (stat.st_size, stat.st_mtime_ns) for name, stat in stats.items()}
    return files.json_digest(marks) if marks else None


class Sources:
    """Gives a reader its files by name, however deep an upstream layout keeps them.

    A loose file in the user's folder wins, then one inside an archive there, then a download.
    """

    def __init__(
        self,
        dataset: str,
        folders: Sequence[Path],
        scratch: Path,
        downloads: Sequence[Download],
        fetch: Callable[[str], Any],
        instructions: str,
    ):
        self._dataset = dataset
        self.scratch = scratch
        self.folder = folder = folders[0] if folders else None
        self._downloads = {name: d for d in downloads for name in d.provides or [d.filename]}
        self._fetch = fetch
        self._place = f"{folder}/" if folder else f"DIR/{dataset}/ and pass DIR as the manual_dir"
        self._instructions = instructions
        self._found: dict[str, list[Path]] = {}
        self._archives: list[Path] = []
        self.last_read = Path(dataset)
        for one in folders:
            self._index(one)

    def has(self, name: str) -> bool:
        while name not in self._found and self._archives:
            self._unpack(self._archives.pop())
        return name in self._found

    def matching(self, pattern: str) -> list[str]:
        """The names of the files at hand that fit a glob pattern."""
        self.has(pattern)  # Unpacks every archive.
        return sorted(fnmatch.filter(self._found, pattern))

    def path(self, name: str) -> Path:
        if not self.has(name) and name in self._downloads:
            self._download(self._downloads[name])
        if not self.has(name):
            raise MissingData(
                f"{self._dataset} needs {name}. {self._instructions} Put it in {self._place}."
            )
        nearest, *others = sorted(self._found[name], key=lambda path: len(path.parts))
        if others and len(others[0].parts) == len(nearest.parts):
            raise StanceError(f"Both {nearest} and {others[0]} could be meant. Remove one.")
        return nearest

    def text(self, file: str | Path, encoding: str = "utf-8-sig", errors: str = "strict") -> str:
        path = self.last_read = self.path(file) if isinstance(file, str) else file
        if not path.is_file():
            raise self.damaged(path, "is missing")
        content = path.read_bytes()
        if _is_web_page(content):
            raise self.damaged(path, "is a web page, not the data")
        if known := known_checksums().get(f"{self._dataset}/{path.name}"):
            found = Checksum.of(content)
            if found.head == known.head and found.lines < known.lines:
                raise self.damaged(path, f"is cut short at {found.lines} of {known.lines} lines")
            if found != known:
                log.warning(f"{path} differs from the copy that gives the published figures.")
        return content.decode(encoding, errors)

    def table(
        self, file: str | Path, columns: Sequence[str], encoding: str = "utf-8-sig", **dialect: Any
    ) -> list[dict[str, str]]:
        """The named columns of a CSV file with a header."""
        csv.field_size_limit(max(csv.field_size_limit(), 2**24))
        reader = csv.reader(io.StringIO(self.text(file, encoding), ""), strict=True, **dialect)
        header = next(reader, [])
        if absent := [column for column in columns if column not in header]:
            raise self.damaged(self.last_read, f"has no column {absent[0]!r} in its first line")
        positions = {column: header.index(column) for column in columns}
        rows = []
        for cells in filter(any, reader):
            if len(cells) != len(header):
                fault = f"has {len(cells)} cells on line {reader.line_num}, not {len(header)}"
                raise self.damaged(self.last_read, fault)
            rows.append({column: cells[i] for column, i in positions.items()})
        return rows

    def label(self, value: str, names: Mapping[str, str] | Sequence[str]) -> str:
        """Our name for a label of the file read last."""
        key = value.strip().lower()
        if key not in names:
            fault = f"has the label {value!r}, which is not one of {', '.join(names)}"
            raise self.damaged(self.last_read, fault)
        return names[key] if isinstance(names, Mapping) else key

    def damaged(self, path: Path, fault: str) -> StanceError:
        shown = path.name if path.is_relative_to(self.scratch) else path
        return StanceError(
            f"{shown} {fault}. Put a good copy in {self._place}. {self._instructions}"
        )

    def _index(self, folder: Path) -> None:
        earlier = set(self._found)
        for path in _walk(folder):
            if path.name.endswith(_ARCHIVES):
                self._archives.append(path)
            elif path.name not in earlier:
                self._found.setdefault(path.name, []).append(path)

    def _new_folder(self) -> Path:
        folder = self.scratch / str(len(list(self.scratch.glob("*"))))
        folder.mkdir(parents=True)
        return folder

    def _unpack(self, archive: Path) -> None:
        folder = self._new_folder()
        with archive.open("rb") as stream:
            if _is_web_page(stream.read(_HEAD_BYTES)):
                raise self.damaged(archive, "is a web page, not the archive")
        try:
            if archive.suffix == ".zip":
                shutil.unpack_archive(archive, folder)
            else:
                shutil.unpack_archive(archive, folder, filter="data")
        except (shutil.ReadError, zipfile.BadZipFile, tarfile.TarError, EOFError):
            raise self.damaged(archive, "is cut short or is no archive") from None
        self._index(folder)

    def _download(self, download: Download) -> None:
        by_hand = f"Try again, or get the file yourself and put it in {self._place}."
        log.info(f"Downloading {download.url}")
        try:
            content = Path(self._fetch(download.url)).read_bytes()
        except Exception as error:  # TFDS passes on the errors of several HTTP libraries.
            raise MissingData(
                f"{self._dataset} needs {download.filename}, and {download.url} did not provide "
                f"it ({first_line(error)}). {by_hand}"
            ) from error
        if _is_web_page(content):
            raise MissingData(
                f"{download.url} sent a web page in place of {download.filename}. {by_hand}"
            )
        known = known_checksums().get(f"{self._dataset}/{download.filename}")
        if known and known != Checksum.of(content):
            raise MissingData(
                f"{download.filename} from {download.url} has the wrong checksum: it was cut "
                f"short or has changed. {by_hand}"
            )
        folder = self._new_folder()
        (folder / download.filename).write_bytes(content)
        self._index(folder)


def _is_web_page(content: bytes) -> bool:
    return content[:_HEAD_BYTES].lstrip().lower().startswith((b"<!doctype html", b"<html"))
