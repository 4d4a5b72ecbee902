"""What can stand in `by`: columns, bins of a column, and calendar periods."""

from __future__ import annotations

import datetime as dt
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from numbers import Real
from typing import Any

import polars as pl

from errframe._frames.frame import Column, Frame, Ref, is_quantity, kind_of
from errframe._frames.rows import Rows, totals
from errframe._input.bin_edges import bin_ends, bin_index, bin_labels, ordinal, quantile_edges
from errframe._input.numbers import read_number
from errframe._input.request import require_count
from errframe.exceptions import ErrframeTypeError, ErrframeValueError, counted

MOST_BINS = 10_000


@dataclass(frozen=True, eq=False)
class Bins:
    """Ranges of a column. Make them with `errframe.bins`."""

    column: Ref
    q: int
    edges: tuple[Any, ...] | None
    weight: Ref = None

    def read(self, frame: Frame) -> Column:
        column = frame.value(self.column)
        if not is_quantity(column.dtype):
            raise ErrframeTypeError(
                f"ef.bins needs numbers, durations or dates, but column {column.label!r} holds "
                f"{column.dtype.base_type()} values. Convert it, or pass it to `by` as it is."
            )
        return replace(column, must_repeat=True)

    def extra_columns(self, name: str, frame: Frame) -> dict[str, Column]:
        """The further columns that `cut` needs among the rows."""
        return {} if self.weight is None else {f"{name} weight": read_number(frame, self.weight)}

    def cut(self, name: str, column: Column, rows: Rows) -> tuple[pl.Expr, Column]:
        """The bin of each row, and the column that turns it into a label."""
        value = ordinal(name, column.dtype)
        if self.edges is not None:
            edges = self._given_edges(column)
        else:
            edges = quantile_edges(rows, value, self.q, self._checked_weight(name, rows))
        labels = bin_labels(edges, column.dtype)
        names = pl.Series(labels, dtype=pl.Enum(labels))
        return bin_index(value, edges), replace(
            column, restore=names.gather, ends=bin_ends(edges, column.dtype)
        )

    def _checked_weight(self, name: str, rows: Rows) -> pl.Expr | None:
        if self.weight is None:
            return None
        weight = pl.col(f"{name} weight").cast(pl.Float64).fill_nan(None)
        if bad := totals(rows, [], bad=((weight < 0) | weight.is_infinite()).sum()).item():
            raise ErrframeValueError(
                f"The `weight` of ef.bins must be finite and zero or more, but is not in {counted(bad)}."
            )
        return weight

    def _given_edges(self, column: Column) -> list[float]:
        kind = kind_of(column.dtype)
        wanted = {"duration": dt.timedelta, "time": dt.date}.get(kind, Real)
        given = [edge for edge in self.edges or () if edge not in (-math.inf, math.inf)]
        if not all(isinstance(edge, wanted) and edge == edge for edge in given):
            raise ErrframeTypeError(
                f"`edges` for column {column.label!r} must each be a {kind}, not {given!r:.80}."
            )
        edges = [float(edge) if wanted is Real else _ticks(edge, column.dtype) for edge in given]
        if any(low >= high for low, high in pairwise(edges)):
            raise ErrframeValueError(f"`edges` must rise, with none repeated, not {given!r:.80}.")
        return edges


