"""Sorts an event's entities into those that two parties agree on, differ on, or raise alone."""

from absl import flags

import stance_jax
from stance_jax.cli import shared_flags, table_flags


def define_flags(values: flags.FlagValues, arguments: list[str]) -> list[str]:
    table_flags.define_input(values)
    shared_flags.required(values, "output", "The table to write. Its extension sets the format.")
    shared_flags.string(values, "entity_column", "entity", "The entities.")
    shared_flags.string(values, "party_column", "party", "The authors' parties.")
    shared_flags.string(values, "label_column", "prediction", "Gold or predicted sentiments.")
    shared_flags.string(values, "event", "", "Use only the rows of this event.")
    shared_flags.string(values, "event_column", "event", "Where --event is looked for.")
    shared_flags.string(values, "parties", "", "Two, with a comma between. By default the largest.")
    shared_flags.count(values, "min_rows", 3, "A party needs so many rows on an entity.", least=1)
    shared_flags.define_plot(values, "each party's sentiment")
    return arguments


def run(values: flags.FlagValues) -> None:
    stance_jax.entities(**shared_flags.given(values))
