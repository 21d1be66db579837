"""Prints each label's share with a 95% interval, corrected for the classifier's errors, as JSON.

The rows with a gold label must be a random sample of the table, and their predictions must come
from a model that did not train on them. `fit` followed by `predict` sees to the second.
"""

from absl import flags

import stance_jax
from stance_jax.cli import shared_flags, table_flags


def define_flags(values: flags.FlagValues, arguments: list[str]) -> list[str]:
    table_flags.define_comparison(values)
    shared_flags.string(values, "by", "", "A column whose groups each get their own shares.")
    shared_flags.define_plot(values, "the shares")
    return arguments


def run(values: flags.FlagValues) -> None:
    shared_flags.print_json(stance_jax.shares(**shared_flags.given(values)))
