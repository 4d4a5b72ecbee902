"""Guards for a test of one model against another in a small segment, whose rows can look alike by chance.

An item that sold nothing for a fortnight shows the same difference in loss every day. The t-test takes that
for certainty. These guards ask instead how the rows would vary if the true difference were zero.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np
import polars as pl

from errframe._engine import passes
from errframe._engine.influence import Evaluated
from errframe._engine.lookup import attach
from errframe._engine.plan import Plan
from errframe._engine.uncertainty import FEW, Array, Flags, Positions, Uncertainty
from errframe._frames.rows import totals
from errframe._input.models import Model
from errframe._input.sample import Sample


def count_non_zero(plan: Plan) -> str:
    """The statistic that counts actuals other than zero."""
    return plan.count(pl.col("y").fill_nan(0) != 0)


class PairedTests:
    """The tests of one table of segments."""

    def __init__(
        self, plan: Plan, sample: Sample, table: pl.DataFrame, estimates: Sequence[Evaluated]
    ) -> None:
        self._plan, self._sample, self._table = plan, sample, table
        self._names = sorted({name for estimate in estimates for name in estimate.influence.sums})

    def guarded(self, estimate: Evaluated, error: Uncertainty) -> Uncertainty:
        on_sales = self._with_more_sales(estimate, error)
        null_se = np.fmax(on_sales, self._like_other_segments(estimate, error, np.fmax(error.se, on_sales)))
        return replace(error, null_se=np.where(null_se > 0, null_se, 0.0))

    def _like_other_segments(self, estimate: Evaluated, error: Uncertainty, se: Array) -> Array:
        """Noise makes up as much of a small segment's mean squared difference as it does on average."""
        whole = np.hypot(error.se, estimate.value / np.sqrt(error.rows))
        noise = np.minimum(se / whole, 1.0) ** 2
        known = np.isfinite(noise)
        typical = np.bincount(self._models, np.where(known, noise, 0.0)) / np.bincount(self._models, known)
        return np.where(error.rows < FEW, whole * np.sqrt(typical[self._models]), 0.0)

    def _with_more_sales(self, estimate: Evaluated, error: Uncertainty) -> Array:
        """Add the variance of as many more non-zero actuals as would cancel the difference.

        For outcomes of zero or one, this is close to Wilson's score test.
        """
        if self._sample.layout.rival is None or not self._sparse.any():
            return np.zeros_like(error.se)
        on_sale = estimate.value + estimate.scale * estimate.of(self._sums_on_sales)
        added = np.sqrt(np.abs(estimate.value)) * np.sqrt(np.abs(on_sale) / error.rows)
        contrary = np.sign(on_sale) != np.sign(estimate.value)
        return np.where(self._sparse & contrary, np.hypot(error.se, added), 0.0)

    @cached_property
    def _models(self) -> Positions:
        """Which model each row of the table belongs to, so that no test depends on another model."""
        return self._sample.layout.model_numbers(self._table).to_numpy().astype(np.intp)

    @cached_property
    def _non_zero(self) -> Array:
        return self._table[count_non_zero(self._plan)].to_numpy()

    @cached_property
    def _sparse(self) -> Flags:
        """Segments with many zeros and few other actuals, if any segment shows what those are like."""
        rows = self._table[self._plan.rows].to_numpy()
        return np.asarray((self._non_zero < FEW) & (self._non_zero <= 0.9 * rows) & self._non_zero.any())

    @cached_property
    def _sums_on_sales(self) -> pl.DataFrame:
        """Each segment's sums if every actual were a typical sale above the rival's prediction.

        The typical sale is Σy² / Σy. A segment that has only zeros borrows it from the others.
        """
        sample, table, y = self._sample, self._table, pl.col("y").fill_nan(0)
        rows = attach(sample.rows, table, sample.keys, [])
        sums = totals(rows, ["segment"], squares=(y * y.abs()).sum(), size=y.abs().sum()).sort("segment")
        own = (sums["squares"] / sums["size"]).fill_nan(None)
        others = own.filter(self._sparse).median()
        sales = table.with_columns(sale=own.fill_null(own.median() if others is None else others))
        rival = cast("Model", sample.layout.rival)
        expected = pl.col(rival.column("point") or rival.prediction.columns[-1]).clip(lower_bound=0.0)
        on_sales = replace(sample, rows=attach(sample.rows, sales, sample.keys, ["sale"]))
        return passes.cells(
            self._plan, on_sales.with_columns(y=expected + pl.col("sale")), table, [], self._names
        )
