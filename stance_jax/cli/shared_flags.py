"""Flags that several commands share."""

from typing import Any

from absl import flags

from stance_jax.runtime import files


def string(values: flags.FlagValues, name: str, default: str | None, purpose: str) -> None:
    flags.DEFINE_string(name, default, purpose, flag_values=values)


def required(values: flags.FlagValues, name: str, purpose: str, several: bool = False) -> None:
    define = flags.DEFINE_multi_string if several else flags.DEFINE_string
    define(name, None, f"{purpose} Required.", flag_values=values)
    flags.register_validator(name, bool, f"--{name} is required", flag_values=values)


def count(values: flags.FlagValues, name: str, default: int, purpose: str, least: int = 0) -> None:
    flags.DEFINE_integer(name, default, purpose, lower_bound=least, flag_values=values)


def data_folders(values: flags.FlagValues) -> None:
    string(values, "data_dir", "", "Prepared data; by default a run's or ~/.cache/stance_jax/data.")
    string(values, "manual_dir", "", "Raw files, in a folder a dataset. They win over downloads.")


def define_share(values: flags.FlagValues) -> None:
    purpose = "I/N: do only share I of N, counted from 0. Run without it to gather."
    string(values, "share", None, purpose)


def define_plot(values: flags.FlagValues, subject: str) -> None:
    string(values, "plot", "", f"A .png, .svg or .pdf file to draw {subject} in.")


def define_task(values: flags.FlagValues) -> None:
    string(
        values, "task", None, "MODULE:CLASS, for a run that was trained with a task of your own."
    )


def given(values: flags.FlagValues) -> dict[str, Any]:
    """The flags that were typed, as the keywords of the command's Python call."""
    return {name: values[name].value for name in values if values[name].present}


def print_json(value: Any) -> None:
    print(files.to_json(value))
