"""What a metric is: a formula over the statistics of one model in one segment."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Literal, Protocol, TypeVar, cast

import polars as pl

from errframe.exceptions import ErrframeTypeError
from errframe.metrics.estimate import Estimate

Formula = Callable[["Stats"], Estimate]
Goal = Literal["min", "max", "zero"]
Value = TypeVar("Value", Estimate, pl.Expr)

NOT_NEGATIVE = (0.0, math.inf)
AT_MOST_ONE = (-math.inf, 1.0)
FRACTION = (0.0, 1.0)
ANY = (-math.inf, math.inf)


@dataclass(frozen=True, eq=False)
class Scale:
    """A user's column that a metric divides by, in y's unit to this power."""

    column: Any
    power: int

    @property
    def name(self) -> str:
        return f"scale {self.power} {self.column}"


class Stats(Protocol):
    """What a formula may ask for. Weights, missing rows, segments and backends are already handled."""

    @property
    def y(self) -> pl.Expr:
        """Each row's actual."""

    @property
    def pred(self) -> pl.Expr:
        """Each row's point prediction."""

    @property
    def resid(self) -> pl.Expr:
        """y − pred."""

    @property
    def levels(self) -> tuple[float, ...]:
        """The levels of the quantiles that all the models of the call predict."""

    def at_level(self, q: float, *, or_point: bool = False) -> pl.Expr:
        """Each row's predicted quantile. With `or_point`, a model that has none answers with its point."""

    def score(self, metric: Metric) -> Estimate:
        """The value of a metric. Calling the metric asks for this."""

    @property
    def rival(self) -> Stats:
        """The model that this one is compared with, on the same rows."""

    def of_baseline(self, formula: Formula) -> Estimate:
        """The formula with the baseline as the prediction."""

    def mean(self, value: pl.Expr) -> Estimate:
        """The weighted mean over the segment's scored rows."""

    def mean_abs(self, value: pl.Expr, power: int = 1) -> Estimate:
        """The mean of |value| to a power."""

    def var(self, value: pl.Expr) -> Estimate:
        """The variance. It divides by n, and is exactly zero for a constant."""

    def cov(self, first: pl.Expr, second: pl.Expr) -> Estimate:
        """The covariance. It divides by n."""

    def max(self, value: pl.Expr, *, weighted: bool = False) -> Estimate:
        """The largest value or, if `weighted`, the largest product of value and weight."""

    def quantile(self, value: pl.Expr, q: float) -> Estimate:
        """The weighted quantile over the segment's scored rows."""

    def count(self) -> Estimate:
        """The number of scored rows with a weight above zero."""

    def effective_count(self) -> Estimate:
        """Kish's (Σw)² / Σw²: the number of equally weighted rows that would give as precise a mean."""

    def weight(self) -> Estimate:
        """The total weight."""

    def uncovered(self) -> Estimate:
        """The number of rows that lack this prediction, though they have an actual and any rival's."""

    def overall(self, estimate: Estimate) -> Estimate:
        """The sum over all of this model's segments."""

    def on_rows(self, estimate: Estimate) -> pl.Expr:
        """The segment's value on each of its rows. It costs one more pass over the data."""

    def unless(self, row: pl.Expr, estimate: Estimate, warning: str | None = None) -> Estimate:
        """Null for a segment that has such a row. `{rows}` in the warning becomes their count."""

    def refusing(self, row: pl.Expr, estimate: Estimate, message: str) -> Estimate:
        """Raises if there is such a row. `{rows}` in the message becomes their count."""


@dataclass(frozen=True, eq=False)
class Metric:
    """A metric, declared once. Intervals, baselines, units and scorers all follow from this.

    Attributes:
        name: The name of its column.
        formula: Computes it from a segment's statistics.
        doc: Its definition, in a few words.
        unit_power: Multiplying y by k multiplies it by k to this power. None if there is no such rule.
        goal: Whether it is best at its smallest, its largest, or nearest to `target` (`"zero"`). None
            if it only describes.
        bounds: The values that it can take.
        is_mean: It is the mean of a loss on each row, or the root of one, so folds can be pooled.
        root: It is the root of a mean, so pooling and intervals work on its square.
        needs_zero: It needs y to have a true zero, which dates lack.
        scales: Other columns that it reads.
        argument: What it was called with, as text. It tells apart two that share a name.
        target: The best value, if the goal is to be near one.
        combines: It is arithmetic on other metrics, as a skill is. `average` then applies to those.
        pools: It is a total or a part of one, so `average` does not apply to it.
        interval_from: With fewer rows than this it has no interval, since none would keep its level.
    """

    name: str
    formula: Formula = field(repr=False)
    doc: str = ""
    unit_power: float | None = None
    goal: Goal | None = "min"
    bounds: tuple[float, float] = field(default=NOT_NEGATIVE, repr=False)
    is_mean: bool = field(default=False, repr=False)
    root: bool = field(default=False, repr=False)
    needs_zero: bool = field(default=False, repr=False)
    scales: tuple[Scale, ...] = field(default=(), repr=False)
    argument: str = field(default="", repr=False)
    target: float = field(default=0.0, repr=False)
    combines: bool = field(default=False, repr=False)
    pools: bool = field(default=False, repr=False)
    interval_from: int = field(default=0, repr=False)

    @classmethod
    def derived(cls, formula: Formula) -> Metric:
        """A value that a verb works with, and that has no name or range."""
        return cls("", formula, goal=None, bounds=ANY, pools=True)

    @classmethod
    def combined(cls, formula: Formula) -> Metric:
        """As `derived`, for arithmetic on other metrics, such as a difference from the rival's."""
        return cls("", formula, goal=None, bounds=ANY, combines=True)

    @property
    def uses_baseline(self) -> bool:
        return self._needs.baseline

    @property
    def is_scaled(self) -> bool:
        """Whether it rests on errors over a series' own scale."""
        return self._needs.scale

    def badness(self, value: Value) -> Value:
        """A value of this metric, turned so that less is better."""
        if self.goal == "zero":
            return (value - self.target).abs()
        return -1 * value if self.goal == "max" else value

    def __call__(self, stats: Stats) -> Estimate:
        if not hasattr(stats, "score"):
            raise ErrframeTypeError(
                f"{self.name} takes no argument. Pass it in `metrics` without calling it."
            )
        return stats.score(self)

    def alias(self, name: str) -> Metric:
        """The same metric, with another name for its column."""
        return replace(self, name=name, argument="")

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle  # formulas are lambdas, which pickle refuses

        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return _unpickled, (cloudpickle.dumps(values),)

    @cached_property
    def _needs(self) -> _Needs:
        needs = _Needs()
        needs.score(self)
        return needs


def _unpickled(values: bytes) -> Metric:
    import pickle

    return Metric(**pickle.loads(values))


class _Needs:
    """Stands in for `Stats`, to learn which columns a formula needs before any is read."""

    y = pred = resid = pl.col("value")
    levels = (0.5,)
    baseline = scale = False

    @property
    def rival(self) -> _Needs:
        return self

    def score(self, metric: Metric) -> Estimate:
        self.scale |= any(scale.power for scale in metric.scales)
        return metric.formula(cast("Stats", self))

    def of_baseline(self, formula: Formula) -> Estimate:
        self.baseline = True
        return formula(cast("Stats", self))

    def __getattr__(self, name: str) -> Callable[..., object]:
        answer = self.y if name in ("on_rows", "at_level") else Estimate(self.y, {})
        return lambda *_, **__: answer
