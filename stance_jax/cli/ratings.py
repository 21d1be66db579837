"""Reads filled rating sheets, and prints majority scores and the raters' agreement as JSON."""

from absl import flags

from stance_jax import files
from stance_jax.cli import shared_flags
from stance_jax.data.tables import ReadOptions


def define_flags(values: flags.FlagValues, arguments: list[str]) -> list[str]:
    shared_flags.required(
        values, "input", "The folder that `sheets` wrote, with the sheets filled."
    )
    shared_flags.string(values, "encoding", "utf-8", "Of CSV sheets, such as cp1252.")
    shared_flags.define_plot(values, "the scores' distribution")
    return arguments


def run(values: flags.FlagValues) -> None:
    from stance_jax.studies import ratings

    plot = shared_flags.plot(values)
    result = ratings.read(
        files.on_disk(values.input), ReadOptions(values.encoding, offered=("encoding",))
    )
    shared_flags.print_json(result)
    if plot:
        ratings.draw(result["groups"], plot)
