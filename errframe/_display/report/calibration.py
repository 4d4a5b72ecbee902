"""The section on whether actuals average what the model predicts."""

from __future__ import annotations

from typing import Any

from errframe._display.report.document import Figure, Grid, LeftOut, Section
from errframe._display.report.grids import count_column, label_column, number_column
from errframe._verbs.review import Review
from errframe._verbs.review.gaps import Gaps
from errframe._wording import percent, quantity

_HEADING = "Calibration: is it right on average?"
_FEWEST_ROWS_A_GROUP = 5
# Gaps within this share of the prediction are told by their size, whether or not they are chance.
_SMALL = 0.03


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

    gaps = review.gaps
    sentences += [_gaps(review, gaps), _spread(review, gaps)]
    columns = [
        label_column("Group", table["label"]),
        number_column(target.labelled("Predicted"), table["predicted"]),
        number_column(target.labelled("Actual"), table["actual"], table["predicted"]),
        number_column("Actual ÷ predicted", gaps.table["gap"] + 1)
        if gaps.in_percent
        else number_column("Bias", gaps.table["gap"], table["predicted"]),
        count_column(table["n"]),
    ]
    return Section(_HEADING, [" ".join(filter(None, sentences))], figures=figures, grids=[Grid(columns)])


def _gaps(review: Review, gaps: Gaps) -> str:
    table, apart = gaps.table, gaps.significant
    if gaps.in_percent and 0 < (widest := gaps.widest) < _SMALL:
        return f"In every group, the mean actual is within {percent(widest)} of the mean prediction."
    if table["low"].has_nulls():
        return ""
    interval = f"the {percent(review.calibration.level)} interval of the mean actual"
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


def _spread(review: Review, gaps: Gaps) -> str:
    """Where single rows are mostly luck, this is what shows a model's worth."""
    if not (review.diagnosis.mostly_zero and gaps.actuals_rise):
        return ""
    low, high = (_mean(review, gaps.table.row(end, named=True), "actual") for end in (0, -1))
    return f"It does tell low from high: actuals average {low} in the first group, and {high} in the last."


def _mean(review: Review, row: dict[str, Any], name: str) -> str:
    return quantity(row[name], review.target.unit)
