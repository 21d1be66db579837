"""Labels every row of a table. After a kill, the same command goes on from where it was."""

from pathlib import Path

from absl import flags

from stance_jax.cli import shared_flags, table_flags
from stance_jax.data import tables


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
    return arguments


def run(values: flags.FlagValues) -> None:
    columns, output = table_flags.columns(values), Path(values.output).expanduser()
    request = table_flags.label_request(values, values.labels)
    table = tables.Table(values.input, columns.required, table_flags.read_options(values))
    tables.check_output(output, table, ["prediction", "status"])  # Before the model is loaded.

    from stance_jax.inference import loading, table_job

    model = loading.open_model(values.model, values.max_length)
    table_job.label_table(model, model.readout(request), table, columns, output, values.out_of_fold)
