"""The flags of commands that read a user's table."""

from absl import flags

from stance_jax.cli import shared_flags
from stance_jax.runtime.records import DEFAULT_MODEL


def define_input(values: flags.FlagValues, several: bool = False) -> None:
    purpose = "A .csv, .tsv, .jsonl, .parquet or .xlsx table."
    shared_flags.required(values, "input", purpose, several)
    shared_flags.string(values, "encoding", "utf-8", "Of a text file, such as cp1252 or utf-16.")
    shared_flags.string(values, "sheet", "", "Of a workbook. By default the one with the columns.")
    flags.DEFINE_bool(
        "quoting", True, "Whether quotes in CSV and TSV enclose cells.", flag_values=values
    )


def define_comparison(values: flags.FlagValues, several: bool = False) -> None:
    define_input(values, several)
    shared_flags.string(values, "gold_column", "label", "People's labels; empty where unlabelled.")
    shared_flags.string(values, "predicted_column", "prediction", "The model's labels.")


def define_label_map(values: flags.FlagValues) -> None:
    shared_flags.string(values, "label_map", "", 'What labels mean: "1=for,0=neutral,-1=against".')


def define_model_inputs(values: flags.FlagValues) -> None:
    define_input(values)
    shared_flags.string(
        values,
        "model",
        DEFAULT_MODEL,
        "A run's folder, a transformers folder or a Hugging Face NAME or NAME@REVISION.",
    )
    shared_flags.define_task(values)
    shared_flags.string(values, "text_column", "text", "The texts.")
    shared_flags.string(values, "target_column", None, "Each row's target. By default `target`.")
    shared_flags.string(values, "target", None, 'One target for every row, or "" for none.')
    shared_flags.string(
        values, "pair_column", None, "A second text: do the two take the same side?"
    )
    define_label_map(values)
    flags.DEFINE_multi_string(
        "describe", [], 'For an NLI model: "LABEL=A sentence about {target}."', flag_values=values
    )
    shared_flags.string(
        values, "hypothesis", "", "For an NLI model: what a supportive text entails, with {target}."
    )
    shared_flags.count(
        values, "max_length", 0, "Tokens of text and target together. By default the model's."
    )
