"""What the engine scores: any rows that have the columns a formula asks for."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self, TypeVar

import polars as pl

from errframe._frames.frame import Column
from errframe._frames.rows import Rows
from errframe._input.models import Layout


@dataclass(frozen=True)
class Average:
    """Score each series on its own, and take the mean.

    Attributes:
        series: The keys that identify a series.
        weighted: Each series counts by the column `average_weight`.
        scaled_only: Only metrics with a scale are averaged, and the others pool rows.
    """

    series: tuple[str, ...]
    weighted: bool = False
    scaled_only: bool = False


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows, and how to score them.

    Attributes:
        by: The keys of the segments.
        cluster: The keys of rows that are not independent.
        time: The user's column that is read as `time`. A backtest's rows have `cutoff` beside it.
        notices: What the user should be told about these rows.
    """

    rows: Rows
    layout: Layout = field(default_factory=Layout)
    by: tuple[str, ...] = ()
    cluster: tuple[str, ...] = ()
    time: Column | None = None
    average: Average | None = None
    notices: tuple[str, ...] = ()

    @property
    def keys(self) -> list[str]:
        """What to group by, to score each model in each segment."""
        return [*self.by, *self.layout.model_keys]

    @property
    def is_dependent(self) -> bool:
        """Whether the rows have clusters or an order in time, which tests must allow for."""
        return bool(self.cluster) or self.time is not None

    def with_columns(self, **columns: pl.Expr) -> Self:
        return replace(self, rows=self.rows.pipe(lambda part: part.with_columns(**columns)))

    def filter(self, condition: pl.Expr) -> Self:
        return replace(self, rows=self.rows.pipe(lambda part: part.filter(condition)))

    def segmented(self, by: Iterable[str] = (), **keys: pl.Expr) -> Self:
        """The same rows in other segments, whose keys may be computed here."""
        return replace(self.with_columns(**keys) if keys else self, by=tuple(by))

    def as_one_segment(self) -> Self:
        """The same rows without any key, even one that tells models apart."""
        return replace(self, by=(), layout=replace(self.layout, model_keys=()))

    def pooled(self) -> Self:
        """The same rows, with no averaging over series."""
        return replace(self, average=None)

    def within(self, segments: pl.DataFrame) -> Self:
        """The rows of the segments in a table."""
        if not (keys := self.keys):
            return self
        wanted = segments.select(keys).lazy()
        return replace(
            self, rows=self.rows.pipe(lambda part: part.join(wanted, keys, "semi", nulls_equal=True))
        )


SampleT = TypeVar("SampleT", bound=Sample)
