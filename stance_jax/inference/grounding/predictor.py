"""What `load` gives for a grounding run, and the same for whole tables."""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from stance_jax.data.tables import Table, cell_text
from stance_jax.inference import table_job
from stance_jax.inference.grounding import model as model_lib
from stance_jax.inference.grounding.model import GroundedModel
from stance_jax.inference.predictor import as_rows
from stance_jax.records import OK, Prediction, Share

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


def label_table(
    model: GroundedModel,
    table: Table,
    columns: Sequence[str | None],
    output: Path,
    share: Share | None,
) -> None:
    """`columns` name the text, entity, author, event and, unless it is None, the time."""
    places = [None if name is None else table.index(name) for name in columns]
    labeller = table_job.Labeller(
        labels=model.labels,
        flags=model_lib.FLAGS,
        settings=model.identity,
        window=_WINDOW,
        read=lambda row: tuple("" if i is None else cell_text(row.cells[i]) for i in places),
        status=model.status,
        start=lambda rows, on_progress: functools.partial(
            model.score, [model.as_post(*row) for row in rows], on_progress
        ),
        decide=model.decide,
        report=model_lib.report_gaps,
    )
    table_job.run(labeller, table, output, share)
