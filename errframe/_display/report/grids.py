"""Columns of numbers and labels, written out for the report's tables."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import polars as pl

from errframe._display.report.document import Bar, Grid
from errframe._display.report.phrases import heading_of
from errframe._display.text import TextColumn
from errframe._verbs.result import Target
from errframe._verbs.review.scores import column_of
from errframe._wording import NOT_DEFINED, key_text, percent, rounded, shortened
from errframe.metrics import Metric
from errframe.metrics.words import words


def label_column(header: str, texts: Iterable[str], most: int = 40) -> TextColumn:
    return TextColumn(shortened(header, 40), [shortened(text, most) for text in texts], numeric=False)


def count_column(n: pl.Series) -> TextColumn:
    return TextColumn("Rows", [f"{count:,}" for count in n])


def percent_column(
    header: str, values: pl.Series, *, signed: bool = False, minor: bool = False
) -> TextColumn:
    """Percentages with as many decimals each, so that they line up."""
    middle = values.filter(values != 0).abs().median()
    if not isinstance(middle, float) or middle < 0.001 or (values.abs() > 1e6).any():
        return TextColumn(header, [percent(value) for value in values], minor=minor)
    decimals = 1 if middle < 0.1 else 0

    def text(value: float) -> str:
        shown = round(100 * value, decimals) + 0.0
        return f"{'+' if signed and shown > 0 else ''}{shown:,.{decimals}f}%"

    return TextColumn(
        header, [NOT_DEFINED if value is None else text(value) for value in values], minor=minor
    )


def number_column(
    header: str, values: pl.Series, like: pl.Series | None = None, *, minor: bool = False
) -> TextColumn:
    """Numbers rounded alike, to the decimal that leaves the middle one of `like` about three digits."""
    like = values if like is None else like
    middle = like.filter(like != 0).abs().median()
    if not isinstance(middle, float) or middle < 1e-4 or (values.abs() > 1e15).any():
        return TextColumn(header, [rounded(value) for value in values], minor=minor)
    decimals = max(2 - math.floor(math.log10(2 * middle)), 0)
    texts = [
        NOT_DEFINED if value is None else f"{round(value, decimals) + 0.0:,.{decimals}f}" for value in values
    ]
    return TextColumn(header, texts, minor=minor)


def metric_column(
    metric: Metric,
    values: pl.Series,
    target: Target,
    header: str | None = None,
    like: pl.Series | None = None,
    *,
    minor: bool = False,
) -> TextColumn:
    """A metric's values, under its plain name and unit unless there is another `header`."""
    plain = words(metric)
    if plain.in_percent:
        return percent_column(header or plain.heading, values, signed=metric.goal == "zero", minor=minor)
    header = header or heading_of(metric, target)
    return number_column(header, values, like, minor=minor)


def value_column(header: str, values: pl.Series) -> TextColumn:
    """A user's own values. Whole numbers may be years or identifiers, so they stay as they are."""
    if values.dtype == pl.Datetime:
        # Series methods read some names as patterns.
        values = values.alias("").dt.replace_time_zone(None).dt.truncate("1s")

    def text(value: object) -> str:
        if isinstance(value, float) and not value.is_integer():
            return rounded(value, 4)
        return NOT_DEFINED if value is None else shortened(key_text(value), 24)

    return TextColumn(shortened(header, 24), [text(value) for value in values], values.dtype.is_numeric())


def with_bars(
    parts: Sequence[tuple[list[TextColumn], pl.DataFrame]], metric: Metric, reference: float | None = None
) -> list[Grid]:
    """Grids with bars for a metric, all on one scale. An interval that runs past it is cut off.

    Each table has the metric with its interval, and marks the bars that are `stressed`. A bar starts
    at zero, so negative values get none.
    """
    value, low, high = (pl.col(column_of(metric) + end) for end in ("", "_low", "_high"))
    values = pl.concat(table[column_of(metric)] for _, table in parts).drop_nulls().to_list()
    if not values or min(values) < 0:
        return [Grid(columns) for columns, _ in parts]
    room = 1.1 * max(*values, reference or 0) or 1.0
    scaled = [(end / room * 100).clip(0, 100).round(1) for end in (value.fill_null(0), low, high)]
    line = None if reference is None else round(100 * reference / room, 1)
    return [
        Grid(columns, [Bar(*row) for row in table.select(*scaled, "stressed").rows()], line)
        for columns, table in parts
    ]


def intervals_note(grids: Sequence[Grid], level: float) -> str:
    """What the lines on the bars are, if there are any."""
    ends = [bar.high for grid in grids for bar in grid.bars if bar.high is not None]
    if not ends:
        return ""
    cut = ", cut off at the right edge" if 100 in ends else ""
    return f"Thin lines are {percent(level)} intervals{cut}."
