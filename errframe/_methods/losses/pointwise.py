"""The losses that a diagnosis judges by, as a value for each row."""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

import polars as pl

from errframe._engine.measure import measure
from errframe._frames.rows import LocalRows
from errframe._input.models import Layout, Model, Prediction
from errframe._input.names import PRED
from errframe._input.sample import Sample
from errframe.metrics import Metric, mae, mse, rmse
from errframe.metrics.estimate import Estimate
from errframe.metrics.metric import Stats

_ONE_MODEL = (Model(prediction=Prediction.named(PRED)),)


@dataclass(frozen=True, eq=False)
class RowLoss:
    """A metric that is the mean of a loss on each row, or the root of one.

    Attributes:
        stands_for: The stated metric, if that has no loss on each row and this one takes its place.
    """

    metric: Metric
    stands_for: Metric | None = None

    def of(self, y: pl.Expr, pred: pl.Expr) -> pl.Expr:
        """Each row's loss, before any root. Null where it is not defined."""
        value = self.metric.formula(cast("Stats", _OneRow(y, pred))).value
        return value**2 if self.metric.root else value

    @property
    def is_squared_error(self) -> bool:
        return self.metric.formula in (rmse.formula, mse.formula)

    @property
    def allows_for_size(self) -> bool:
        """Whether the same miss counts for less on a larger y, as with a deviance or a scaled error."""
        return self.metric.needs_zero or self.metric.is_scaled


def row_loss(metric: Metric) -> RowLoss:
    """The metric's own loss if it has one, and otherwise the absolute or the squared error."""
    if metric.is_mean and metric.goal == "min":
        return RowLoss(metric)
    return RowLoss(mae if _prefers_the_median(metric) else rmse, metric)


def _prefers_the_median(metric: Metric) -> bool:
    """Whether it scores the median of a skewed y better than the mean."""
    if metric.scales:
        return False
    rows = pl.DataFrame({"y": [1.0, 1.0, 1.0, 9.0] * 2, "pred": [1.0] * 4 + [3.0] * 4})
    sample = Sample(LocalRows.of(rows), Layout(_ONE_MODEL)).segmented(["guess"], guess=pl.col("pred"))
    scores = measure(sample, {"value": metric}).table
    median, mean = scores.select(metric.badness(pl.col("value"))).to_series()
    return median is not None and mean is not None and bool(median < mean)


@dataclass(frozen=True, eq=False)
class _OneRow:
    """The statistics of a segment that has one row, whose means are that row's values."""

    y: pl.Expr
    pred: pl.Expr

    @property
    def resid(self) -> pl.Expr:
        return self.y - self.pred

    def at_level(self, q: float, *, or_point: bool = False) -> pl.Expr:
        return self.pred

    def score(self, metric: Metric) -> Estimate:
        return metric.formula(cast("Stats", self))

    def mean(self, value: pl.Expr) -> Estimate:
        return Estimate(value.cast(pl.Float64), None)

    def mean_abs(self, value: pl.Expr, power: int = 1) -> Estimate:
        return self.mean(value.abs() ** power)

    def unless(self, row: pl.Expr, estimate: Estimate, message: str | None = None) -> Estimate:
        return estimate.where(~row)

    refusing = unless
