"""What `explain_change` found, with the judgements that its account and its chart rest on."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import polars as pl

from errframe._verbs.result import Target
from errframe.metrics import Metric

# A remainder below this share of the change is not worth a sentence.
_LEAST_REMAINDER = 0.2

Pair = tuple[float, float]


class Cause(NamedTuple):
    """A group of rows that accounts for `amount` of the change. Each pair is before and after.

    Attributes:
        kind: Their share changed, or their own error did.
        inside: The metric on those rows, NaN where there are none. For `within`, it is on like rows.
        outside: Likewise on the others.
    """

    kind: Literal["mix", "within"]
    feature: str
    condition: str
    amount: float
    shares: Pair
    inside: Pair
    outside: Pair

    @property
    def differed_before(self) -> bool:
        """Whether much of the gap between these rows and the others was there before the change."""
        before, after = (inside - outside for inside, outside in zip(self.inside, self.outside, strict=True))
        return math.isnan(after) or before * after > after**2 / 3 or abs(before) > abs(after)


@dataclass(frozen=True, eq=False)
class Change:
    """What `explain_change` found. It holds none of the frame's rows.

    Attributes:
        causes: Those beyond chance, the largest first.
        too_dependent: There would be a cause, but for the clusters or periods.
        sides: Before and after, in words.
        shift: The bias on each side, if the model leaning more or less accounts for most of the change.
        second: The other usual loss and its values, if none was stated.
        skipped: Why each other column is no feature.
        shares_are_rows: A level's share is one of the rows, and not of their weights or actuals.
    """

    overall: pl.DataFrame
    features: pl.DataFrame
    table: pl.DataFrame
    causes: Sequence[Cause]
    too_dependent: bool
    sides: tuple[str, str]
    metric: Metric
    shift: Pair | None
    second: tuple[Metric, Pair] | None
    target: Target
    level: float
    skipped: Mapping[str, str]
    shares_are_rows: bool
    notices: Sequence[str]

    @property
    def is_clear(self) -> bool:
        """Whether the change as a whole is beyond chance."""
        p = self.overall["p"].item()
        return p is not None and p < 1 - self.level

    @property
    def remainder(self) -> float | None:
        """What the causes leave of a clear change. None if that is little, or if their features overlap."""
        if not self.is_clear or len({cause.feature for cause in self.causes}) > 1:
            return None
        diff: float = self.overall["diff"].item()
        rest = diff - sum(cause.amount for cause in self.causes)
        return None if rest / diff < _LEAST_REMAINDER else rest

    def is_worse(self, first: float, second: float) -> bool:
        """Whether the second value of the metric is worse than the first."""
        badness = self.metric.badness
        return bool(pl.select(badness(pl.lit(second)) > badness(pl.lit(first))).item())

    def crossed_target(self, cause: Cause) -> bool:
        """Whether a cause's rows went from well off one side of the metric's target to well off the other."""
        (before, after), target = cause.inside, self.metric.target
        return self.metric.goal == "zero" and (target - before) * (after - target) > (after - before) ** 2 / 6

    def steps(self) -> pl.DataFrame:
        """The way from before to after through the feature of the largest cause, or else the first.

        Each step has its `kind`, `condition`, `amount`, `start` and `end`, with `is_cause` and `is_worse`.
        """
        feature = self.causes[0].feature if self.causes else next(iter(self.features["feature"]), None)
        causes = [cause for cause in self.causes if cause.feature == feature]
        before, diff = self.overall.select("before", "diff").row(0)
        steps = [("within", each.condition, each.amount, True) for each in causes if each.kind == "within"]
        if feature is not None:
            mix = self.features.filter(feature=feature)["mix"].item()
            steps.insert(0, ("mix", feature, mix, any(cause.kind == "mix" for cause in causes)))
        rest = ("rest", feature, diff - sum(step[2] for step in steps), False)
        table = pl.DataFrame([*steps, rest], ["kind", "condition", "amount", "is_cause"], orient="row")
        end = before + pl.col("amount").cum_sum()
        start = end - pl.col("amount")
        is_worse = self.metric.badness(end) > self.metric.badness(start)
        return table.with_columns(start=start, end=end, is_worse=is_worse)
