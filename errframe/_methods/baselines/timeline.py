"""Times and cutoffs of any type, from two frames, as Int64 ticks on one line."""

from __future__ import annotations

import datetime as dt
from dataclasses import dataclass
from typing import Literal

import polars as pl

from errframe._frames.frame import Column, Frame, Ref, kind_of
from errframe._input.matching import comparable
from errframe._methods.baselines.evidence import Evidence, Reading
from errframe.exceptions import ErrframeTypeError


@dataclass(frozen=True)
class Timeline:
    """What the ticks mean.

    Attributes:
        time: The column of times, or the first of them that has a type.
        unit: The length of a tick, unless the times are whole numbers.
        offset: The seconds by which a clock with a fixed offset is ahead of UTC.
    """

    time: Column
    unit: Literal["us", "ns"]
    dates_only: bool
    offset: int

    @property
    def kind(self) -> str:
        return kind_of(self.time.dtype)

    @property
    def zone(self) -> str | None:
        return _zone(self.time)

    @property
    def second(self) -> int:
        return 10**9 if self.unit == "ns" else 10**6

    def local(self, ticks: pl.Expr) -> pl.Expr:
        """The time that the local clock shows."""
        time = (ticks + self.offset * self.second).cast(pl.Datetime(self.unit, self.zone))
        return time.dt.replace_time_zone(None)


def add_times(evidence: Evidence, cutoff: Ref, *, of_rows: bool) -> Timeline:
    """Read the known rows' `time`, the frame's `cutoff` if any and, if `of_rows`, the frame's `time`."""
    time, asking, known = evidence.request.time, evidence.asking, evidence.known
    if time is None:
        raise ErrframeTypeError("`time` is needed: name the column of dates, datetimes or whole numbers.")
    wanted = [(asking, "time", time)] * (of_rows and known.is_train) + [(known, "time", time)]
    wanted += [(asking, "cutoff", cutoff)] * (cutoff is not None)
    columns = [_read(*each) for each in wanted]
    typed = [i for i, column in enumerate(columns) if column.dtype != pl.Null] or [0]
    first, (reading, _, ref) = columns[typed[0]], wanted[typed[0]]
    timeline = Timeline(
        first,
        "ns" if any(getattr(column.dtype, "time_unit", None) == "ns" for column in columns) else "us",
        all(columns[i].dtype == pl.Date for i in typed),
        _fixed_offset(reading.frame, ref, first),
    )
    for (reading, name, _), column in zip(wanted, columns, strict=True):
        _require_alike(first, column, name)
        _add_ticks(reading, name, column, timeline)
    return timeline


def _zone(column: Column) -> str | None:
    return getattr(column.dtype, "time_zone", None)


def _read(reading: Reading, name: str, ref: Ref) -> Column:
    if isinstance(ref, dt.date) and not reading.frame.has(ref):
        raise ErrframeTypeError(f"`{name}` names a column. Add {ref} to the frame as one, and name that.")
    with reading.named():
        column = reading.frame.value(ref)
        if kind_of(column.dtype) in ("number", "duration", "time") or column.dtype == pl.Null:
            return column
        holds = "text" if column.dtype in (pl.String, pl.Categorical, pl.Enum) else f"{column.dtype} values"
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


def _add_ticks(reading: Reading, name: str, column: Column, timeline: Timeline) -> None:
    value, dtype = pl.col(f"{name}_in"), column.dtype
    if dtype.is_temporal():
        value = value.cast(pl.Datetime(timeline.unit), strict=False) if dtype == pl.Date else value
        reading.add(name, column, value.dt.cast_time_unit(timeline.unit).to_physical())
        return
    reading.add(name, column, value.cast(pl.Int64, strict=False))
    if dtype not in (pl.Int64, pl.Int32, pl.UInt32, pl.Null):
        message = (
            f"`{name}` column {column.label!r} has fractional, infinite or huge values ({{rows}}). "
            "Count time in whole numbers, or use dates."
        )
        reading.refusals[message] = value.cast(pl.Float64).fill_nan(None).ne_missing(pl.col(name))


def _fixed_offset(frame: Frame, ref: Ref, column: Column) -> int:
    """polars holds a time with a fixed offset as UTC, whose months begin at another moment."""
    if _zone(column) != "UTC" or (clock := frame.clock(ref)).dtype == column.dtype:
        return 0
    ahead = pl.col("clock").dt.epoch("s") - pl.col("utc").dt.epoch("s")
    found = frame.rows({"clock": clock, "utc": column}).reduce(lambda rows: rows.select(ahead.max()))
    return int(found.max().item() or 0)
