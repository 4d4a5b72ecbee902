"""Scores under names of a review's own choosing, and one prediction's against another's."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import polars as pl

from errframe._input.cases import Cases
from errframe._verbs.compare import ROUNDING
from errframe._verbs.result import Result
from errframe._verbs.summary import summary
from errframe.metrics import Metric

LEVEL = 0.95


class Score(NamedTuple):
    """A value, and its interval if it has one."""

    value: float
    low: float | None = None
    high: float | None = None

    @classmethod
    def of(cls, row: Mapping[str, Any], name: str) -> Score:
        return cls(row[name], row[f"{name}_low"], row[f"{name}_high"])

    def is_below(self, other: Score) -> bool:
        """Whether its whole interval lies below the other's."""
        return self.high is not None and other.low is not None and self.high < other.low

    def excludes(self, value: float) -> bool | None:
        """None without an interval."""
        return None if self.low is None or self.high is None else not self.low <= value <= self.high


class Pair(NamedTuple):
    """The subject's value of a loss, and another prediction's."""

    metric: Metric
    own: float
    other: float

    @property
    def side(self) -> int:
        """1 if the subject is the better, -1 if the other is, and 0 for a tie."""
        values = pl.Series([self.own, self.other])
        own, other = pl.select(self.metric.badness(pl.lit(values))).to_series()
        if abs(own - other) <= ROUNDING * abs(other):
            return 0
        return 1 if own < other else -1

    @property
    def change(self) -> float | None:
        """The subject's error relative to the other's, if the loss is a size."""
        is_size = self.metric.goal == "min" and self.other > 0 and self.own >= 0
        return self.own / self.other - 1 if is_size else None


@dataclass(frozen=True)
class Contest:
    """The subject against another prediction.

    Attributes:
        pairs: One for each loss that is defined, with the leading one first.
        is_clear: The first difference is more than chance. None if it could not be tested.
    """

    name: str
    pairs: Sequence[Pair]
    is_clear: bool | None
    p: float | None = None

    @property
    def is_split(self) -> bool:
        return {1, -1} <= {pair.side for pair in self.pairs}


def column_of(metric: Metric) -> str:
    """The column of a metric in a review's tables. A user's own name for it might clash with the others."""
    return f"score {metric.name}"


def by_column(metrics: Iterable[Metric]) -> dict[str, Metric]:
    return {column_of(metric): metric for metric in metrics}


def scored(cases: Cases, metrics: Mapping[str, Metric], ci: float | None = LEVEL) -> Result:
    """A summary whose values have these names, each with `_low` and `_high`, if only of nulls."""
    found = summary(cases, list(metrics.values()), ci)
    columns = {
        name + end: pl.col(own + end) if own + end in found.values else pl.lit(None, pl.Float64)
        for own, name in zip(found.metrics, metrics, strict=True)
        for end in ("", "_low", "_high")
    }
    return replace(found, values=found.values.with_columns(**columns), metrics=metrics)
