"""Finds each text's target and its stance on it, and prints the commonest targets.

With --llm_url and --llm_model a language model does both. Without them it all runs here, and
finds only targets that some text mentions. After a kill, the same command resumes.
"""

from collections.abc import Sequence
from typing import Any

import stance_jax
from stance_jax.domain.records import well_formed

PURPOSES = {
    "summary": "A table to write every group of targets to, with its counts.",
    "on_summary": "",
}
_PRINTED_TARGETS = 20


def _print_commonest(summary: Sequence[Sequence[Any]]) -> None:
    for name, *counts in summary[: 1 + _PRINTED_TARGETS]:
        print(f"{well_formed(name):<40.40}" + "".join(f" {count:>8}" for count in counts))


def run(**given: Any) -> None:
    stance_jax.discover(**given, on_summary=_print_commonest)
