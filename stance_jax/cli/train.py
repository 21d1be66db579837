"""Trains a recipe, and prints its best step and dev score. Run again, it resumes.

On SIGTERM or Ctrl-C it saves and exits.
"""

from absl import flags

import stance_jax
from stance_jax.cli import config_flag, shared_flags
from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.log import log


def define_flags(values: flags.FlagValues, arguments: list[str]) -> list[str]:
    shared_flags.required(values, "workdir", "The run's folder.")
    shared_flags.string(values, "coordinator", "", "For several hosts: process 0's HOST:PORT.")
    shared_flags.count(values, "process_count", 1, "With --coordinator: how many.", least=1)
    shared_flags.count(values, "process_index", 0, "With --coordinator: which this is, from 0.")
    shared_flags.string(
        values, "bind_address", "", "Where process 0 listens, if not there: HOST or HOST:PORT."
    )
    flags.DEFINE_bool(
        "detect_cluster",
        False,
        "Find the other hosts from Slurm or a TPU pod, in place of those four flags.",
        flag_values=values,
    )
    return config_flag.define(values, arguments, for_study=False)


def run(values: flags.FlagValues) -> None:
    from stance_jax.runtime import hosts

    is_named = any(
        (values.coordinator, values.process_count > 1, values.process_index, values.bind_address)
    )
    if is_named and values.detect_cluster:
        raise StanceError("Give either --detect_cluster or --coordinator, not both.")
    if values.detect_cluster:
        hosts.join_detected()
    elif is_named:
        hosts.join(
            values.coordinator, values.process_count, values.process_index, values.bind_address
        )
    if not hosts.is_first():
        log.setLevel("ERROR")
    summary = stance_jax.train(config_flag.value(values), values.workdir)
    if hosts.is_first():
        shared_flags.print_json(summary)
