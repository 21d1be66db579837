"""Runs a paper's whole experiment, and writes report.md, results.json and figures. It resumes."""

from absl import flags

import stance_jax
from stance_jax.cli import config_flag, shared_flags


def define_flags(values: flags.FlagValues, arguments: list[str]) -> list[str]:
    shared_flags.required(values, "workdir", "The study's folder.")
    shared_flags.define_share(values)
    return config_flag.define(values, arguments, for_study=True)


def run(values: flags.FlagValues) -> None:
    results = stance_jax.study(config_flag.value(values), values.workdir, share=values.share)
    print(results.get("report", ""), end="")
