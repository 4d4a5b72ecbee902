"""From columns of any numeric or temporal type to Float64 in the reported unit, with NaN for a gap."""

from __future__ import annotations

import math
import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache

import polars as pl

from errframe._frames.frame import Column, Frame, Ref, is_text, kind_of
from errframe._input.logs import LOGS
from errframe._input.names import as_raw, as_read
from errframe._input.request import Request, ScoreOn
from errframe.exceptions import ErrframeTypeError, ErrframeValueError
from errframe.units import Conversion, conversion

_TICKS_A_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}


def read_number(frame: Frame, ref: Ref, *, temporal: bool = False) -> Column:
    """A column that holds numbers or, if allowed, durations or times. Durations are in seconds."""
    column = frame.value(ref)
    kind = kind_of(column.dtype)
    if kind == "number" or column.dtype in (pl.Boolean, pl.Null):
        return column
    if temporal and kind in ("duration", "time"):
        return replace(column, unit="seconds")
    present = frame.rows({"value": column}).pipe(lambda part: part.drop_nulls())
    seen = present.reduce(lambda part: part.head(1))
    if seen.is_empty():
        return replace(column, dtype=pl.Null())
    if is_text(column.dtype):
        # The value that kept the column from being read as numbers is the one to show.
        number = pl.col("value").cast(pl.String).str.strip_chars().cast(pl.Float64, strict=False)
        seen = pl.concat([present.reduce(lambda part: part.filter(number.is_null()).head(1)), seen])
    example = seen["value"].to_list()[0]
    holds = "text" if frame.kind(ref) == "text" else "values of another type"
    raise ErrframeTypeError(
        f"Column {column.label!r} holds {holds}, such as {example!r:.60}, where numbers are needed. "
        "Convert it to a numeric type first."
    )


@lru_cache(maxsize=1024)
def as_float(name: str, dtype: pl.DataType) -> pl.Expr:
    """The column `name` as Float64, with NaN for a gap. A time counts seconds from the column `origin`."""
    value = pl.col(name)
    if dtype == pl.Null:
        value = pl.when(value.is_null()).then(math.nan)
    elif isinstance(dtype, pl.Duration):
        value = value.to_physical() / _TICKS_A_SECOND[dtype.time_unit]
    elif isinstance(dtype, pl.Datetime):
        # Whole ticks are subtracted first, since Float64 cannot hold a timestamp's nanoseconds.
        ticks = _TICKS_A_SECOND[dtype.time_unit]
        value = (value.to_physical() - pl.col("origin") * ticks) / ticks
    elif dtype == pl.Date:
        value = value.dt.epoch("s") - pl.col("origin")
    return value.cast(pl.Float64).fill_null(math.nan)


