"""Single rows that distort a segment: a row of totals, or one that holds most of the loss."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from errframe._engine.lookup import attach
from errframe._input.cases import Cases
from errframe._input.names import as_raw
from errframe._methods.losses.pointwise import RowLoss
from errframe.metrics import Metric
from errframe.metrics.estimate import Estimate
from errframe.metrics.metric import Formula, Stats

# Each figure of a published table is rounded on its own, so its total is near the sum rather than equal.
_SUM_TOLERANCE = 0.005


def contribution(cases: Cases, losses: Sequence[RowLoss]) -> pl.Expr:
    """Each row's weighted squared error or, under a loss that allows for size, that loss."""
    y, pred, loss = pl.col("y"), pl.col("pred"), losses[-1]
    value = loss.of(y, pred).fill_null(0) if loss.allows_for_size else (y - pred) ** 2
    return cases.layout.weighed(value)


def statistics(cases: Cases, losses: Sequence[RowLoss]) -> dict[str, Metric]:
    """The metrics that point to such rows. Totals ignore the weights, as a row of totals would."""

    def total(s: Stats, value: pl.Expr) -> Estimate:
        return s.mean(value * (1 / pl.col("weight")) if cases.layout.weighted else value) * s.weight()

    def over_total(name: str) -> Formula:
        value = pl.col(as_raw(name))
        return lambda s: s.max(value.abs()) / total(s, value).abs()

    formulas: dict[str, Formula] = {
        "largest": lambda s: s.max(contribution(cases, losses)),
        "largest_share": lambda s: s.max(contribution(cases, losses)) / total(s, contribution(cases, losses)),
        "top_y": over_total("y"),
        "top_pred": over_total("pred"),
    }
    return {name: Metric.derived(formula) for name, formula in formulas.items()}


def has_totals_row() -> pl.Expr:
    """Whether the largest actual is the sum of the others. The fewer they are, the better it must match."""
    parts = pl.col("count") * (1 - pl.col("zero_share")) - 1
    off_y, off_pred = (2 * (2 * pl.col(name) - 1).abs() for name in ("top_y", "top_pred"))
    in_y, in_pred = off_y < _SUM_TOLERANCE, off_pred < _SUM_TOLERANCE
    # The total of the actuals also counts rows that lack a prediction, and so are not scored.
    is_loose_match = in_y | (in_pred & (off_y < 0.5) & (pl.col("dropped") > 0))
    return (
        (in_y & in_pred & (parts >= 4)) | ((off_y < 1e-9) & (parts >= 8)) | (is_loose_match & (parts >= 20))
    )


def largest_rows(cases: Cases, segments: pl.DataFrame, size: pl.Expr) -> pl.DataFrame:
    """The position, actual and prediction of the row with the largest `size`, in each of these segments."""
    rows = attach(cases.within(segments).rows, segments, cases.keys, ["index"])
    position = pl.col("row") if "row" in rows.schema else pl.lit(None)
    shown = {"row": position.cast(pl.Int64), "row_y": pl.col("y"), "row_pred": pl.col("pred")}

    def largest(part: pl.LazyFrame) -> pl.LazyFrame:
        return part.group_by("index").agg(pl.col(*shown).max_by("size"), pl.max("size"))

    return rows.reduce(lambda part: largest(part.select("index", **shown, size=size)), largest).drop("size")
