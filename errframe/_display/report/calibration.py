"""The section on whether actuals average what the model predicts."""

from __future__ import annotations

from typing import Any

import polars as pl

from errframe._display.report.document import Figure, Grid, LeftOut, Section
from errframe._display.report.grids import count_column, label_column, number_column
from errframe._verbs.review import Review
from errframe._wording import percent, quantity

_HEADING = "Calibration: is it right on average?"
_FEWEST_ROWS_A_GROUP = 5
# Gaps within this share of the prediction are told by their size, whether or not they are chance.
_SMALL = 0.03
_ACTUAL, _PREDICTED = pl.col("actual"), pl.col("predicted")


def section(review: Review) -> Section | LeftOut:
    table, target = review.calibration.table, review.target
    if table.height < 2:
        return LeftOut(_HEADING, "its predictions are too much alike to sort into groups")
    if review.accuracy.n < _FEWEST_ROWS_A_GROUP * table.height:
        return LeftOut(_HEADING, "there are too few rows")
    sentences = [f"The rows are sorted by prediction into {table.height} groups."]
    figures = [Figure("Mean actual against mean prediction", review.calibration)]
    if target.are_times:
        return Section(_HEADING, sentences, figures=figures)

    in_percent = review.accuracy.relative is not None and bool((table["predicted"] > 0).all())
    gap = _ACTUAL / _PREDICTED - 1 if in_percent else _ACTUAL - _PREDICTED
    table = table.with_columns(gap=gap)
    sentences += [_gaps(review, table, in_percent=in_percent), _spread(review, table)]
    columns = [
        label_column("Group", table["label"]),
        number_column(target.labelled("Predicted"), table["predicted"]),
        number_column(target.labelled("Actual"), table["actual"], table["predicted"]),
        number_column("Actual ÷ predicted", table["gap"] + 1)
        if in_percent
        else number_column("Bias", table["gap"], table["predicted"]),
        count_column(table["n"]),
    ]
    return Section(_HEADING, [" ".join(filter(None, sentences))], figures=figures, grids=[Grid(columns)])


def _gaps(review: Review, table: pl.DataFrame, *, in_percent: bool) -> str:
    widest_first = table.sort(pl.col("gap").abs(), descending=True, maintain_order=True)
    if in_percent and 0 < (widest := abs(widest_first["gap"][0])) < _SMALL:
        return f"In every group, the mean actual is within {percent(widest)} of the mean prediction."
    if table["low"].has_nulls():
        return ""
    interval = f"the {percent(review.calibration.level)} interval of the mean actual"
    apart = widest_first.filter(~_PREDICTED.is_between(pl.col("low"), pl.col("high")))
    if apart.is_empty():
        return f"In every group, the mean prediction is within {interval}."
    row = apart.row(0, named=True)
    there = (
        f"it predicts {_mean(review, row, 'predicted')}, and actuals average {_mean(review, row, 'actual')}"
    )
    if apart.height == 1 and not review.diagnosis.curved:
        return f"In all groups but one, the mean prediction is within {interval}. One could be chance."
    if apart.height == 1:
        return f"Only in group {row['label']} is the mean prediction outside {interval}: {there}."
    count = "every group" if apart.height == table.height else f"{apart.height} groups"
    worst = f"It is furthest off in group {row['label']}: {there}."
    return f"In {count}, the mean prediction is outside {interval}. {worst}"


def _spread(review: Review, table: pl.DataFrame) -> str:
    """Where single rows are mostly luck, this is what shows a model's worth."""
    first, last = (table.row(end, named=True) for end in (0, -1))
    if (
        not review.diagnosis.mostly_zero
        or None in (first["high"], last["low"])
        or first["high"] >= last["low"]
    ):
        return ""
    low, high = (_mean(review, row, "actual") for row in (first, last))
    return f"It does tell low from high: actuals average {low} in the first group, and {high} in the last."


def _mean(review: Review, row: dict[str, Any], name: str) -> str:
    return quantity(row[name], review.target.unit)
