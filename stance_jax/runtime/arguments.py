"""What callers pass, in the forms that the code inside expects."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from stance_jax.domain.records import LabelRequest, Share, as_text, split_names
from stance_jax.runtime import files
from stance_jax.runtime.errors import StanceError, unknown

Names = str | Sequence[str]  # A list, or one string with commas between.
Pairs = Mapping[Any, str] | str | Sequence[str]  # A mapping, or items like "1=for".
_PLOT_FORMATS = (".png", ".svg", ".pdf")


def as_texts(values: Iterable[Any], what: str) -> list[str]:
    if isinstance(values, str):
        raise StanceError(f"Give the {what} as a list, not as one string.")
    if hasattr(values, "columns") or isinstance(values, Mapping) or getattr(values, "ndim", 1) > 1:
        raise StanceError(
            f'Give the {what} as one column, such as table["text"], and not as a whole table. '
            "stance_jax.predict takes a table."
        )
    items = list(values.to_pylist() if hasattr(values, "to_pylist") else values)
    if nested := [item for item in items if isinstance(item, dict | list | tuple | bytes)]:
        raise StanceError(f"Each of the {what} must be a string, not {type(nested[0]).__name__}.")
    return [as_text(item) for item in items]


def as_rows(texts: Iterable[str], **others: Iterable[Any] | str) -> list[Any]:
    """A tuple for each text, of it and its item in each of the other lists."""
    columns = [as_texts(texts, "texts")]
    count = len(columns[0])
    for what, given in others.items():
        what = what.replace("_", " ")
        columns.append(as_texts([given] * count if isinstance(given, str) else given, what))
        if len(columns[-1]) != count:
            raise StanceError(
                f"There are {count} texts and {len(columns[-1])} {what}s. Give one {what} a text, "
                "or a single string for all."
            )
    return list(zip(*columns, strict=True))


def pairs(flag: str, given: Pairs | None) -> dict[str, str]:
    """A mapping, or items like LABEL=VALUE. Labels are names, also where a caller gives numbers."""
    if isinstance(given, Mapping):
        return {as_text(label): value for label, value in given.items()}
    found: dict[str, str] = {}
    for item in split_names(given) if isinstance(given, str) else given or ():
        label, _, value = (part.strip() for part in item.partition("="))
        if not label or not value:
            raise StanceError(f"--{flag} takes LABEL=VALUE, not {item!r}.")
        if found.setdefault(label, value) != value:
            raise StanceError(f"--{flag} gives {label!r} twice. Keep one.")
    return found


def label_request(
    labels: Names | None,
    label_map: Pairs | None,
    descriptions: Pairs | None,
    hypothesis: str | None,
    compares_pairs: bool = False,
) -> LabelRequest:
    names = split_names(labels) if isinstance(labels, str) else labels
    return LabelRequest(
        [] if names is None else as_texts(names, "labels"),
        pairs("label_map", label_map),
        pairs("describe", [descriptions] if isinstance(descriptions, str) else descriptions),
        hypothesis or "",
        compares_pairs,
    )


def share(written: str | None) -> Share | None:
    if not written:
        return None
    number, _, of = str(written).partition("/")
    if not (number.isdecimal() and of.isdecimal() and int(number) < int(of)):
        raise StanceError(f"--share is {written!r}. Count from 0, like 0/4, 1/4, 2/4 and 3/4.")
    return Share(int(number), int(of))


def plot(name: str | Path) -> Path | None:
    path = files.on_disk(name)
    if name and path.suffix.lower() not in _PLOT_FORMATS:
        raise StanceError(f"--plot must end in one of {', '.join(_PLOT_FORMATS)}.")
    return path if name else None


def require_at_least(least: int, **given: float) -> None:
    for name, value in given.items():
        if not value >= least:
            raise StanceError(f"The {name} is {value}, but must be {least} or more.")


def require_one_of(choices: Sequence[str], **given: str) -> None:
    for name, value in given.items():
        if value not in choices:
            raise unknown(name, value, choices)


def require_precision(precision: str | None) -> None:
    if precision is not None:
        require_one_of(("auto", "float32", "bfloat16", "int8"), precision=precision)


def require_long(long: str | None) -> None:
    if long is not None:
        require_one_of(("cut", "windows"), long=long)
