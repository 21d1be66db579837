"""Labels every row of a table. After a kill, the same command goes on from where it was."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from absl import flags

from stance_jax import files
from stance_jax.cli import shared_flags, table_flags
from stance_jax.data import tables
from stance_jax.errors import StanceError
from stance_jax.log import log
from stance_jax.records import Share

_GROUNDING_FLAGS = {
    "entity_column": "the entities, or explanations. By default `entity` or `explanation`.",
    "author_column": "the authors, or parties. By default `author` or `party`.",
    "event_column": "the events. By default `event`.",
    "time_column": "when each was posted. By default `time`, if there is one.",
    "context": "a folder of tables that add to those it was trained with.",
}
_STANCE_FLAGS = (
    "labels",
    "label_map",
    "describe",
    "hypothesis",
    "target",
    "pair_column",
    "max_length",
)


def define_flags(values: flags.FlagValues, arguments: list[str]) -> list[str]:
    table_flags.define_model_inputs(values)
    shared_flags.required(values, "output", "The table to write. Its extension sets the format.")
    shared_flags.string(
        values, "labels", "", "With commas between. By default the run's, or favor,against,none."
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


def _refuse(values: flags.FlagValues, names: Iterable[str], kind: str) -> None:
    if given := [name for name in names if values[name].present]:
        raise StanceError(f"--{given[0]} does not apply to {values.model}, which is {kind}.")


def _with_context(
    values: flags.FlagValues,
    step: Path,
    manifest: Mapping[str, Any],
    table: tables.Table,
    output: Path,
    share: Share | None,
) -> None:
    from stance_jax.inference.grounding import predictor

    _refuse(values, _STANCE_FLAGS, "a grounding run")
    model = predictor.GroundedModel(step, manifest, values.context or "")
    target, author = (
        ("explanation", "party") if model.task == "vague_text" else ("entity", "author")
    )
    columns = [
        values.text_column,
        values.entity_column or values.target_column or target,
        values.author_column or author,
        values.event_column or "event",
        values.time_column or ("time" if table.has("time") else None),
    ]
    predictor.label_table(model, table, columns, output, share)


def run(values: flags.FlagValues) -> None:
    columns, output = table_flags.columns(values), files.on_disk(values.output)
    request, share = table_flags.label_request(values, values.labels), shared_flags.share(values)
    table = tables.Table(values.input, columns.required, table_flags.read_options(values))
    tables.check_output(output, table, ["prediction", "status"])  # Before the model is loaded.

    from stance_jax import config
    from stance_jax.inference import loading, table_job

    found = loading.locate(values.model)
    if found.step and found.task in config.GROUNDING_TASKS:
        log.info(f"Model: {found.in_words}.")
        _with_context(values, found.step, found.manifest, table, output, share)
        return
    _refuse(values, _GROUNDING_FLAGS, "no grounding run")
    if not found.step:  # Only a run can know of a target, so a table without one fails at once.
        columns.reader(table)
    model = found.open(values.max_length, to_classify=True)
    log.info(f"Model: {model.pinned or found.in_words}.")
    readout = model.readout(request)
    table_job.label_table(model, readout, table, columns, output, values.out_of_fold, share)
