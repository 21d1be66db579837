"""The calls that label a table, or learn from one. A table is a path or a data frame."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stance_jax import tables
from stance_jax.domain.records import (
    DEFAULT_MODEL,
    MIN_SIMILARITY,
    PHRASE_ENCODER,
    Finding,
    split_names,
)
from stance_jax.llm.server import Server, require_limits
from stance_jax.runtime import arguments, files
from stance_jax.runtime.arguments import Names, Pairs
from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.keys import Key
from stance_jax.runtime.log import log
from stance_jax.tables import Frame, ReadOptions, Table
from stance_jax.tables.columns import Columns

if TYPE_CHECKING:
    from stance_jax.tasks.base import Task


def _refuse(why: str, **given: Any) -> None:
    for name, value in given.items():
        if value is not None and not (isinstance(value, tuple | list | dict) and not value):
            raise StanceError(f"--{name} {why}.")


def predict(
    input: Frame | str | Path,
    output: str | Path | None = None,
    *,
    model: str | Path = DEFAULT_MODEL,
    task: "type[Task] | str | None" = None,
    text_column: str = "text",
    target_column: str | None = None,
    target: str | None = None,
    targets: Names | None = None,
    pair_column: str | None = None,
    parent_column: str | None = None,
    hide_names: Names | None = None,
    labels: Names | None = None,
    dataset: str | None = None,
    label_map: Pairs | None = None,
    describe: Pairs | None = None,
    hypothesis: str | None = None,
    max_length: int | None = None,
    long: str | None = None,
    precision: str | None = None,
    out_of_fold: bool = True,
    share: str | None = None,
    entity_column: str | None = None,
    author_column: str | None = None,
    event_column: str | None = None,
    time_column: str | None = None,
    context: str | Path | None = None,
    llm_url: str = "",
    llm_model: str = "",
    llm_key_variable: str = Server.key_variable,
    llm_concurrency: int = Server.concurrency,
    llm_timeout: int = Server.timeout,
    llm_retries: int = Server.retries,
    llm_max_tokens: int = Server.max_tokens,
    llm_cache: str = "",
    codebook: str | Path | None = None,
    examples: Frame | str | Path | None = None,
    record: str | Path | None = None,
    encoding: str = "utf-8",
    sheet: str = "",
    quoting: bool = True,
) -> Frame | Path:
    """Labels every row. A data frame comes back with the new columns; a file needs `output`."""
    arguments.require_precision(precision)
    arguments.require_long(long)
    if in_windows := long == "windows":
        _refuse("does not go with --long=windows", pair_column=pair_column)
    if pair_column:
        _refuse(
            "does not go with --pair_column", parent_column=parent_column, hide_names=hide_names
        )
    columns = Columns(text_column, target_column, target, pair_column, parent_column)
    part, noted_in = arguments.share(share), files.on_disk(record) if record else None
    if noted_in and noted_in.suffix != ".json":
        raise StanceError("--record must end in .json.")
    request = arguments.label_request(
        labels, label_map, describe, hypothesis, pair_column is not None
    )
    table = Table(input, columns.required, ReadOptions(encoding, sheet, quoting))
    path = files.on_disk(output) if output else None
    if targets is not None:
        given = {"target": target, "target_column": target_column, "pair_column": pair_column}
        _refuse("does not go with --targets", **given)
        table, columns = columns.for_each(table, split_names(targets))
    tables.check_output(path, table, ["prediction", "status"])
    if noted_in and noted_in.resolve() in (table.path.resolve(), path and path.resolve()):
        raise StanceError("--record is the input or the output. Name another file.")
    if part and not path:
        raise StanceError("A share needs an output, beside which it is kept.")
    social = {
        "entity_column": entity_column,
        "author_column": author_column,
        "event_column": event_column,
        "time_column": time_column,
    }
    of_encoders = {"dataset": dataset, "hypothesis": hypothesis, "pair_column": pair_column}
    of_stance: dict[str, Any] = {"max_length": max_length, "long": long, "precision": precision}
    of_stance["hide_names"] = hide_names
    if llm_url or llm_model:
        from stance_jax.inference import llm_job

        local = {"model": None if model == DEFAULT_MODEL else model, "task": task, "share": share}
        _refuse(
            "does not go with an LLM",
            **local,
            **of_encoders,
            **of_stance,
            **social,
            context=context,
        )
        limits = llm_concurrency, llm_timeout, llm_retries, llm_max_tokens
        server = Server(llm_url, llm_model, *limits, llm_key_variable, llm_cache)
        prompt = llm_job.Prompt.of(request, files.read_text(codebook or ""), examples, target)
        return llm_job.run(server, prompt, table, columns, path, noted_in)
    _refuse("applies only with --llm_url and --llm_model", codebook=codebook, examples=examples)

    from stance_jax.inference import table_job
    from stance_jax.loading import open_model
    from stance_jax.runtime import runs
    from stance_jax.tasks.registry import GROUNDING_TASKS

    run = runs.locate(model)
    if run and run.task_name in GROUNDING_TASKS:
        from stance_jax.grounding import predictor

        _refuse(
            f"does not apply to {model}, which is a grounding run",
            labels=labels,
            label_map=label_map,
            describe=describe,
            target=target,
            targets=targets,
            parent_column=parent_column,
            **of_encoders,
            **of_stance,
        )
        log.info(f"Model: {run.in_words}.")
        grounded = predictor.GroundedModel(run, context or "")
        social["entity_column"] = entity_column or target_column
        labeller = predictor.labeller(grounded, table, text_column, **social)
    else:
        _refuse(f"does not apply to {model}, which is no grounding run", **social, context=context)
        if not run:  # Only a run can know of a target, so a table without one fails at once.
            columns.reader(table)
        loaded = open_model(run or model, max_length or 0, task, True, precision)
        log.info(f"Model: {loaded.in_words}.")
        readout = loaded.readout(request, dataset or "")
        people = split_names(hide_names or "")
        labeller = table_job.labeller(
            loaded, readout, table, columns, out_of_fold, precision, in_windows, people
        )
    return table_job.run(labeller, table, path, part, noted_in)


def fit(
    input: Frame | str | Path,
    workdir: str | Path,
    *,
    model: str | Path = DEFAULT_MODEL,
    task: "type[Task] | str | None" = None,
    text_column: str = "text",
    target_column: str | None = None,
    target: str | None = None,
    pair_column: str | None = None,
    label_column: str = "label",
    label_map: Pairs | None = None,
    describe: Pairs | None = None,
    hypothesis: str | None = None,
    max_length: int | None = None,
    folds: int = 5,
    seed: int = 0,
    minutes: int = 8,
    fine_tune: str = "auto",
    encoding: str = "utf-8",
    sheet: str = "",
    quoting: bool = True,
) -> dict[str, Any]:
    """Keeps the best of several methods as a run. Returns its name, and each one's scores."""
    arguments.require_at_least(2, folds=folds)
    arguments.require_at_least(0, seed=seed, minutes=minutes)
    arguments.require_one_of(("auto", "always", "never"), fine_tune=fine_tune)
    columns = Columns(text_column, target_column, target, pair_column)
    folder = files.on_disk(workdir)
    request = arguments.label_request(
        None, label_map, describe, hypothesis, pair_column is not None
    )
    table = Table(input, [*columns.required, label_column], ReadOptions(encoding, sheet, quoting))

    from stance_jax.inference import language
    from stance_jax.loading import open_model
    from stance_jax.runtime import runs
    from stance_jax.training.fitting import fit as fitting

    if not (run := runs.locate(model)):
        columns.reader(table)
    options = fitting.Options(label_column, folds, minutes, fine_tune, seed)
    base = open_model(run or model, max_length or 0, task, precision="")
    log.info(f"Model: {base.in_words}.")
    language.warn_unless_read(base.task.tokenizer, (row[0] for row in table.texts(text_column)))
    return fitting.fit(base, table, columns, request, options, folder)


