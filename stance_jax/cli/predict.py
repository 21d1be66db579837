"""Labels every row of a table. After a kill, the same command goes on from where it was."""

from absl import flags

import stance_jax
from stance_jax.cli import shared_flags, table_flags

_GROUNDING_FLAGS = {
    "entity_column": "the entities, or explanations. By default `entity` or `explanation`.",
    "author_column": "the authors, or parties. By default `author` or `party`.",
    "event_column": "the events. By default `event`.",
    "time_column": "when each was posted. By default `time`, if there is one.",
    "context": "a folder of tables that add to those it was trained with.",
}


def define_flags(values: flags.FlagValues, arguments: list[str]) -> list[str]:
    table_flags.define_model_inputs(values)
    shared_flags.required(values, "output", "The table to write. Its extension sets the format.")
    shared_flags.string(
        values, "labels", "", "With commas between. By default the run's, or favor,against,none."
    )
    shared_flags.string(
        values, "dataset", None, "Use the labels that the run learnt from this dataset."
    )
    flags.DEFINE_bool(
        "out_of_fold",
        True,
        "Give rows that `fit` learnt from their cross-validated prediction, as `shares` needs.",
        flag_values=values,
    )
    shared_flags.define_share(values)
    for name, purpose in _GROUNDING_FLAGS.items():
        shared_flags.string(values, name, None, f"For a grounding run: {purpose}")
    return arguments


def run(values: flags.FlagValues) -> None:
    stance_jax.predict(**shared_flags.given(values))
