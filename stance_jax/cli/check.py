"""Tests this host in about a minute: versions, devices, the fast path and a checkpoint.

With --config, and --tpu or --simulate, it compiles that recipe's training step for devices that
are not here, and prints the memory, arithmetic and communication of each. Both print JSON.
"""

from absl import flags

import stance_jax
from stance_jax.cli import config_flag, shared_flags
from stance_jax.runtime.errors import StanceError


def define_flags(values: flags.FlagValues, arguments: list[str]) -> list[str]:
    shared_flags.string(values, "tpu", "", "With --config: a TPU topology, such as v5e:2x4.")
    shared_flags.count(values, "simulate", 0, "With --config: so many simulated CPU devices.")
    return config_flag.define(values, arguments, for_study=False, is_required=False)


def run(values: flags.FlagValues) -> None:
    report = stance_jax.check(config_flag.value(values), tpu=values.tpu, simulate=values.simulate)
    shared_flags.print_json(report)
    if report.get("faults"):
        raise StanceError(
            f"{' '.join(report['faults'])} Do not train here. Install the versions of "
            "constraints.txt, check the driver, and try again."
        )
