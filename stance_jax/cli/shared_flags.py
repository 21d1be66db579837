"""Flags that several commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from absl import flags

from stance_jax import files
from stance_jax.errors import StanceError
from stance_jax.records import Share

_PLOT_FORMATS = (".png", ".svg", ".pdf")


def string(values: flags.FlagValues, name: str, default: str | None, purpose: str) -> None:
    flags.DEFINE_string(name, default, purpose, flag_values=values)


def required(values: flags.FlagValues, name: str, purpose: str) -> None:
    string(values, name, None, f"{purpose} Required.")
    flags.register_validator(name, bool, f"--{name} is required", flag_values=values)


def count(values: flags.FlagValues, name: str, default: int, purpose: str, least: int = 0) -> None:
    flags.DEFINE_integer(name, default, purpose, lower_bound=least, flag_values=values)


def data_folders(values: flags.FlagValues) -> None:
    string(values, "data_dir", "", "The prepared datasets. By default ~/.cache/stance_jax/data.")
    string(values, "manual_dir", "", "Raw files, in a folder a dataset. They win over downloads.")


def define_share(values: flags.FlagValues) -> None:
    purpose = "I/N: do only share I of N, counted from 0. Run without it to gather."
    string(values, "share", None, purpose)


def share(values: flags.FlagValues) -> Share | None:
    if not values.share:
        return None
    number, _, of = values.share.partition("/")
    if not (number.isdecimal() and of.isdecimal() and int(number) < int(of)):
        raise StanceError(f"--share is {values.share!r}. Write it like 0/4, 1/4, 2/4 or 3/4.")
    return Share(int(number), int(of))


def define_plot(values: flags.FlagValues, subject: str) -> None:
    string(values, "plot", "", f"A .png, .svg or .pdf file to draw {subject} in.")


def plot(values: flags.FlagValues) -> Path | None:
    path = files.on_disk(values.plot)
    if values.plot and path.suffix.lower() not in _PLOT_FORMATS:
        raise StanceError(f"--plot must end in one of {', '.join(_PLOT_FORMATS)}.")
    return path if values.plot else None


def pairs(flag: str, items: Sequence[str]) -> dict[str, str]:
    """Reads LABEL=VALUE items."""
    found: dict[str, str] = {}
    for item in items:
        label, _, value = (part.strip() for part in item.partition("="))
        if not label or not value:
            raise StanceError(f"--{flag} takes LABEL=VALUE, not {item!r}.")
        if found.setdefault(label, value) != value:
            raise StanceError(f"--{flag} gives {label!r} twice. Keep one.")
    return found


def print_json(value: Any) -> None:
    print(files.to_json(value))
