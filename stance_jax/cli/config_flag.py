"""`--config=NAME|FILE` and its `--config.KEY=VALUE` overrides."""

from collections.abc import Sequence

from absl import flags

from stance_jax import config
from stance_jax.errors import StanceError, unknown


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


def define(
    values: flags.FlagValues, arguments: Sequence[str], for_study: bool, is_required: bool = True
) -> list[str]:
    """Returns the arguments with the config's name replaced by its path."""
    from ml_collections import config_flags

    names = [name for name in config.names() if ("study" in config.get_config(name)) == for_study]
    purpose = f"One of {', '.join(names)}, or a Python file. Set keys with --config.KEY=VALUE."
    arguments = _joined(arguments)
    given = [a.partition("=")[2] for a in arguments if a.startswith("--config=")]
    has_overrides = any(argument.startswith("--config.") for argument in arguments)
    if not given and (has_overrides or (arguments and is_required)):
        raise StanceError(f"--config is required. {purpose}")
    if given:
        keys = [key for key, _ in config.flatten(config.get_config(given[-1]).to_dict())]
        for argument in arguments:
            key = argument.partition("=")[0].removeprefix("--config.")
            if argument.startswith("--config.") and key not in keys:
                raise unknown("config key", key, keys)
        others = [a for a in arguments if not a.startswith("--config=")]
        arguments = [f"--config={config.find(given[-1])}", *others]
    config_flags.DEFINE_config_file(
        "config", None, purpose, flag_values=values, sys_argv=["", *arguments]
    )
    return arguments