@dataclass
class Numbers:
    """The numeric columns of one call.

    A column called `y` is read as `y_in`. `prepare` adds `y_raw`, the same in Float64, and `y`,
    the value to score.
    """

    columns: dict[str, Column] = field(default_factory=dict)
    labels: dict[str, Hashable] = field(default_factory=dict)
    values: dict[str, pl.Expr] = field(default_factory=dict)
    on_scale: list[str] = field(default_factory=list)
    change: Conversion = field(default_factory=Conversion)
    score_on: ScoreOn = "raw"

    @property
    def y_dtype(self) -> pl.DataType:
        """The type that y has in the user's frame."""
        return self.columns[as_read("y")].dtype

    @property
    def are_times(self) -> bool:
        return any(kind_of(column.dtype) == "time" for column in self.columns.values())

    @property
    def has_zero(self) -> bool:
        """Whether a scored value of zero means none, which is not so of logs and times."""
        return self.score_on == "raw" and not self.are_times

    @property
    def unit(self) -> str | None:
        """The unit of a residual. A difference of logs has none."""
        return self.change.label if self.score_on == "raw" else None

    def add(self, name: str, column: Column, *, unit_power: int = 0) -> None:
        """Read a column that is not on y's scale, but may be in a power of its unit."""
        self.columns[as_read(name)] = column
        self.labels[name] = column.label
        raw = pl.col(as_raw(name))
        if (
            unit_power
            and column.unit
            and column.dtype.is_numeric()
            and (unit := self.columns[as_read("y")].unit)
        ):
            raw *= conversion(column.unit, _unit_to_power(unit, unit_power)).factor
        self.values[name] = raw * self._factor() ** unit_power if unit_power else raw

    def add_on_scale(self, name: str, column: Column, own: Conversion) -> None:
        self.add(name, column)
        raw = self.values[name]
        self.values[name] = self.scored(
            raw if (own.factor, own.offset) == (1, 0) else raw * own.factor + own.offset
        )
        self.on_scale.append(name)

    def scored(self, value: pl.Expr) -> pl.Expr:
        """A value in y's unit, converted and on the scale of scoring."""
        if self.change.factor != 1 or self.change.rate is not None:
            value = value * self._factor()
        if self.change.offset:
            value = value + self.change.offset
        return value if self.score_on == "raw" else LOGS[self.score_on].of(value)

    def prepare(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        raw = [
            as_float(as_read(name), self.columns[as_read(name)].dtype).alias(as_raw(name))
            for name in self.labels
        ]
        return rows.with_columns(raw).with_columns(value.alias(name) for name, value in self.values.items())

    def _factor(self) -> pl.Expr:
        if self.change.rate is None:
            return pl.lit(self.change.factor)
        # A bad rate becomes a gap, which sends the call to the audit that refuses it.
        rate = pl.col(as_raw("rate"))
        return pl.when(rate > 0).then(rate * self.change.factor).otherwise(math.nan)


def read_numbers(request: Request, refs: Mapping[str, Ref]) -> Numbers:
    """Read columns that share y's scale, y first."""
    columns = {name: read_number(request.frame, ref, temporal=True) for name, ref in refs.items()}
    typed = [column for column in columns.values() if column.dtype != pl.Null]
    first = typed[0] if typed else columns["y"]
    for name, column in columns.items():
        # A baseline of plain numbers is in y's unit, as with_baseline makes it.
        in_unit_of_y = name == "baseline" and column.dtype.is_numeric() and first.dtype.is_numeric()
        if (
            column in typed
            and _type_text(column) != _type_text(first)
            and not (in_unit_of_y and column.unit is None)
        ):
            raise ErrframeTypeError(
                f"Column {first.label!r} holds {_type_text(first)}, but {column.label!r} holds "
                f"{_type_text(column)}. Convert one of them, so that they can be subtracted."
            )
    numbers = Numbers(change=conversion(unit_of(first, request.unit), request.to), score_on=request.score_on)
    if numbers.change.rate is not None:
        numbers.add("rate", read_number(request.frame, numbers.change.rate))
    for name, column in columns.items():
        own = Conversion() if column.unit in (None, first.unit) else conversion(column.unit, first.unit)
        numbers.add_on_scale(name, column, own)
    if numbers.are_times and request.score_on != "raw":
        raise needs_zero(f"score_on={request.score_on!r}", first.label)
    return numbers


def unit_of(column: Column, stated: str | None) -> str | None:
    """The unit that the user stated, which must agree with any that the column carries."""
    if column.unit is None or stated is None:
        return stated if column.unit is None else column.unit
    change = conversion(column.unit, stated)
    if (change.factor, change.offset) != (1, 0):
        raise ErrframeValueError(
            f"Column {column.label!r} carries its own unit, and is read in {column.unit}. "
            f"Pass to={stated!r} in place of unit={stated!r}."
        )
    return stated


def needs_zero(what: str, label: Hashable) -> ErrframeTypeError:
    return ErrframeTypeError(
        f"{what} needs y to have a true zero, but {label!r} holds dates or times. "
        "Subtract a start time from y and the predictions to get durations."
    )


def _unit_to_power(unit: str, power: int) -> str:
    """A unit as pint writes it, such as `meter / second ** 2`, to a power."""
    term = r"([^\W\d]\w*)(?: \*\* ([\d.]+))?"
    return unit if power == 1 else re.sub(term, lambda m: f"{m[1]} ** {float(m[2] or 1) * power:g}", unit)


def _type_text(column: Column) -> str:
    if kind_of(column.dtype) == "time":
        return "times with a zone" if getattr(column.dtype, "time_zone", None) else "times without a zone"
    if column.dtype == pl.Duration:
        return "durations"
    return "plain numbers" if column.unit is None else "numbers with a unit"
