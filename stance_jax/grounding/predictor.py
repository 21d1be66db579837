"""What `load` gives for a grounding run, and the same for whole tables."""

import functools
from collections.abc import Iterable
from typing import Any

from stance_jax.domain.records import OK, Prediction
from stance_jax.grounding import model as model_lib
from stance_jax.grounding.model import GroundedModel
from stance_jax.inference import table_job
from stance_jax.runtime.arguments import as_rows
from stance_jax.tables import Table

_WINDOW = 512


class GroundedPredictor:
    def __init__(self, model: GroundedModel):
        self._model = model

    def predict(
        self,
        texts: Iterable[str],
        targets: Iterable[str] | str,
        *,
        authors: Iterable[str] | str,
        events: Iterable[str] | str,
        times: Iterable[Any] | str = "",
    ) -> list[Prediction]:
        """One prediction a text, in order. Each other argument is a list, or one string for all.

        Args:
            texts: An empty one gets a status and no label.
            targets: The entities or, for vague text, the explanations.
            authors: As the context names them. For vague text, the parties.
            events: As the context names them.
            times: In ISO 8601. A post without one is read without its author's earlier posts.
        """
        model = self._model
        rows = as_rows(texts, entity=targets, author=authors, event=events, time=times)
        statuses = [model.status(*row) for row in rows]
        ready = [
            model.as_post(*row) for row, status in zip(rows, statuses, strict=True) if status == OK
        ]
        flags, probabilities = model.score(ready)
        model_lib.report_gaps(flags.sum(0))
        made = (
            Prediction(label, dict(zip(model.labels, row, strict=True)))
            for label, row in zip(model.decide(probabilities), probabilities.tolist(), strict=True)
        )
        return [next(made) if status == OK else Prediction(None, {}, status) for status in statuses]


def labeller(
    model: GroundedModel,
    table: Table,
    text_column: str,
    entity_column: str | None,
    author_column: str | None,
    event_column: str | None,
    time_column: str | None,
) -> table_job.Labeller:
    entity, author = (
        ("explanation", "party") if model.task == "vague_text" else ("entity", "author")
    )
    time_column = time_column or ("time" if table.has("time") else None)
    columns = (
        text_column,
        entity_column or entity,
        author_column or author,
        event_column or "event",
        time_column,
    )
    readers = [None if name is None else table.text_reader(name) for name in columns]
    return table_job.Labeller(
        labels=model.labels,
        flags=model_lib.FLAGS,
        settings=model.identity,
        columns=columns,
        window=_WINDOW,
        read=lambda row: tuple(read(row) if read else "" for read in readers),
        status=model.status,
        start=lambda rows, on_progress: functools.partial(
            model.score, [model.as_post(*row) for row in rows], on_progress
        ),
        decide=model.decide,
        report=model_lib.report_gaps,
    )
