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
from errframe._engine.influence import Evaluated, count_non_zero
from errframe._engine.lookup import attach
from errframe._engine.plan import Plan
from errframe._engine.uncertainty import FEW, Array, Flags, Positions, Uncertainty
from errframe._engine.variance import Cells, of_rows
from errframe._frames.rows import totals
from errframe._input.models import Model
from errframe._input.sample import Sample

# So many small segments show how skewed their rows are. With under a tenth of that, it matters little.
_PROBED = 300


class PairedTests:
    """The tests of one table of segments."""

    def __init__(
        self, plan: Plan, sample: Sample, table: pl.DataFrame, estimates: Sequence[Evaluated]
    ) -> None:
        self._plan, self._sample, self._table = plan, sample, table
        self._names = sorted({name for estimate in estimates for name in estimate.influence.sums})
        self._counts = sorted({estimate.influence.count for estimate in estimates})

    def guarded(self, estimate: Evaluated, error: Uncertainty) -> Uncertainty:
        error = self._moderated(estimate, error)
        on_sales = self._with_more_sales(estimate, error)
        null_se = np.fmax(on_sales, self._like_other_segments(estimate, error, np.fmax(error.se, on_sales)))
        null_se = np.where(null_se > 0, null_se, 0.0)
        return replace(error, null_se=null_se * self._for_skewness(estimate, error, null_se))

    def _moderated(self, estimate: Evaluated, error: Uncertainty) -> Uncertainty:
        """A week of periods has three degrees of freedom, too few to single out one segment among many.

        So it borrows as many again from the others: how far their periods raise the variance of their rows.
        This is Smyth's (2004) moderated test, but it never lowers a standard error.
        """
        is_short = (error.df == 3) & (error.blocks < 14)
        if self._sample.time is None or not self._sample.by or is_short.sum() < 10:
            return error
        rows = of_rows(estimate).se
        raised = np.where(is_short, (error.se / rows) ** 2, np.nan)
        borrowed = np.hypot(error.se, rows * np.sqrt(self._typical(raised))) / np.sqrt(2)
        known = np.isfinite(raised)
        is_lent = known & (np.bincount(self._models, known)[self._models] >= 10)
        return replace(error, se=np.fmax(error.se, borrowed), df=2 * error.df).where(is_lent, error)

    def _for_skewness(self, estimate: Evaluated, error: Uncertainty, null_se: Array) -> Array:
        """A factor on the standard error, for a segment that may lack the rare rows that would cancel it.

        Among hundreds of segments a test is decided far out in the tail, where skewness counts. One segment
        is too small to show it, so it is the mean over many. The multiple was tuned by simulation.
        """
        factor = np.ones_like(null_se)
        z = np.where((error.rows < FEW) & (null_se > 0), estimate.value / null_se, 0.0)
        if self._sample.layout.rival is None or not ((np.abs(z) > 2) & ~self._sparse).any():
            return factor
        if 10 * self._probed.sum() < _PROBED:
            return factor
        alike = Cells(self._sums_of_like_rows, estimate.influence.count, len(z))
        rows = alike.column(estimate.influence.count)
        psi = estimate.of(alike.sums, alike.segment) / rows
        skew = alike.total(rows * psi**3) / alike.total(rows * psi**2) ** 1.5 * np.sqrt(alike.total(rows))
        against = -np.clip(self._typical(np.where(self._probed, skew, np.nan)), -1, 1) * z
        # Where most segments lie well on the other side of zero, few of them can cross it by chance.
        above = self._typical(np.where(error.rows < FEW, z > 0, np.nan))
        near = np.minimum(2 * np.where(z > 0, above, 1 - above), 1.0)
        return np.where(self._sparse, factor, 1 + 0.4 * near * np.fmax(against / np.sqrt(error.rows), 0.0))

    def _like_other_segments(self, estimate: Evaluated, error: Uncertainty, se: Array) -> Array:
        """Noise makes up as much of a small segment's mean squared difference as it does on average."""
        whole = np.hypot(error.se, estimate.value / np.sqrt(error.rows))
        noise = np.minimum(se / whole, 1.0) ** 2
        return np.where(error.rows < FEW, whole * np.sqrt(self._typical(noise)), 0.0)

    def _typical(self, values: Array) -> Array:
        """The mean of the finite values of each model's segments."""
        known = np.isfinite(values)
        means = np.bincount(self._models, np.where(known, values, 0.0)) / np.bincount(self._models, known)
        return np.asarray(means[self._models])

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
    def _probed(self) -> Flags:
        """The first small segments of each model."""
        small = pl.DataFrame({"small": self._table[self._plan.rows] < FEW, "model": self._models})
        first = pl.col("small") & (pl.col("small").cum_sum().over("model") <= _PROBED)
        return small.select(first).to_series().to_numpy()

    @cached_property
    def _sums_of_like_rows(self) -> pl.DataFrame:
        """The sums of the probed segments, for each distinct actual and set of predictions."""
        sample, layout = self._sample, self._sample.layout
        marked = attach(sample.rows, self._table.with_columns(probed=self._probed), sample.keys, ["probed"])
        probed = replace(sample, rows=marked.pipe(lambda part: part.filter("probed")))
        models = [*layout.models, cast("Model", layout.rival)]
        within = list(dict.fromkeys(["y", *(name for model in models for name in model.prediction.columns)]))
        return passes.cells(self._plan, probed, self._table, within, sorted({*self._names, *self._counts}))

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
