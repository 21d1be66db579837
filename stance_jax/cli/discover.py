"""Finds each text's target and its stance on it, and prints the commonest targets.

With --llm_url and --llm_model a language model does both. Without them it all runs here, and
finds only targets that a text mentions. After a kill, the same command goes on from where it was.
"""

from collections.abc import Sequence
from typing import Any

from absl import flags

import stance_jax
from stance_jax.cli import shared_flags, table_flags
from stance_jax.llm.server import Server
from stance_jax.runtime.records import (
    DEFAULT_MODEL,
    MIN_SIMILARITY,
    PHRASE_ENCODER,
    well_formed,
)

_PRINTED_TARGETS = 20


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


def _print_commonest(summary: Sequence[Sequence[Any]]) -> None:
    for name, *counts in summary[: 1 + _PRINTED_TARGETS]:
        print(f"{well_formed(name):<40.40}" + "".join(f" {count:>8}" for count in counts))


def run(values: flags.FlagValues) -> None:
    stance_jax.discover(**shared_flags.given(values), on_summary=_print_commonest)
