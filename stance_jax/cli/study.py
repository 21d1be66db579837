"""Runs a paper's whole experiment, and writes report.md, results.json and figures. It resumes."""

from absl import flags

from stance_jax.cli import config_flag, shared_flags
from stance_jax.errors import StanceError


def define_flags(values: flags.FlagValues, arguments: list[str]) -> list[str]:
    shared_flags.required(values, "workdir", "The study's folder.")
    shared_flags.string(
        values, "share", "", "I/N: do only share I of N, counted from 0. Run without it to gather."
    )
    return config_flag.define(values, arguments, for_study=True)


def run(values: flags.FlagValues) -> None:
    from stance_jax.studies import runner

    if not values.share:
        print(runner.run_study(values.config, values.workdir), end="")
        return
    index, _, count = values.share.partition("/")
    if not (index.isdecimal() and count.isdecimal() and int(index) < int(count)):
        raise StanceError(f"--share is {values.share!r}. Write it like 0/4, 1/4, 2/4 or 3/4.")
    runner.run_share(values.config, values.workdir, int(index), int(count))