@dataclass(frozen=True, eq=False)
class Period:
    """Calendar periods of a column. Make them with `errframe.period`."""

    column: Ref
    every: str

    def read(self, frame: Frame) -> Column:
        column = frame.clock(self.column)
        if kind_of(column.dtype) != "time" and column.dtype != pl.Null:
            raise ErrframeTypeError(
                f"ef.period needs dates or datetimes, but column {column.label!r} holds "
                f"{column.dtype.base_type()} values. Parse it as a date first."
            )
        return column

    def extra_columns(self, name: str, frame: Frame) -> dict[str, Column]:
        return {}

    def cut(self, name: str, column: Column, rows: Rows) -> tuple[pl.Expr, Column]:
        """The start of each row's period."""
        if kind_of(column.dtype) != "time":  # then it has no values
            dtype = pl.Datetime("us")
            return pl.when(pl.col(name).is_null()).then(pl.lit(None, dtype)), replace(column, dtype=dtype)
        start = pl.col(name).dt.truncate(self.every)
        try:
            pl.LazyFrame({name: pl.Series([0]).cast(column.dtype)}).select(start).collect()
        except pl.exceptions.PolarsError as error:
            cause = str(error).partition("\n")[0]
            raise ErrframeValueError(
                f"Column {column.label!r} cannot be cut every {self.every!r}: {cause}"
            ) from None
        zone = getattr(column.dtype, "time_zone", None)
        if zone not in (None, "UTC") and re.fullmatch(r"(\d+(d|w|mo|q|y))+", self.every):
            # Where clocks go back at one in the morning, a day has two midnights. It starts at the first.
            on_the_clock = start.dt.replace_time_zone(None)
            start = on_the_clock.dt.replace_time_zone(zone, ambiguous="earliest")
        return start, column


By = Ref | Bins | Period | list[Any]


def bins(
    column: Ref, q: int | None = None, *, edges: Iterable[Any] | None = None, weight: Ref = None
) -> Bins:
    """Segment by ranges of a column: `q` quantiles (10 by default), or your own `edges`.

    Bins are closed on the right and open at both ends, so no row is lost. Tied quantiles are merged.

    Args:
        column: Numbers, durations or dates.
        q: How many bins, with equally many rows in each.
        edges: Where to cut, instead.
        weight: A column such as exposure. The `q` bins then hold equal weight.

    Examples:
        >>> df = pl.DataFrame({"area": [40, 60, 90], "y": [5, 6, 9], "p": [4, 6, 6]})
        >>> df.err.summary("y", "p", by=ef.bins("area", edges=[60]), metrics="mae").rows()
        [('(-inf, 60]', 2, 0.5, 0), ('(60, inf)', 1, 3.0, 0)]
    """
    if q is not None and edges is not None:
        raise ErrframeValueError("ef.bins takes `q` or `edges`, not both.")
    if weight is not None and edges is not None:
        raise ErrframeValueError("`weight` decides where ef.bins cuts, so it has no use beside `edges`.")
    if isinstance(edges, str) or not isinstance(edges, Iterable | None):
        raise ErrframeTypeError(
            f"`edges` must be a list of values, not {edges!r}. For a number of bins, use `q`."
        )
    found = Bins(column, 10 if q is None else q, None if edges is None else tuple(edges), weight)
    require_count("q", found.q)
    if max(found.q, len(found.edges or ())) > MOST_BINS:
        raise ErrframeValueError(
            f"ef.bins makes at most {MOST_BINS:,} bins. Group by a rounded column instead."
        )
    return found


def period(column: Ref, every: str) -> Period:
    """Segment by calendar period, in the column's own time zone. Each is labelled by its start.

    Args:
        column: Dates or datetimes.
        every: A polars duration, such as `"1h"`, `"1d"`, `"1w"`, `"1mo"`, `"1q"` or `"1y"`.

    Examples:
        >>> from datetime import date
        >>> df = pl.DataFrame({"day": [date(2024, 1, 5), date(2024, 1, 31)], "y": [5, 6], "p": [4, 9]})
        >>> df.err.summary("y", "p", by=ef.period("day", "1mo"), metrics="mae").rows()
        [(datetime.date(2024, 1, 1), 2, 2.0, 0)]
    """
    if not (isinstance(every, str) and re.fullmatch(r"(0*[1-9]\d*(ns|us|ms|s|m|h|d|w|mo|q|y))+", every)):
        raise ErrframeValueError(
            f"`every` must be a duration such as '1h', '1d', '1w', '1mo' or '1y', not {every!r}."
        )
    return Period(column, every)


def _ticks(edge: dt.date | dt.timedelta, dtype: pl.DataType) -> float:
    series = pl.Series([edge])
    if isinstance(dtype, pl.Datetime) and dtype.time_zone and getattr(edge, "tzinfo", None) is None:
        series = series.cast(pl.Datetime).dt.replace_time_zone(dtype.time_zone, ambiguous="earliest")
    return float(series.cast(dtype).to_physical().item())
