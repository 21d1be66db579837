"""Which module reads or writes a file, by its name."""

import importlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import ModuleType

from stance_jax.runtime.errors import StanceError
from stance_jax.tables import packed

_TEXT_FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".tab"), "delimited"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "json_records"),
}
WRITTEN_FORMATS = _TEXT_FORMATS | {".parquet": "parquet", ".xlsx": "excel"}
_FORMATS = WRITTEN_FORMATS | {
    ".xlsm": "excel",
    **dict.fromkeys((".xls", ".ods"), "other_sheets"),
    **dict.fromkeys((".dta", ".sav"), "statistical"),
}
_COMMONEST_SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".parquet", ".xlsx")


def _plain(path: Path) -> Path:
    return path.with_suffix("") if packed.is_packed(path) else path


def is_table(path: Path) -> bool:
    return _plain(path).suffix.lower() in _FORMATS


def stem(path: Path) -> str:
    return _plain(path).stem


def among(paths: Iterable[Path]) -> list[Path]:
    """The tables. The commonest formats win, so that a stray .json beside them is not one."""
    found = sorted(filter(is_table, paths))
    return [path for path in found if path.suffix.lower() in _COMMONEST_SUFFIXES] or found


def format_of(path: Path, formats: Mapping[str, str] = _FORMATS) -> ModuleType:
    """Imported on demand: a CSV file should not wait for Arrow."""
    suffix = ".parquet" if path.is_dir() else packed.inner_suffix(path)
    if suffix not in (_TEXT_FORMATS if packed.is_packed(path) else formats):
        raise StanceError(
            f"{path} must end in one of {', '.join(formats)}. Save it as one. A text format may "
            "also be compressed, as in posts.csv.gz."
        )
    return importlib.import_module(f"{__package__}.{formats[suffix]}")
