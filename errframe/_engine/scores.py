"""Measured values, and the intervals and tests that follow from their standard errors."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Generic, Literal, Self

import numpy as np
import polars as pl

from errframe._engine.inference import Array, Uncertainty
from errframe._input.sample import SampleT
from errframe.metrics import Metric


@dataclass(frozen=True, eq=False)
class Scores(Generic[SampleT]):
    """One row for each segment and model.

    Attributes:
        cases: The cases that were scored, audited if that proved necessary.
        table: The segment keys, `model`, `n`, `dropped` and each metric, in the order of results.
        uncertainties: For each name that has an interval, one uncertainty for each kind of dependence.
        notices: What the user should be told about the rows and these scores.
    """

    cases: SampleT
    table: pl.DataFrame
    metrics: Mapping[str, Metric]
    uncertainties: Mapping[str, list[Uncertainty]]
    notices: tuple[str, ...] = ()

    def filter(self, condition: pl.Expr) -> Self:
        keep = self.table.select(condition).to_series()
        uncertainties = {
            name: [Uncertainty(*(part[keep.to_numpy()] for part in uncertainty)) for uncertainty in each]
            for name, each in self.uncertainties.items()
        }
        return replace(self, table=self.table.filter(keep), uncertainties=uncertainties)

    def interval(self, name: str, level: float) -> tuple[pl.Series, pl.Series]:
        """The two-sided interval. With both clusters and periods, the wider."""
        metric, value = self.metrics[name], self.table[name].to_numpy()

        def end(uncertainty: Uncertainty, side: int) -> Array:
            reach = uncertainty.beyond_rounding(value) * _unskewed(
                -side * _t_quantile(uncertainty.df, (1 + level) / 2), uncertainty.skew
            )
            if metric.root and metric.bounds[0] >= 0:
                # The root of that end of the square's interval.
                return np.asarray(np.sqrt(value) * np.sqrt(np.maximum(value - 2 * reach, 0.0)))
            return np.asarray(value - reach)

        low, high = (
            _series(
                np.clip(
                    widest.reduce([end(uncertainty, side) for uncertainty in self.uncertainties[name]]),
                    *metric.bounds,
                )
            )
            for side, widest in ((-1, np.fmin), (1, np.fmax))
        )
        return low, high

    def p(self, name: str, side: Literal["both", "above"] = "both") -> pl.Series:
        """The p-value against a true value of zero. With both clusters and periods, the larger."""
        from scipy.special import stdtr

        value = self.table[name].to_numpy()

        def test(uncertainty: Uncertainty) -> Array:
            with np.errstate(all="ignore"):
                t = value / np.maximum(uncertainty.beyond_rounding(value), np.finfo(float).tiny)
            return np.asarray(
                2 * stdtr(uncertainty.df, -np.abs(t)) if side == "both" else stdtr(uncertainty.df, -t)
            )

        return _series(np.fmax.reduce([test(uncertainty) for uncertainty in self.uncertainties[name]]))


def holm(p: pl.Series) -> pl.Series:
    """Holm's adjustment, over the p-values that exist."""
    value = pl.col("p")
    ranked = p.to_frame("p").with_row_index().sort("p", nulls_last=True)
    adjusted = (value * (value.count() - pl.int_range(pl.len()))).cum_max().clip(upper_bound=1.0)
    return ranked.with_columns(adjusted).sort("index")["p"]


def _series(values: Array) -> pl.Series:
    return pl.Series(np.where(np.isfinite(values), values, np.nan), nan_to_null=True)


def _t_quantile(df: Array, q: float) -> Array:
    from scipy.special import stdtrit

    distinct, position = np.unique(df, return_inverse=True)
    return np.asarray(stdtrit(distinct, q)[position])


def _unskewed(t: Array, skew: Array) -> Array:
    """The inverse of Hall's (1992) transformation, which takes the skewness out of a t statistic."""
    shifted = t - skew / 6
    root = np.cbrt(1 + skew * shifted)
    return np.asarray(3 * shifted / (root * root + root + 1))
