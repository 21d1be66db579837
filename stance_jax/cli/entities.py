"""Sorts an event's entities into those that two parties agree on, differ on, or raise alone."""

from absl import flags

from stance_jax import files
from stance_jax.cli import shared_flags, table_flags
from stance_jax.data import tables
from stance_jax.errors import StanceError, unknown
from stance_jax.log import log
from stance_jax.records import label_key, split_names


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
    from stance_jax.studies import entity_view

    columns = [values.entity_column, values.party_column, values.label_column]
    columns += [values.event_column] * bool(values.event)
    table = tables.Table(values.input, columns, table_flags.read_options(values))
    output, plot = files.on_disk(values.output), shared_flags.plot(values)
    tables.check_output(output, table, [])
    rows = list(table.texts(*columns))
    if values.event:
        events = sorted({row[-1] for row in rows})
        if not (rows := [row for row in rows if label_key(row[-1]) == label_key(values.event)]):
            raise unknown("event", values.event, events)
    view = entity_view.build(rows, split_names(values.parties), values.min_rows)
    if not view.entities:
        raise StanceError(f"No party has {values.min_rows} rows on any entity. Lower --min_rows.")
    header, *body = view.table()
    tables.write_rows(output, header, body)
    if plot:
        entity_view.draw(view, plot)
    log.info(f"Wrote {output}, with {len(body)} entities.")
