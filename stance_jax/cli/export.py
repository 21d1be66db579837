"""Writes a run's encoder and, where transformers has its equal, its head."""

from absl import flags

from stance_jax import files
from stance_jax.cli import shared_flags


def define_flags(values: flags.FlagValues, arguments: list[str]) -> list[str]:
    shared_flags.required(values, "model", "A run's folder.")
    shared_flags.required(values, "output", "A new folder.")
    return arguments


def run(values: flags.FlagValues) -> None:
    from stance_jax.inference.exporting import export_model

    export_model(values.model, files.on_disk(values.output))
