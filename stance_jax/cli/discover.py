"""Finds each text's target and its stance on it, and prints the commonest targets.

With --llm_url and --llm_model a language model does both. Without them it all runs here, and
finds only targets that some text mentions. After a kill, the same command resumes.
"""

from collections.abc import Sequence
from typing import Any

import stance_jax
from stance_jax.domain.records import DEFAULT_MODEL, MIN_SIMILARITY, PHRASE_ENCODER, well_formed

PURPOSES = {
    "summary": "A table to write every group of targets to, with its counts.",
    "max_words": "The most words that a target should have.",
    "prompt": "joint, the default, or two_step: first the target, then the stance.",
    "template": "A file with your own joint prompt, or first step.",
    "stance_template": "A file with your own second step.",
    "model": f"With no LLM: the stance model, or a run's folder. By default {DEFAULT_MODEL}.",
    "encoder": f"With no LLM: the encoder that ranks phrases. By default {PHRASE_ENCODER}.",
    "targets": "With no LLM: map to the nearest of these, with commas between.",
    "min_similarity": f"The least cosine to one of --targets. By default {MIN_SIMILARITY}.",
    "keep_phrase": "Keep the phrase nearest to --targets, unmapped.",
    "phrases_column": "With no LLM: take each text's phrases from this column.",
    "own_phrases": "With no LLM: take each text's own best phrase, whatever the other texts say.",
    "on_summary": "",
}
_PRINTED_TARGETS = 20


def _print_commonest(summary: Sequence[Sequence[Any]]) -> None:
    for name, *counts in summary[: 1 + _PRINTED_TARGETS]:
        print(f"{well_formed(name):<40.40}" + "".join(f" {count:>8}" for count in counts))


def run(**given: Any) -> None:
    stance_jax.discover(**given, on_summary=_print_commonest)
