"""Runs a paper's whole experiment, and writes report.md, results.json and figures. It resumes."""

from absl import flags

from stance_jax.cli import config_flag, shared_flags


def define_flags(values: flags.FlagValues, arguments: list[str]) -> list[str]:
    shared_flags.required(values, "workdir", "The study's folder.")
    return config_flag.define(values, arguments, for_study=True)


def run(values: flags.FlagValues) -> None:
    from stance_jax.studies.runner import run_study

    print(run_study(values.config, values.workdir), end="")
