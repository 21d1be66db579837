"""Trains a recipe, and prints its best step and dev score. Run again, it resumes."""

from absl import flags

import stance_jax
from stance_jax.cli import config_flag, shared_flags


def define_flags(values: flags.FlagValues, arguments: list[str]) -> list[str]:
    shared_flags.required(values, "workdir", "The run's folder.")
    return config_flag.define(values, arguments, for_study=False)


def run(values: flags.FlagValues) -> None:
    shared_flags.print_json(stance_jax.train(values.config, values.workdir))
