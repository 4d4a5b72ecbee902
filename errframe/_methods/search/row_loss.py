"""A metric as one loss on each row, so that a search needs only sums."""

from __future__ import annotations

from collections.abc import Mapping
from typing import cast

import polars as pl

from errframe._engine import passes
from errframe._engine.plan import Plan, Product
from errframe._engine.view import View
from errframe._input.cases import Cases
from errframe.exceptions import ErrframeValueError
from errframe.metrics import Metric


def row_loss(cases: Cases, metric: Metric) -> pl.Series:
    """The metric, linearised about the whole frame: a segment is worse where this is larger on average.

    That is exact for a mean, its root, and a ratio of two means. For a goal of zero, larger is in size.
    The unit is the largest loss, so that squares cannot overflow.
    """
    plan = Plan()
    estimate = metric(View(plan, cases.layout, cases.layout.models[0]))
    if estimate.gradient is None or len(estimate.gradient) > 2 or plan.fixed:
        raise ErrframeValueError(
            f"find_segments needs a metric that is built from each row's own loss, but {metric.name} "
            "rests on its segment's size, spread, quantiles or mean. Use one such as 'mae', 'rmse' or 'wape'."
        )
    table = passes.first_pass(plan, cases)
    terms = []
    for factors, slope in cast("Mapping[Product, pl.Expr]", estimate.gradient).items():
        term = pl.lit(table.select(slope).item(), pl.Float64)
        for factor in factors:
            term = term * factor.expression()
        terms.append(term)
    loss = cases.rows.reduce(
        lambda part: part.with_columns(**plan.atoms).select(loss=pl.sum_horizontal(terms))
    )
    unit = pl.col("loss").abs().max() * (-1 if metric.goal == "max" else 1)
    return loss.select((pl.col("loss") / unit).fill_nan(0)).to_series()
