"""Runs a paper's whole experiment, and writes report.md, results.json and figures. It resumes."""

from absl import flags

from stance_jax.cli import config_flag, shared_flags


def define_flags(values: flags.FlagValues, arguments: list[str]) -> list[str]:
    shared_flags.required(values, "workdir", "The study's folder.")
    shared_flags.define_share(values)
    return config_flag.define(values, arguments, for_study=True)


def run(values: flags.FlagValues) -> None:
    from stance_jax.studies import runner

    if share := shared_flags.share(values):
        runner.run_share(values.config, values.workdir, *share)
    else:
        print(runner.run_study(values.config, values.workdir), end="")
