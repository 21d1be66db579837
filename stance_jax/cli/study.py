"""Runs a paper's whole experiment, and writes report.md, results.json and figures. It resumes."""

from typing import Any

import stance_jax

PURPOSES = {
    "workdir": "The study's folder.",
}


def run(**given: Any) -> None:
    print(stance_jax.study(**given).get("report", ""), end="")
