"""Labels rows with a model on this machine: a built-in one, a run or an NLI model."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stance_jax.domain.records import DEFAULT_MODEL, OK, Pending, Progress, split_names
from stance_jax.labelling import backend, hidden_names
from stance_jax.labelling.backend import Backend, Labels, PostsAndTargets, Read, Result
from stance_jax.runtime import arguments
from stance_jax.runtime.arguments import Names
from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.log import log
from stance_jax.runtime.options import option
from stance_jax.tables import Added, Table
from stance_jax.tables.columns import Columns

if TYPE_CHECKING:  # The rest is imported when it is used, so that `--help` needs no JAX.
    from stance_jax.labels.readout import Readout
    from stance_jax.model import Model
    from stance_jax.tasks.base import Task

_MOST_ROWS, _FEWEST_ROWS = 8192, 256
_CPU_WEIGHTS_TIMES_ROWS = 5e10  # About a minute's work on two cores.


@dataclasses.dataclass(frozen=True)
class NamedModel:
    model: str | Path = option(
        DEFAULT_MODEL,
        "stance-large, stance-base, stance-multilingual, universal, a run's folder, a transformers "
        "folder or a Hugging Face NAME or NAME@REVISION.",
    )


@dataclasses.dataclass(frozen=True)
class LocalModel(NamedModel):
    precision: str | None = option(
        None, "auto, float32, bfloat16 or int8. auto is the fastest that keeps the results."
    )


@dataclasses.dataclass(frozen=True)
class EncoderOptions(PostsAndTargets, Labels, LocalModel):
    task: "type[Task] | str | None" = option(
        None, "MODULE:CLASS, for a run that was trained with a task of your own."
    )
    pair_column: str | None = option(None, "A second text: do the two take the same side?")
    hide_names: Names | None = option(
        None, "People whom targets name, with commas between. The model reads a placeholder."
    )
    dataset: str | None = option(None, "Use the labels that the run learnt from this dataset.")
    hypothesis: str | None = option(
        None, "For an NLI model: what a supportive text entails, with {target}."
    )
    max_length: int | None = option(
        None, "Tokens of text and target together. By default the model's."
    )
    long: str | None = option(
        None,
        "cut, the default, or windows: read all of a long text, and give the deciding passage.",
    )
    out_of_fold: bool = option(
        True, "Rows that `fit` learnt from get cross-validated predictions, for `shares`."
    )

    def __post_init__(self) -> None:
        arguments.require_precision(self.precision)
        arguments.require_long(self.long)
        if self.pair_column and (self.long == "windows" or self.parent_column or self.hide_names):
            raise StanceError(
                "--pair_column goes with none of --long=windows, --parent_column and --hide_names."
            )

    @property
    def columns(self) -> Columns:
        return dataclasses.replace(super().columns, pair=self.pair_column)


def facts_of(model: "Model", readout: "Readout") -> dict[str, Any]:
    return {
        "model": model.in_words,
        "wording": readout.explanation,
        "precision": model.precision,
        "max_length": model.task.max_length,
        "in_windows": False,
    }


class Encoder(Backend):
    title = "a local model"
    Options = EncoderOptions
    options: EncoderOptions

    def __init__(self, options: EncoderOptions):
        super().__init__(options)
        wording = options.labels, options.label_map, options.describe, options.hypothesis
        self._request = arguments.label_request(*wording, options.pair_column is not None)
        self._names = tuple(split_names(options.hide_names or ""))
        self._in_windows, self._columns = options.long == "windows", options.columns

    @functools.cached_property
    def _model(self) -> "Model":
        from stance_jax.loading import open_model

        own = self.options
        model = open_model(own.model, own.max_length or 0, own.task, True, own.precision)
        log.info(f"Model: {model.in_words}.")
        if model.fitted.learnt_texts and own.parent_column:
            raise StanceError("That run has learnt from posts alone. Leave out --parent_column.")
        if model.fitted.learnt_texts and self._names:
            raise StanceError("That run has learnt from posts with names. Leave out --hide_names.")
        return model

    @functools.cached_property
    def _readout(self) -> "Readout":
        readout = self._model.readout(self._request, self.options.dataset or "")
        log.info(readout.explanation)
        return readout

    @functools.cached_property
    def window(self) -> int:
        """Rows are sorted by length inside one."""
        import jax

        if jax.default_backend() != "cpu":
            return _MOST_ROWS
        layers = (w for name, w in self._model.params.items() if name != "encoder.words.embedding")
        rows = int(_CPU_WEIGHTS_TIMES_ROWS / sum(weight.size for weight in layers))
        return min(max(rows, _FEWEST_ROWS), _MOST_ROWS)

    @property
    def added(self) -> Added:
        passage: Added = {"passage": str} if self._in_windows else {}
        return backend.with_probabilities(self._readout.labels) | passage

    @property
    def identity(self) -> Any:
        """With the precision as it was asked for, since `auto` may differ between hosts."""
        model, own = self._model, self.options
        weights = model.pinned or model.identity  # Each host's download has its own file times.
        reading = model.task.max_length, self._in_windows, sorted(self._names), own.out_of_fold
        return [weights, repr(self._readout), own.precision, *reading]

    @property
    def facts(self) -> dict[str, Any]:
        return facts_of(self._model, self._readout) | {
            "target": self._columns.target,
            "in_windows": self._in_windows,
            "with_parent": bool(self._columns.parent),
            "hidden_names": list(self._names),
            "texts_learnt": len(self._model.fitted.learnt_texts),
            "out_of_fold": self.options.out_of_fold,
        }

    @contextlib.contextmanager
    def reading(self, table: Table) -> Iterator[Read]:
        from stance_jax.runtime import runs

        columns = self.options.columns_in(table)
        if "_model" not in vars(self) and not runs.locate(self.options.model):
            columns.reader(table)  # Only a run can know of a target, so this fails at once.
        fitted = self._model.fitted
        self._columns = columns = columns.or_as_fitted(table, fitted.target_column, fitted.target)
        read = columns.reader(table)
        if self._readout.needs_target and columns.target is not None and not columns.target.strip():
            raise StanceError('This model needs a target. Name one with --target="...".')
        yield (lambda row: hidden_names.hide(*read(row), self._names)) if self._names else read

    def survey(self, table: Table, read: Read, is_whole: bool) -> None:
        from stance_jax.labelling import language

        if self._names:
            as_typed = map(self._columns.reader(table), table.rows())
            hidden_names.announce(as_typed, self._names, is_whole)
        language.warn_unless_read(self._model.task.tokenizer, (read(r)[0] for r in table.rows()))

    def start(self, rows: Sequence[Any], on_progress: Progress) -> Pending[list[Result]]:
        from stance_jax.model import FLAGS, passage_of

        model, readout = self._model, self._readout
        statuses = [readout.status(*row) for row in rows]
        ready = [row for row, status in zip(rows, statuses, strict=True) if status == OK]
        on_progress(len(rows) - len(ready))
        begin = model.start_in_windows if self._in_windows else model.start_scoring
        pending = begin(readout, ready, on_progress, self.options.out_of_fold)

        def finish() -> list[Result]:
            flags, scores = pending()
            results = backend.scored(
                statuses, readout.labels, readout.decide, flags[:, :FLAGS], scores
            )
            if self._in_windows:
                labelled = (result for result in results if result["status"] == OK)
                for result, (text, _), own in zip(labelled, ready, flags, strict=True):
                    result["passage"] = passage_of(text, own) or None
            return results

        return finish

    def report(self, counts: Sequence[int]) -> None:
        self._model.report(counts, offer_windows=not (self._in_windows or self._columns.pair))
