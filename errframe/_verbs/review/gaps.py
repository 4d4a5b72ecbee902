"""How far the mean actual is from the mean prediction, in each range of the predictions."""

from __future__ import annotations

from dataclasses import dataclass

import polars as pl

from errframe._verbs.charts.calibration import Calibration
from errframe._verbs.review.scores import Score


@dataclass(frozen=True, eq=False)
class Gaps:
    """A calibration of means, judged.

    Attributes:
        table: The calibration's, with each group's `gap`.
        in_percent: The gaps are shares of the prediction, rather than differences.
    """

    table: pl.DataFrame
    in_percent: bool

    @classmethod
    def of(cls, calibration: Calibration, *, is_amount: bool) -> Gaps:
        table, actual, predicted = calibration.table, pl.col("actual"), pl.col("predicted")
        in_percent = is_amount and bool((table["predicted"] > 0).all())
        gap = actual / predicted - 1 if in_percent else actual - predicted
        return cls(table.with_columns(gap=gap), in_percent)

    @property
    def widest(self) -> float:
        return float(self.table.select(pl.col("gap").abs().max()).item())

    @property
    def significant(self) -> pl.DataFrame:
        """The groups whose mean prediction is outside the interval of the mean actual, widest gap first."""
        outside = self.table.filter(~pl.col("predicted").is_between(pl.col("low"), pl.col("high")))
        return outside.sort(pl.col("gap").abs(), descending=True, maintain_order=True)

    @property
    def actuals_rise(self) -> bool:
        """Whether the mean actual is clearly higher in the last group than in the first."""
        first, last = (Score(*self.table.select("actual", "low", "high").row(end)) for end in (0, -1))
        return first.is_below(last)
