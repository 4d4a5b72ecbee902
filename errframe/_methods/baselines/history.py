"""The past of each series, in order, so that any observation can be reached by its position."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
import polars as pl

from errframe._methods.baselines.learning import looked_up


@dataclass(frozen=True, eq=False)
class History:
    """Observations without missing values or repeats, each series in one run and in order of time.

    Attributes:
        names: The keys of each series. Its position here is its number.
        starts: The position of each series' first observation.
        source_rows: Where each observation is in the rows that it was read from, if they were in
            another order.
        lags: Each season's lags, once they are found.
    """

    time: pl.Series
    y: pl.Series
    names: pl.DataFrame
    starts: pl.Series
    source_rows: pl.Series | None = None
    lags: dict[Any, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.time)

    @cached_property
    def lengths(self) -> pl.Series:
        return self.starts.shift(-1, fill_value=len(self)) - self.starts

    @cached_property
    def series(self) -> pl.Series:
        """Each observation's series."""
        numbers = np.arange(len(self.starts), dtype=np.uint32)
        return pl.Series(np.repeat(numbers, self.lengths.to_numpy())).set_sorted()

    @cached_property
    def step_range(self) -> tuple[int, int]:
        """The least and the most time from one observation of a series to its next."""
        return value_range(self.steps(self.time))

    def steps(self, values: pl.Series) -> pl.Series:
        """The change since the observation before, or null at the start of a series."""
        return values.diff().scatter(self.starts, None)

    def previous(self) -> pl.Series:
        """The position of the observation before each, or null at the start of a series."""
        return pl.int_range(-1, len(self) - 1, eager=True).scatter(self.starts, None)

    def shifted(self, values: pl.Series, lag: int) -> pl.Series:
        """The value of `lag` observations earlier in the same series, or null."""
        lag = min(lag, len(self))
        firsts = pl.int_ranges(self.starts, self.starts + self.lengths.clip(upper_bound=lag), eager=True)
        return values.shift(lag).scatter(firsts.explode(empty_as_null=False), None)

    def totals(self, values: pl.DataFrame) -> pl.DataFrame:
        """Each column's sum over each series."""
        starts = self.starts.to_numpy()
        return pl.DataFrame({each.name: np.add.reduceat(each.to_numpy(), starts) for each in values})

    def running_sums(self, values: pl.DataFrame) -> pl.DataFrame:
        """Each column's cumulative sum within each series."""
        if self.lengths.n_unique() != 1:
            return values.select(pl.all().cum_sum().over(pl.lit(self.series)))
        # Series of one length are the rows of a matrix, which spares the work for each group.
        shape = (len(self.starts), -1)
        return pl.DataFrame(
            {each.name: each.to_numpy().reshape(shape).cumsum(axis=1).ravel() for each in values}
        )

    def series_of(self, rows: pl.DataFrame) -> pl.Series:
        """Each row's series, or null if it has no history."""
        numbers = pl.int_range(len(self.starts), dtype=pl.UInt32, eager=True).alias("series")
        return looked_up(rows, pl.DataFrame([*self.names, numbers]), self.names.columns)["series"]

    def latest(self, series: pl.Series, limit: pl.Series) -> pl.Series:
        """The position of each series' last observation that is not after `limit`, or null."""
        first, last = self.time.gather(self.starts), self.time.gather(self.starts + self.lengths - 1)
        start, (least, most) = self.starts.gather(series), self.step_range
        asked = pl.DataFrame({"limit": limit, "first": first.gather(series), "last": last.gather(series)})
        since_first = pl.col("limit").clip(upper_bound="last") - pl.col("first")
        elapsed = asked.select(pl.when(pl.col("limit") >= pl.col("first")).then(since_first)).to_series()
        if least == most:
            return start + elapsed // least
        line = self._end_to_end
        return last_up_to(line, line.gather(start) + elapsed)

    def in_source_order(self, values: pl.Series) -> pl.Series:
        """One value for each observation, in the order of the rows that the history was read from."""
        return values if self.source_rows is None else values.clone().scatter(self.source_rows, values)

    @cached_property
    def _end_to_end(self) -> pl.Series:
        """The times of all series laid end to end, so that one binary search serves them all."""
        steps = self.steps(self.time).fill_null(1)
        overflows = steps.cast(pl.Float64).sum() > 2**62
        return (steps.cast(pl.Int128) if overflows else steps).cum_sum()


def read_history(
    rows: pl.DataFrame, keys: Sequence[str], deduplicate: Callable[[pl.DataFrame], pl.DataFrame]
) -> History:
    """Put rows with `keys`, `time` and `y` in order. If they are already, nothing is copied."""
    if rows["time"].has_nulls():
        rows = rows.drop_nulls("time")
    history = _by_series(rows, keys)
    if history.step_range[0] < 0:
        history = _by_time(history)
    if history.step_range[0] == 0:
        return read_history(deduplicate(rows), keys, deduplicate)
    if history.y.is_nan().any():
        return read_history(rows.filter(pl.col("y").is_not_nan()), keys, deduplicate)
    return history


def value_range(steps: pl.Series) -> tuple[int, int]:
    """The least and the most. With no steps at all, any one size will do."""
    return (cast("int", steps.min()), cast("int", steps.max())) if steps.count() else (1, 1)


def last_up_to(ordered: pl.Series, values: pl.Series) -> pl.Series:
    """The position of the last element that is not above each value, or null."""
    found = ordered.search_sorted(values, side="right").cast(pl.Int64) - 1
    return only_where((found >= 0) & values.is_not_null(), found)


def only_where(condition: pl.Series, values: pl.Series) -> pl.Series:
    """The values, and null where the condition fails or is null."""
    return values.zip_with(condition.fill_null(False), values.clear(1))


def _by_series(rows: pl.DataFrame, keys: Sequence[str]) -> History:
    time, y = rows["time"].rechunk(), rows["y"].rechunk()
    if not keys:
        return History(time, y, pl.DataFrame(), pl.Series([0] if rows.height else [], dtype=pl.Int64))
    # Test whether each series is one run of rows. The first rows alone usually show if it is not.
    for part in (rows.select(keys).head(50_000), rows.select(keys)):
        changes = part.select(pl.any_horizontal(pl.all().ne_missing(pl.all().shift()))).to_series()
        starts = (changes.scatter(0, True) if part.height else changes).arg_true().cast(pl.Int64)
        names = part[starts]
        if names.n_unique() < names.height:
            break
    else:
        return History(time, y, names, starts)
    groups = rows.select(keys).with_row_index("row").group_by(keys, maintain_order=True).agg("row")
    order, lengths = groups["row"].explode(empty_as_null=False), groups["row"].list.len().cast(pl.Int64)
    return History(
        time.gather(order), y.gather(order), groups.drop("row"), lengths.cum_sum() - lengths, order
    )


def _by_time(history: History) -> History:
    table = pl.DataFrame({"series": history.series, "time": history.time})
    order = table.select(pl.arg_sort_by("series", "time")).to_series()
    source_rows = order if history.source_rows is None else history.source_rows.gather(order)
    return replace(
        history, time=history.time.gather(order), y=history.y.gather(order), source_rows=source_rows
    )
