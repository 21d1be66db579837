"""Finds each text's target and its stance on it, and prints the commonest targets.

With --llm_url and --llm_model a language model does both. Without them it all runs here, and
finds only targets that a text mentions. After a kill, the same command goes on from where it was.
"""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from absl import flags

from stance_jax import files
from stance_jax.cli import shared_flags, table_flags
from stance_jax.data import tables
from stance_jax.errors import StanceError
from stance_jax.prompting.server import Server
from stance_jax.records import (
    DEFAULT_MODEL,
    MIN_SIMILARITY,
    PHRASE_ENCODER,
    Finding,
    split_names,
    well_formed,
)

_PRINTED_TARGETS = 20
_FOR_LLMS = ("prompt", "template", "stance_template")
_FOR_LOCAL = ("model", "encoder", "targets", "min_similarity", "keep_phrase", "phrases_column")


def define_flags(values: flags.FlagValues, arguments: list[str]) -> list[str]:
    string, count = shared_flags.string, shared_flags.count
    table_flags.define_input(values)
    shared_flags.required(values, "output", "The table to write. Its extension sets the format.")
    string(values, "text_column", "text", "The texts.")
    string(values, "summary", "", "A table to write every group of targets to, with its counts.")
    count(values, "max_words", 4, "The most words that a target should have.", least=1)

    string(values, "llm_url", "", "A chat-completions server, such as http://127.0.0.1:11434/v1.")
    string(values, "llm_model", "", "The model's name on that server.")
    string(values, "llm_key_variable", Server.key_variable, "The variable that holds the key.")
    count(values, "llm_concurrency", Server.concurrency, "Requests at a time.", least=1)
    count(values, "llm_timeout", Server.timeout, "Seconds to wait for a reply.", least=1)
    count(values, "llm_retries", Server.retries, "Further tries after a passing fault.")
    count(values, "llm_max_tokens", Server.max_tokens, "Of a reply, thoughts included.", least=1)
    string(
        values, "llm_cache", "", "The folder that keeps replies. By default ~/.cache/stance_jax."
    )
    string(values, "prompt", "joint", "joint, or two_step: first the target, then the stance.")
    string(values, "template", "", "A file with your own joint prompt, or first step.")
    string(values, "stance_template", "", "A file with your own second step.")

    string(values, "model", DEFAULT_MODEL, "With no LLM: the stance model, or a run's folder.")
    string(values, "encoder", PHRASE_ENCODER, "With no LLM: the encoder that ranks phrases.")
    string(values, "targets", "", "With no LLM: map to the nearest of these, with commas between.")
    flags.DEFINE_float(
        "min_similarity",
        MIN_SIMILARITY,
        "The cosine below which a text is unrelated to --targets.",
        lower_bound=-1,
        upper_bound=1,
        flag_values=values,
    )
    flags.DEFINE_bool(
        "keep_phrase", False, "Keep the phrase nearest to --targets, unmapped.", flag_values=values
    )
    string(values, "phrases_column", "", "With no LLM: take each text's phrases from this column.")
    return arguments


def _check(values: flags.FlagValues, uses_llm: bool) -> None:
    for name in _FOR_LOCAL if uses_llm else _FOR_LLMS:
        if values[name].present:
            kind = "without" if uses_llm else "with"
            raise StanceError(f"--{name} applies only {kind} --llm_url and --llm_model.")
    for name in "keep_phrase", "min_similarity":
        if values[name].present and not split_names(values.targets):
            raise StanceError(f"--{name} needs --targets.")


@contextlib.contextmanager
def _by_llm(values: flags.FlagValues, table: tables.Table) -> Iterator[Iterator[Finding]]:
    from stance_jax.prompting import open_target
    from stance_jax.prompting.client import Client

    server = Server(**{name: getattr(values, f"llm_{name}") for name in Server.__annotations__})
    templates = values.template, values.stance_template
    prompts = open_target.Prompts.of(values.prompt, values.max_words, *templates)
    with Client(server) as client:
        rows = table.texts(values.text_column)
        found = client.map(lambda row: open_target.find(client, prompts, row[0]), rows)
        with contextlib.closing(found):
            yield found


def _locally(
    values: flags.FlagValues, table: tables.Table, output: Path
) -> contextlib.AbstractContextManager[Iterator[Finding]]:
    from stance_jax.discovery import job, keyphrases, local
    from stance_jax.inference.loading import locate

    model = locate(values.model).open(to_classify=True)
    finder, targets = local.LocalFinder(model, values.encoder), tuple(split_names(values.targets))
    listing = local.Listing(targets, values.min_similarity, values.keep_phrase) if targets else None

    def find(rows: list[list[str]]) -> list[Finding]:
        given = [keyphrases.listed(row[-1]) for row in rows] if values.phrases_column else None
        return finder.find([row[0] for row in rows], values.max_words, listing, given)

    rows = table.texts(*filter(None, [values.text_column, values.phrases_column]))
    settings = [model.identity, values.encoder, values.max_words, repr(listing)]
    return job.resumable(find, rows, output, settings, table)


def run(values: flags.FlagValues) -> None:
    from stance_jax.discovery import job

    uses_llm = bool(values.llm_url or values.llm_model)
    _check(values, uses_llm)
    wanted = [values.text_column, *filter(None, [values.phrases_column])]
    table = tables.Table(values.input, wanted, table_flags.read_options(values))
    output, summary = files.on_disk(values.output), files.on_disk(values.summary)
    tables.check_output(output, table, job.ADDED)
    if values.summary:
        tables.check_output(summary, table, [])
        if summary.resolve() == output.resolve():
            raise StanceError("--summary and --output are one file. Name two.")

    with _by_llm(values, table) if uses_llm else _locally(values, table, output) as findings:
        header, *rows = job.write(findings, table, output)
    if values.summary:
        tables.write_rows(summary, header, rows)
    for name, *counts in [header, *rows[:_PRINTED_TARGETS]]:
        print(f"{well_formed(name):<40.40}" + "".join(f" {count:>8}" for count in counts))
