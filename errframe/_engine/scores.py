"""Measured values, and the intervals and tests that follow from their standard errors."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Generic, Literal, Self

import numpy as np
import polars as pl

from errframe._engine import intervals
from errframe._engine.inference import Inferred
from errframe._input.sample import SampleT
from errframe.metrics import Metric


@dataclass(frozen=True, eq=False)
class Scores(Generic[SampleT]):
    """One row for each segment and model.

    Attributes:
        cases: The cases that were scored, audited if that proved necessary.
        table: The segment keys, `model`, `n`, `dropped` and each metric, in the order of results.
        uncertainties: For each name that has an interval, how sure its values are.
        notices: What the user should be told about the rows and these scores.
    """

    cases: SampleT
    table: pl.DataFrame
    metrics: Mapping[str, Metric]
    uncertainties: Mapping[str, Inferred]
    notices: tuple[str, ...] = ()

    def filter(self, condition: pl.Expr) -> Self:
        keep = self.table.select(condition).to_series()
        kept = np.flatnonzero(keep.fill_null(False).to_numpy())
        uncertainties = {name: each.take(kept) for name, each in self.uncertainties.items()}
        return replace(self, table=self.table.filter(keep), uncertainties=uncertainties)

    def interval(self, name: str, level: float) -> tuple[pl.Series, pl.Series]:
        """The two-sided interval, or nulls. A quantile's upper end is infinite if rows are too few."""
        metric, found, value = self.metrics[name], self.uncertainties[name], self.table[name].to_numpy()
        with np.errstate(all="ignore"):
            if found.enclose:
                low, high = found.enclose(level)
            else:
                low, high = intervals.ends(found.shape, metric, value, found.error, level)
        unknown = np.isnan(value) | np.isnan(low) | np.isnan(high) | (found.error.rows < metric.interval_from)
        low, high = (np.where(unknown, np.nan, end.clip(*metric.bounds)) for end in (low, high))
        return pl.Series(low, nan_to_null=True), pl.Series(high, nan_to_null=True)

    def p(self, name: str, side: Literal["both", "above"] = "both") -> pl.Series:
        """The p-value against a true value of zero, for an estimate that can have either sign."""
        found = self.uncertainties[name]
        with np.errstate(all="ignore"):
            p = intervals.p_value(found.shape, self.table[name].to_numpy(), found.error, side)
        return pl.Series(p, nan_to_null=True)


def holm(p: pl.Series) -> pl.Series:
    """Holm's adjustment, over the p-values that exist."""
    value = pl.col("p")
    ranked = p.to_frame("p").with_row_index().sort("p", nulls_last=True)
    adjusted = (value * (value.count() - pl.int_range(pl.len()))).cum_max().clip(upper_bound=1.0)
    return ranked.with_columns(adjusted).sort("index")["p"]