@contextlib.contextmanager
def _by_llm(
    server: Server, prompts: Any, texts: Iterator[list[str]]
) -> Iterator[Iterator[Finding]]:
    from stance_jax.llm.client import Client
    from stance_jax.open_target.prompts import find

    with Client(server) as client:
        found = client.map(lambda row: find(client, prompts, row[0]), texts)
        with contextlib.closing(found):
            yield found


def discover(
    input: Frame | str | Path,
    output: str | Path | None = None,
    *,
    text_column: str = "text",
    summary: str | Path | None = None,
    max_words: int = 4,
    llm_url: str = "",
    llm_model: str = "",
    llm_key_variable: str = Server.key_variable,
    llm_concurrency: int = Server.concurrency,
    llm_timeout: int = Server.timeout,
    llm_retries: int = Server.retries,
    llm_max_tokens: int = Server.max_tokens,
    llm_cache: str = "",
    prompt: str | None = None,
    template: str | None = None,
    stance_template: str | None = None,
    model: str | Path | None = None,
    encoder: str | None = None,
    precision: str | None = None,
    targets: Names | None = None,
    min_similarity: float | None = None,
    keep_phrase: bool | None = None,
    phrases_column: str | None = None,
    own_phrases: bool | None = None,
    encoding: str = "utf-8",
    sheet: str = "",
    quoting: bool = True,
    on_summary: Callable[[Sequence[Sequence[Any]]], object] = lambda rows: None,
) -> Frame | Path:
    """Finds each text's target and its stance. `on_summary` gets the rows of `summary`."""
    from stance_jax.open_target import job

    arguments.require_at_least(1, max_words=max_words)
    limits = llm_concurrency, llm_timeout, llm_retries, llm_max_tokens
    require_limits(*limits)
    arguments.require_precision(precision)
    Key(0, -1, 1).check("min_similarity", min_similarity or 0)
    listed: Mapping[str, Any] = {"keep_phrase": keep_phrase, "min_similarity": min_similarity}
    names = tuple(split_names(targets or ""))
    if uses_llm := bool(llm_url or llm_model):
        local = {"model": model, "encoder": encoder, "precision": precision, "targets": targets}
        _refuse(
            "applies only without --llm_url and --llm_model",
            **local,
            **listed,
            phrases_column=phrases_column,
            own_phrases=own_phrases,
        )
    else:
        why = "applies only with --llm_url and --llm_model"
        _refuse(why, prompt=prompt, template=template, stance_template=stance_template)
    if not names:
        _refuse("needs --targets", **listed)
    wanted = [text_column, *filter(None, [phrases_column])]
    table = Table(input, wanted, ReadOptions(encoding, sheet, quoting))
    path, summary_path = (files.on_disk(name) if name else None for name in (output, summary))
    tables.check_output(path, table, job.ADDED)
    if summary_path:
        tables.check_output(summary_path, table, [])
        if path and summary_path.resolve() == path.resolve():
            raise StanceError("--summary and --output are one file. Name two.")

    search: contextlib.AbstractContextManager[Iterator[Finding]]
    if uses_llm:
        from stance_jax.open_target.prompts import Prompts

        server = Server(llm_url, llm_model, *limits, llm_key_variable, llm_cache)
        prompts = Prompts.of(prompt or "joint", max_words, template or "", stance_template or "")
        search = _by_llm(server, prompts, table.posts(text_column))
    else:
        from stance_jax.open_target.local import Listing, LocalFinder

        least = MIN_SIMILARITY if min_similarity is None else min_similarity
        listing = Listing(names, least, bool(keep_phrase)) if names else None
        finder = LocalFinder(model or DEFAULT_MODEL, encoder or PHRASE_ENCODER, precision)
        uses_common = not (own_phrases or listing or phrases_column)
        search = finder.in_table(table, wanted, max_words, listing, uses_common, path)
    with search as findings:
        labelled, groups = job.write(findings, table, path)
    if summary_path:
        tables.write_rows(summary_path, groups[0], map(tables.inert, groups[1:]))
    on_summary(groups)
    return labelled
