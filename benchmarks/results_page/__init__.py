"""Rewrites the tables of docs/results.md from the results files in docs/results/.

python -m benchmarks.results_page

A table stands between `<!-- NAME -->` and `<!-- end -->`. A study with no file is "not measured".
"""

import re
from collections.abc import Callable

from benchmarks.results_page import akash, hardalov, pujari, reuver
from benchmarks.results_page.stored import PAGE
from stance_jax.studies import markdown

__all__ = ["PAGE", "TABLES", "rendered"]


def _headlines() -> str:
    rows = [row for paper in (hardalov, reuver, akash, pujari) for row in paper.headlines()]
    header = ["paper and measure", "its headline", "our reproduction", "our best", "hardware"]
    return markdown.table(header, rows)


TABLES: dict[str, Callable[[], str]] = {
    "headlines": _headlines,
    "in_domain": hardalov.in_domain,
    "held_out": hardalov.held_out,
    "baselines": hardalov.baselines,
    "grid": reuver.grid,
    "hypotheses": reuver.hypotheses,
    "reuver": reuver.table,
    "akash": akash.systems,
    "judge": akash.judge,
    "pujari": pujari.families,
    "own_models": pujari.own_models,
    "look_ups": pujari.look_ups,
}


def rendered(page: str) -> str:
    def filled(found: re.Match[str]) -> str:
        return f"<!-- {found[1]} -->\n\n{TABLES[found[1]]()}\n\n<!-- end -->"

    return re.sub(r"<!-- (\w+) -->.*?<!-- end -->", filled, page, flags=re.S)
