"""A paired test of two models' predictions on the same rows: --other's macro-F1 less --input's.

For several seeds, repeat both flags in the same order of seeds.
"""

from absl import flags

import stance_jax
from stance_jax.cli import shared_flags, table_flags


def define_flags(values: flags.FlagValues, arguments: list[str]) -> list[str]:
    table_flags.define_comparison(values, several=True)
    purpose = "The same rows, in order, with another model's labels."
    shared_flags.required(values, "other", purpose, several=True)
    shared_flags.string(
        values, "by", "", "A column, such as dataset: test the mean over its groups."
    )
    return arguments


def run(values: flags.FlagValues) -> None:
    shared_flags.print_json(stance_jax.compare(**shared_flags.given(values)))
