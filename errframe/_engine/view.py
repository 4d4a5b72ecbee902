"""One model as a formula sees it. Weights, masks and stabilisation are applied here, and nowhere else."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import cast

import polars as pl

from errframe._engine.plan import Factor, Notice, Plan, Product, product
from errframe._input.models import Layout, Model
from errframe.metrics.estimate import Estimate
from errframe.metrics.metric import Formula, Metric


@dataclass(frozen=True)
class Stabilisation:
    """Raw sums are fastest, and nearly always accurate. Where they are not, these cost a pass each.

    Attributes:
        centred: Subtract the segment's mean before squaring.
        scaled: Divide by the segment's largest value before taking powers.
    """

    centred: bool = False
    scaled: bool = False


@dataclass(frozen=True)
class QuantileTerm:
    """A quantile, as a key of a gradient. `View.slopes` turns it into a mean once an interval needs that."""

    statistic: str
    q: float
    value: pl.Expr = field(compare=False)

    def at(self, plan: Plan, q: pl.Expr) -> str:
        """The statistic for the same values at another level, which is fixed for each segment."""
        own = plan.quantiles[self.statistic]
        return plan.quantile(own.value, q, own.weight)


@dataclass(frozen=True, eq=False)
class View:
    """Implements `Stats` by adding to a plan.

    Attributes:
        model: Whose rows are scored, and whose prediction unless a rival or the baseline is in view.
        constant: The segment's own mean or median, when that is in view as the baseline.
    """

    plan: Plan
    layout: Layout
    model: Model
    stabilisation: Stabilisation = Stabilisation()
    for_inference: bool = False
    constant: pl.Expr | None = None
    is_baseline: bool = False

    @property
    def y(self) -> pl.Expr:
        return pl.col("y")

    @cached_property
    def pred(self) -> pl.Expr:
        return pl.col(self.model.point) if self.constant is None else self.constant

    @cached_property
    def resid(self) -> pl.Expr:
        return self.y - self.pred

    @property
    def levels(self) -> tuple[float, ...]:
        return self.layout.shared_levels()

    def at_level(self, q: float, *, or_point: bool = False) -> pl.Expr:
        # A baseline without quantiles is a point mass: all its quantiles are that point.
        if self.constant is not None or ((or_point or self.is_baseline) and not self.model.prediction.levels):
            return self.pred
        return pl.col(self.model.quantile(q))

    @property
    def rival(self) -> View:
        return self._of(cast("Model", self.layout.rival))

    def score(self, metric: Metric) -> Estimate:
        return metric.formula(self)

    def of_baseline(self, formula: Formula) -> Estimate:
        baseline, view = self.layout.baseline, replace(self, is_baseline=True)
        if isinstance(baseline, Model):
            return formula(view._of(baseline))
        if baseline == "median":
            return formula(replace(view, constant=self.on_rows(self.quantile(self.y, 0.5))))
        mean = self.mean(self.y).value
        if self.stabilisation.centred:
            # The mean of a constant must be that constant, to the last bit.
            mean = mean.clip(-self.max(-self.y).value, self.max(self.y).value)
        own_mean = replace(view, constant=self.plan.fix(mean))
        spread = own_mean.mean_abs(own_mean.resid).value
        self.plan.suspects.append((spread > 0) & (spread < 1e-7 * own_mean.pred.abs()))
        estimate = formula(own_mean)
        if not self.for_inference or estimate.gradient is None:
            return estimate
        # The mean is itself estimated. This term is zero, but carries that into the gradient.
        step = pl.max_horizontal(1e-6 * (self.max(self.y).value - own_mean.pred), 1e-14 * own_mean.pred.abs())
        nudged = replace(own_mean, constant=self.plan.fix(own_mean.pred + step))
        slope = (formula(nudged).value - estimate.value) / (nudged.pred - own_mean.pred)
        return estimate + Estimate(self.plan.fix(slope.fill_nan(0).fill_null(0)), {}) * self.mean(
            own_mean.resid
        )

    def mean(self, value: pl.Expr) -> Estimate:
        return self._mean((value, 1, True))

    def mean_abs(self, value: pl.Expr, power: int = 1) -> Estimate:
        return self._mean((value, power, False))

    def var(self, value: pl.Expr) -> Estimate:
        value = self._centred(value)
        square, mean = self.mean_abs(value, 2), self.mean(value)
        variance = square - self._product_of_means(mean, mean)
        cancelled = variance.value < 1e-5 * square.value
        self.plan.suspects.append(cancelled & (pl.col(self.total(degree=0)) > 1))
        return variance.where(variance.value > 1e-9 * square.value, 0.0)

    def cov(self, first: pl.Expr, second: pl.Expr) -> Estimate:
        first, second = self._centred(first), self._centred(second)
        means = self._product_of_means(self.mean(first), self.mean(second))
        return self._mean((first, 1, True), (second, 1, True)) - means

    def max(self, value: pl.Expr, *, weighted: bool = False) -> Estimate:
        if weighted:
            value = self.layout.weighed(value)
        return Estimate(pl.col(self.plan.add("max", self._or_null(value).max())), None)

    def quantile(self, value: pl.Expr, q: float) -> Estimate:
        weight = self.plan.atom(pl.col("weight")) if self.layout.weighted else None
        name = self.plan.quantile(self._or_null(value.cast(pl.Float64)).meta.output_name(), q, weight)
        if not self.for_inference or q in (0, 1):
            return Estimate(pl.col(name), None)
        return Estimate(pl.col(name), {QuantileTerm(name, q, value): pl.lit(1.0)})

    def count(self) -> Estimate:
        return Estimate(self.plan.fix(pl.col(self.total(degree=0)).cast(pl.Float64)), {})

    def effective_count(self) -> Estimate:
        weight = pl.col(self.total()).cast(pl.Float64)
        return Estimate(self.plan.fix(weight * (weight / pl.col(self.total(degree=2)))), {})

    def weight(self) -> Estimate:
        return Estimate(self.plan.fix(pl.col(self.total()) * self._weight[1]), {})

    def uncovered(self) -> Estimate:
        lacks = self.model.is_missing
        if self.layout.rival is not None:
            lacks &= self.layout.rival.prediction.is_present
        return Estimate(pl.col(self.plan.count(lacks)), None)

    def overall(self, estimate: Estimate) -> Estimate:
        return Estimate(self.layout.within_model(estimate.value.fill_nan(0).sum()), None)

    def on_rows(self, estimate: Estimate) -> pl.Expr:
        return self.plan.fix(estimate.value)

    def unless(self, row: pl.Expr, estimate: Estimate, warning: str | None = None) -> Estimate:
        return self._null_where(row, estimate, warning, refuses=False)

    def refusing(self, row: pl.Expr, estimate: Estimate, message: str) -> Estimate:
        if not self.is_baseline:
            return self._null_where(row, estimate, message, refuses=True)
        # A baseline that a loss cannot score, such as a naive zero, must not stop the models being scored.
        notice = f"The baseline has no score where this holds: {message}" if self.constant is None else None
        return self._null_where(row, estimate, notice, refuses=False)

    def scored(self) -> str:
        """The statistic that counts scored rows, whatever their weight."""
        return self.plan.rows if self.model.mask is None else self.plan.count(pl.col(self.model.mask))

    def total(self, factors: Product = (), degree: int = 1) -> str:
        """The statistic Σ weight^degree · factors."""
        factors = product(factors, *[self._weight[0]] * degree)
        if factors:
            return self.plan.sum(factors)
        return self.plan.rows if self._counts is None else self.plan.count(self._counts)

    def largest(self, factor: Factor) -> pl.Expr:
        """The largest weight · factor of any row, for a factor without a sign."""
        if not self.layout.weighted:
            return pl.col(self.plan.add("max", pl.col(factor.atom).abs().max())) ** factor.power
        return pl.col(self.plan.add("max", (factor.expression() * self._weight[0][0].expression()).max()))

    def share_below(self, term: QuantileTerm) -> Estimate:
        return self.mean(term.value <= self.plan.fix(pl.col(term.statistic)))

    def slopes(self, estimate: Estimate) -> dict[Product, pl.Expr]:
        """The estimate's derivative by each mean, with quantiles as means too."""
        linear = Estimate(pl.lit(0.0), {})
        for key, slope in (estimate.gradient or {}).items():
            mean = (
                self._as_mean(key)
                if isinstance(key, QuantileTerm)
                else Estimate(pl.lit(0.0), {key: pl.lit(1.0)})
            )
            linear += mean * Estimate(slope, {})
        return cast("dict[Product, pl.Expr]", linear.gradient)

    def expose_gaps(self) -> None:
        """Make sure that a gap in y, the weight or any prediction turns some first-pass sum into NaN."""
        summed = {atom for name in self.plan.names("sum", 0) for atom in self.plan.statistics[name].atoms}
        for model in (self.model, *self.layout.references):
            for column in model.prediction.columns:
                if self._atom(resid := self.y - pl.col(column))[0] not in summed:
                    self.mean(resid)

    def _as_mean(self, term: QuantileTerm) -> Estimate:
        """A quantile moves with the share of rows above it, times the slope of the quantile function.

        The slope is taken over two standard errors of that share on each side.
        """
        reach = 2 * (term.q * (1 - term.q) / self.effective_count().value).sqrt().fill_nan(0.0)
        levels = [(term.q + side * reach).clip(0.0, 1.0) for side in (-1, 1)]
        low, high = (pl.col(term.at(self.plan, level)) for level in levels)
        # Where the quantile ties with all the rows above it, the step to watch is the one below it.
        above = (term.value > self.plan.fix(pl.col(term.statistic))) | (term.value >= self.plan.fix(high))
        return self.mean(above) * Estimate((high - low) / (levels[1] - levels[0]), {})

    def _of(self, other: Model) -> View:
        """Another model's predictions, on this one's rows."""
        return replace(self, model=replace(other, mask=self.model.mask))

    @cached_property
    def _counts(self) -> pl.Expr | None:
        return self.layout.counts(self.model)

    @cached_property
    def _weight(self) -> tuple[Product, pl.Expr]:
        if not self.layout.weighted:
            return (), pl.lit(1.0)
        # A weight that is not above zero becomes NaN, so that the sums trigger the audit.
        weight = pl.col("weight")
        atom, divisor = self._atom(pl.when(weight > 0).then(weight).otherwise(math.nan))
        return (Factor(atom, 1, True),), pl.lit(1.0) if divisor is None else divisor

    def _mean(self, *parts: tuple[pl.Expr, int, bool]) -> Estimate:
        factors, divisors = [], []
        for value, power, signed in parts:
            atom, divisor = self._atom(value)
            factors.append((Factor(atom, power, signed),))
            divisors += [] if divisor is None else [divisor**power]
        key = product(*factors)
        mean = Estimate(pl.col(self.total(key)) / pl.col(self.total()), {key: pl.lit(1.0)})
        for divisor in divisors:
            mean = mean * Estimate(divisor, {})
        return mean

    def _atom(self, value: pl.Expr) -> tuple[str, pl.Expr | None]:
        """The value as an atom that is zero on rows that do not count, and what it was divided by."""
        value, divisor = value.cast(pl.Float64).fill_null(math.nan), None
        if self.stabilisation.scaled:
            largest = self.max(value.abs()).value
            divisor = self.plan.fix(pl.when(largest > 0).then(largest).otherwise(1.0))
            value = value / divisor
        return self.plan.atom(
            value if self._counts is None else pl.when(self._counts).then(value).otherwise(0.0)
        ), divisor

    def _or_null(self, value: pl.Expr) -> pl.Expr:
        return pl.col(self.plan.atom(value if self._counts is None else pl.when(self._counts).then(value)))

    def _centred(self, value: pl.Expr) -> pl.Expr:
        return value - self.on_rows(self.mean(value)) if self._is_centred else value

    @property
    def _is_centred(self) -> bool:
        """Intervals always centre: their higher powers cancel sooner, and centring leaves fewer to sum."""
        return self.stabilisation.centred or self.for_inference

    def _product_of_means(self, first: Estimate, second: Estimate) -> Estimate:
        """Centred means are zero but for rounding, so their product has no slope."""
        return Estimate(first.value * second.value, {}) if self._is_centred else first * second

    def _null_where(
        self, row: pl.Expr, estimate: Estimate, message: str | None, *, refuses: bool
    ) -> Estimate:
        count = self.plan.count(row if self._counts is None else row & self._counts)
        if message is not None:
            self.plan.notices.append(Notice(count, message, refuses))
        return estimate.where(pl.col(count) == 0)
