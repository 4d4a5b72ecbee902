"""Times and cutoffs of any type, from two frames, as Int64 ticks on one line."""

from __future__ import annotations

import datetime as dt
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal, cast

import polars as pl

from errframe._frames.frame import Column, Frame, Ref, is_quantity, is_text, kind_of
from errframe._input.matching import comparable
from errframe._input.names import as_read
from errframe._input.sources import Reader, Source
from errframe._methods.baselines.learning import Learning
from errframe.exceptions import ErrframeTypeError


@dataclass(frozen=True)
class Timeline:
    """What the ticks mean.

    Attributes:
        label: The label of the column of times.
        dtype: The type of the first column of times that is not all null.
        time_unit: The length of a tick, unless the times are whole numbers.
        offset: The seconds by which a clock with a fixed offset is ahead of UTC.
    """

    label: Hashable
    dtype: pl.DataType
    time_unit: Literal["us", "ns"]
    dates_only: bool
    offset: int

    @property
    def kind(self) -> str:
        return kind_of(self.dtype)

    @property
    def zone(self) -> str | None:
        return getattr(self.dtype, "time_zone", None)

    @property
    def changes_clocks(self) -> bool:
        return self.zone not in (None, "UTC")

    @property
    def second(self) -> int:
        return 10**9 if self.time_unit == "ns" else 10**6

    @property
    def day(self) -> int:
        return 86_400 * self.second

    def clock(self, ticks: pl.Series) -> pl.Series:
        """The ticks that the local clock shows."""
        if not self.changes_clocks:
            return ticks + self.offset * self.second if self.offset else ticks
        return ticks.cast(pl.Datetime(self.time_unit, self.zone)).dt.replace_time_zone(None).to_physical()

    def of_dates(self, ticks: pl.Series, value: pl.Expr) -> pl.Series:
        """An expression of the local `date`. It is computed once for each day, since calendars are slow."""
        days = self.clock(ticks) // self.day
        first, last = (cast("int", end or 0) for end in (days.min(), days.max()))
        if last - first >= len(days):
            return days.cast(pl.Date).to_frame("date").select(value).to_series()
        dates = pl.select(date=pl.int_range(first, last + 1).cast(pl.Date))
        return dates.select(value).to_series().gather(days - first)


def read_cutoff(learning: Learning, cutoff: Ref) -> Ref:
    """The given cutoff. The default is a column named `cutoff`, so that forgetting it cannot leak."""
    frame = learning.target.frame
    is_default = cutoff is None and frame.has("cutoff") and not frame.same("cutoff", learning.request.time)
    return "cutoff" if is_default else cutoff


def add_times(learning: Learning, cutoff: Ref, *, of_target: bool = True) -> Timeline:
    """Read the training rows' `time`, and the target's `time` and `cutoff`."""
    time = learning.request.time
    if time is None:
        raise ErrframeTypeError("`time` is needed: name the column of dates, datetimes or whole numbers.")
    wanted = [(learning.train, "time", time)]
    columns = [_read(*wanted[0])]
    if of_target and learning.has_train:
        # It goes first, since days are counted on the target's clock.
        wanted.insert(0, (learning.target, "time", time))
        columns.insert(0, _read(*wanted[0]))
    if cutoff is not None:
        wanted.append((learning.target, "cutoff", cutoff))
        columns.append(_read(*wanted[-1]))
    typed = [i for i, column in enumerate(columns) if column.dtype != pl.Null] or [0]
    first, (source, _, ref) = columns[typed[0]], wanted[typed[0]]
    timeline = Timeline(
        first.label,
        first.dtype,
        "ns" if any(getattr(column.dtype, "time_unit", None) == "ns" for column in columns) else "us",
        all(columns[i].dtype == pl.Date for i in typed),
        _fixed_offset(source.frame, ref, first),
    )
    for (source, name, _), column in zip(wanted, columns, strict=True):
        _require_alike(first, column, name)
        _add_ticks(source.reader, name, column, timeline)
    return timeline


def _read(source: Source, name: str, ref: Ref) -> Column:
    if isinstance(ref, dt.date) and not source.frame.has(ref):
        raise ErrframeTypeError(f"`{name}` names a column. Add {ref} to the frame as one, and name that.")
    with source.reader.naming_train():
        column = source.frame.value(ref)
        if is_quantity(column.dtype):
            return column
        holds = "text" if is_text(column.dtype) else f"{column.dtype} values"
        raise ErrframeTypeError(
            f"`{name}` column {column.label!r} holds {holds}, from which distances in time cannot be told. "
            "Parse it as dates, or number the periods."
        )


def _require_alike(time: Column, other: Column, name: str) -> None:
    try:
        comparable(name, time, other)
    except ErrframeTypeError:
        if name == "time":
            raise
        raise ErrframeTypeError(
            f"`cutoff` column {other.label!r} holds {other.dtype} values, which cannot be set against the "
            f"{time.dtype} values of {time.label!r}. Give both the same type."
        ) from None


def _add_ticks(reader: Reader, name: str, column: Column, timeline: Timeline) -> None:
    value, dtype = pl.col(as_read(name)), column.dtype
    if dtype.is_temporal():
        if dtype == pl.Date:
            value = value.cast(pl.Datetime(timeline.time_unit), strict=False)
        reader.add(name, column, value.dt.cast_time_unit(timeline.time_unit).to_physical())
        return
    reader.add(name, column, value.cast(pl.Int64, strict=False))
    if dtype not in (pl.Int64, pl.Int32, pl.UInt32, pl.Null):
        message = (
            f"`{name}` column {column.label!r} has fractional, infinite or huge values ({{rows}}). "
            "Count time in whole numbers, or use dates."
        )
        reader.refusals[message] = value.cast(pl.Float64).fill_nan(None).ne_missing(pl.col(name))


def _fixed_offset(frame: Frame, ref: Ref, column: Column) -> int:
    """The seconds that a fixed offset is ahead of UTC. polars drops it, but months depend on it."""
    if getattr(column.dtype, "time_zone", None) != "UTC" or (clock := frame.clock(ref)).dtype == column.dtype:
        return 0
    ahead = pl.col("clock").dt.epoch("s") - pl.col("utc").dt.epoch("s")
    found = frame.rows({"clock": clock, "utc": column}).reduce(lambda rows: rows.select(ahead.max()))
    return int(found.max().item() or 0)
