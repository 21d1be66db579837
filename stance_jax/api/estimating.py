"""The calls that judge predictions by gold rows, or correct them with those. None needs JAX."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from stance_jax.domain.records import split_names
from stance_jax.runtime import arguments, files
from stance_jax.runtime.arguments import Names, Pairs
from stance_jax.runtime.errors import StanceError
from stance_jax.runtime.log import log, noting_warnings
from stance_jax.tables import Frame, ReadOptions, Table

if TYPE_CHECKING:
    from stance_jax.estimates.rows import Choice


def _opened(given: Any, options: ReadOptions, **flags: Any) -> "tuple[Table, Choice]":
    from stance_jax.estimates.rows import Choice

    flags["label_map"] = arguments.pairs("label_map", flags["label_map"])
    choice = Choice(**flags)
    return Table(given, choice.columns, options, is_checked=False), choice  # One pass is enough.


def score(
    input: Frame | str | Path,
    *,
    gold_column: str = "label",
    predicted_column: str = "prediction",
    by: str = "",
    label_map: Pairs | None = None,
    probability_column: str = "",
    cluster_column: str = "",
    encoding: str = "utf-8",
    sheet: str = "",
    quoting: bool = True,
) -> dict[str, Any]:
    """Compares predictions with gold labels; with `by`, also in each group of that column."""
    from stance_jax.estimates import rows, scoring

    table, choice = _opened(
        input,
        ReadOptions(encoding, sheet, quoting),
        gold_column=gold_column,
        predicted_column=predicted_column,
        by=by,
        label_map=label_map,
        probability_column=probability_column,
        cluster_column=cluster_column,
    )
    return scoring.score(rows.read(table, choice))


def shares(
    input: Frame | str | Path,
    *,
    gold_column: str = "label",
    predicted_column: str = "prediction",
    by: str = "",
    label_map: Pairs | None = None,
    probability_column: str = "",
    cluster_column: str = "",
    time_column: str = "",
    every: str = "",
    date_order: str = "",
    contrast: Names = "",
    borrow_errors: bool = False,
    plot: str | Path = "",
    encoding: str = "utf-8",
    sheet: str = "",
    quoting: bool = True,
) -> dict[str, Any]:
    """Each label's share with a 95% interval, corrected for the classifier's errors."""
    from stance_jax.estimates import rows
    from stance_jax.estimates import shares as estimator

    picture = arguments.plot(plot)
    table, choice = _opened(
        input,
        ReadOptions(encoding, sheet, quoting),
        gold_column=gold_column,
        predicted_column=predicted_column,
        by=by,
        label_map=label_map,
        probability_column=probability_column,
        cluster_column=cluster_column,
        time_column=time_column,
        every=every,
        date_order=date_order,
    )
    found = rows.read(table, choice)
    found = found[found.has_prediction()]
    result = estimator.shares(found, split_names(contrast), borrow_errors)
    if picture:
        from stance_jax.estimates import shares_plot

        draw = shares_plot.draw_trend if found.periods.names else shares_plot.draw_groups
        draw(result, found, picture)
    return result


def regress(
    input: Frame | str | Path,
    formula: str,
    *,
    family: str = "linear",
    gold_column: str = "label",
    predicted_column: str = "prediction",
    by: str = "",
    label_map: Pairs | None = None,
    probability_column: str = "",
    cluster_column: str = "",
    encoding: str = "utf-8",
    sheet: str = "",
    quoting: bool = True,
) -> dict[str, Any]:
    """A label's regression on covariates, corrected for the classifier's errors."""
    from stance_jax.estimates import regression, rows
    from stance_jax.estimates.formulas import Formula

    arguments.require_one_of(regression.FAMILIES, family=family)
    table, choice = _opened(
        input,
        ReadOptions(encoding, sheet, quoting),
        gold_column=gold_column,
        predicted_column=predicted_column,
        by=by,
        label_map=label_map,
        probability_column=probability_column,
        cluster_column=cluster_column,
    )
    terms = Formula(formula, table)
    found = rows.read(table, choice, terms.columns)
    return regression.of_formula(found, found.has_prediction(), terms, family)


def report(
    input: Frame | str | Path,
    output: str | Path,
    *,
    title: str = "Stance report",
    text_column: str = "text",
    gold_column: str = "label",
    predicted_column: str = "prediction",
    by: str = "",
    label_map: Pairs | None = None,
    probability_column: str = "",
    cluster_column: str = "",
    time_column: str = "",
    every: str = "",
    date_order: str = "",
    contrast: Names = "",
    borrow_errors: bool = False,
    formula: str = "",
    family: str = "linear",
    errors: int = 10,
    record: str | Path = "",
    encoding: str = "utf-8",
    sheet: str = "",
    quoting: bool = True,
) -> Path:
    """Writes the figures, tables, scores and a methods paragraph as one HTML file."""
    from stance_jax.estimates import regression
    from stance_jax.estimates.report import findings, sections

    arguments.require_one_of(regression.FAMILIES, family=family)
    arguments.require_at_least(0, errors=errors)
    if (path := files.on_disk(output)).suffix.lower() not in (".html", ".htm"):
        raise StanceError(f"The output {path} must end in .html.")
    kept = files.on_disk(record) if record else None
    asked = findings.Asked(
        text_column, split_names(contrast), borrow_errors, formula, family, errors, kept
    )
    with noting_warnings() as cautions:
        table, choice = _opened(
            input,
            ReadOptions(encoding, sheet, quoting),
            gold_column=gold_column,
            predicted_column=predicted_column,
            by=by,
            label_map=label_map,
            probability_column=probability_column,
            cluster_column=cluster_column,
            time_column=time_column,
            every=every,
            date_order=date_order,
        )
        page = sections.page_of(findings.gather(table, choice, asked))
    with files.whole(path) as draft:
        draft.write_text(page.html(title, list(dict.fromkeys(cautions))), encoding="utf-8")
    log.info(f"Wrote {path}.")
    return path
