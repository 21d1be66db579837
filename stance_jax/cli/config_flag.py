"""`--config=NAME|FILE` and its `--config.KEY=VALUE` overrides."""

from collections.abc import Sequence
from typing import Any

from absl import flags

from stance_jax import config
from stance_jax.domain.records import split_names
from stance_jax.runtime.errors import StanceError, unknown
from stance_jax.runtime.keys import flatten


def _joined(arguments: Sequence[str]) -> list[str]:
    """`--config NAME` as `--config=NAME`, and likewise for overrides."""
    joined: list[str] = []
    for argument in arguments:
        awaits_value = joined and joined[-1].startswith("--config") and "=" not in joined[-1]
        if awaits_value and not argument.startswith("--"):
            joined[-1] += f"={argument}"
        else:
            joined.append(argument)
    return joined


def _overrides(arguments: Sequence[str]) -> dict[str, str]:
    parts = (
        a.removeprefix("--config.").partition("=") for a in arguments if a.startswith("--config.")
    )
    return {key: value for key, _, value in parts}


def _task(recipe: Any) -> str:
    return dict(flatten(recipe)).get("task.name", "stance")


def define(
    values: flags.FlagValues, arguments: Sequence[str], for_study: bool, is_required: bool
) -> list[str]:
    """Returns the arguments with the config's name replaced by its path."""
    from ml_collections import config_flags

    names = config.names(for_study)
    purpose = f"One of {', '.join(names)}, or a Python file. Set keys with --config.KEY=VALUE."
    arguments = _joined(arguments)
    given = [a.partition("=")[2] for a in arguments if a.startswith("--config=")]
    has_overrides = any(argument.startswith("--config.") for argument in arguments)
    if not given and (has_overrides or (arguments and is_required)):
        raise StanceError(f"--config is required. {purpose}")
    if given:
        recipe = config.get_config(given[-1])
        in_file, overrides = dict(flatten(recipe)), _overrides(arguments)
        known = dict(flatten(config.with_task(recipe, overrides.get("task.name") or _task(recipe))))
        for key in overrides.keys() - known.keys():
            raise unknown("config key", key, known)
        # The library refuses a key that the file lacks, such as one of a user's task.
        for key in overrides.keys() - in_file.keys():
            flags.DEFINE_string(f"config.{key}", None, "Of the task.", flag_values=values)
        others = [a for a in arguments if not a.startswith("--config=")]
        arguments = [f"--config={config.find(given[-1])}", *others]
    its_own = [a for a in arguments if a[2:].partition("=")[0] not in values]
    config_flags.DEFINE_config_file(
        "config", None, purpose, flag_values=values, sys_argv=["", *its_own]
    )
    return arguments


def value(values: flags.FlagValues) -> Any:
    """The config with its overrides, or None where none was named."""
    if values.config is None:
        return None
    in_file = dict(flatten(values.config))
    recipe = config.with_task(values.config, _task(values.config))
    typed = [
        n.removeprefix("config.") for n in values if n.startswith("config.") and values[n].present
    ]
    recipe = config.changed(
        recipe, {k: values[f"config.{k}"].value for k in typed if k not in in_file}
    )
    if "study" in recipe:
        recipe.study.fixed = ",".join([*split_names(recipe.study.get("fixed", "")), *typed])
    return recipe
