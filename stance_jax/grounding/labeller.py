"""Labels rows with a grounding run, which also reads who posted, and on what occasion."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stance_jax.domain.records import OK, Pending, Progress
from stance_jax.labelling import backend
from stance_jax.labelling.backend import Backend, Posts, Read, Result
from stance_jax.labelling.encoder import NamedModel
from stance_jax.runtime.log import log
from stance_jax.runtime.options import option
from stance_jax.tables import Added, Table

if TYPE_CHECKING:  # The rest is imported when it is used, so that `--help` needs no JAX.
    from stance_jax.grounding.model import GroundedModel


@dataclasses.dataclass(frozen=True)
class GroundedOptions(Posts, NamedModel):
    entity_column: str | None = option(
        None, "For a grounding run: the entities. By default `entity` or `explanation`."
    )
    target_column: str | None = None  # Stands for `entity_column`.
    author_column: str | None = option(
        None, "For a grounding run: the authors. By default `author` or `party`."
    )
    event_column: str = option("event", "For a grounding run: the events.")
    time_column: str | None = option(
        None, "For a grounding run: when each was posted. By default `time`, if there is one."
    )
    context: str | Path = option(
        "", "For a grounding run: a folder of tables that add to those it was trained with."
    )


class Grounded(Backend):
    title = "a grounding run"
    Options = GroundedOptions
    options: GroundedOptions
    window = 512

    @classmethod
    def is_meant(cls, given: Mapping[str, Any]) -> bool:
        from stance_jax.runtime import runs

        run = runs.locate(given.get("model") or NamedModel.model)
        return bool(run and run.reads_context)

    @functools.cached_property
    def _model(self) -> "GroundedModel":
        from stance_jax.grounding.model import GroundedModel
        from stance_jax.runtime import runs

        model = GroundedModel(runs.require(self.options.model, "opened"), self.options.context)
        log.info(f"Model: {model.in_words}.")
        return model

    @property
    def added(self) -> Added:
        return backend.with_probabilities(self._model.labels)

    @property
    def identity(self) -> Any:
        return self._model.identity

    @property
    def facts(self) -> dict[str, Any]:
        model = self._model
        wording = f"The task {model.task}, with the context {model.config['context']['family']}."
        return {"model": model.in_words, "wording": wording}

    @contextlib.contextmanager
    def reading(self, table: Table) -> Iterator[Read]:
        own, is_vague = self.options, self._model.task == "vague_text"
        columns = (
            own.text_column,
            own.entity_column or own.target_column or ("explanation" if is_vague else "entity"),
            own.author_column or ("party" if is_vague else "author"),
            own.event_column,
            own.time_column or ("time" if table.has("time") else None),
        )
        readers = [None if name is None else table.text_reader(name) for name in columns]
        yield lambda row: tuple(read(row) if read else "" for read in readers)

    def start(self, rows: Sequence[Any], on_progress: Progress) -> Pending[list[Result]]:
        def finish() -> list[Result]:
            model = self._model
            statuses = [model.status(*row) for row in rows]
            ready = (row for row, status in zip(rows, statuses, strict=True) if status == OK)
            found = model.score([model.as_post(*row) for row in ready])
            on_progress(len(rows))
            return backend.scored(statuses, model.labels, model.decide, *found)

        return finish

    def report(self, counts: Sequence[int]) -> None:
        from stance_jax.grounding.model import report_gaps

        report_gaps(counts)
