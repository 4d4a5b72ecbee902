"""Which rows are before, and which are after."""

from __future__ import annotations

import datetime as dt
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from errframe._frames.frame import Column, Frame, Ref, is_ordered_category
from errframe._frames.rows import distinct
from errframe._input.cases import Cases, values_of
from errframe._input.segments import Bins, Period
from errframe._wording import key_text
from errframe.exceptions import ErrframeValueError, listed

_MOST_VALUES = 100_000
_PERIOD_FORMATS = {"1w": "the week of %Y-%m-%d", "1mo": "%Y-%m", "1y": "%Y"}


@dataclass(frozen=True, eq=False)
class Over:
    """The column that tells the sides apart. Pass `columns` to `read_cases`."""

    cut: Bins | Period | None
    columns: dict[str, Column]

    @property
    def column(self) -> Column:
        return self.columns["over"]


@dataclass(frozen=True, eq=False)
class Sides:
    """The cases on either side, with the flag `after`.

    Attributes:
        names: Each side in words.
        value_count: How many values of `over` the two have together.
    """

    cases: Cases
    names: tuple[str, str]
    value_count: int


def read_over(frame: Frame, over: Ref | Bins | Period) -> Over:
    if over is None:
        raise ErrframeValueError(
            "`over` is needed: a column, ef.period or ef.bins that parts before from after."
        )
    if isinstance(over, Bins | Period):
        return Over(over, {"over": over.read(frame), **over.extra_columns("over", frame)})
    return Over(None, {"over": frame.key(over)})


def two_sides(cases: Cases, over: Over, before: Any, after: Any) -> Sides:
    """From one model's scored rows. Values that have none, such as a week without actuals, do not count."""
    key, column = (
        (pl.col("over"), over.column) if over.cut is None else over.cut.cut("over", over.column, cases.rows)
    )
    cases = cases.with_columns(over=key)
    every = distinct(cases.rows, "over")["over"]
    if len(every) > _MOST_VALUES:
        raise ErrframeValueError(
            f"`over` may have at most {_MOST_VALUES:,} values, but {column.label!r} has {len(every):,}. "
            "Cut it with ef.period or ef.bins."
        )
    keys = every.drop_nulls().sort()
    values = values_of(column, keys)
    has_order = over.cut is not None or _has_order(column, keys, values)
    first, last = (
        None if given is None else _positions(name, given, values, over)
        for name, given in {"before": before, "after": after}.items()
    )
    if first is None or last is None:
        if not has_order:
            raise ErrframeValueError(
                f"The values of {column.label!r} have no order, so `before` and `after` are both needed. "
                f"{_there_are(values)}"
            )
        last = last or [len(values) - 1]
        first = first or [last[0] - 1]
        if first[0] < 0 or (after is None and last[0] in first):
            raise ErrframeValueError(
                f"A change needs two values of {column.label!r} with scored rows, one before the other. "
                f"{_there_are(values)}"
            )
    if shared := sorted({*first} & {*last}):
        raise ErrframeValueError(
            f"`before` and `after` both have {listed(key_text(values[i]) for i in shared)}."
        )

    def among(positions: list[int]) -> pl.Expr:
        return pl.col("over").is_in(keys.gather(positions).implode())

    if len(first) + len(last) < len(every):
        cases = cases.filter(among([*first, *last]))
    return Sides(
        cases.with_columns(after=among(last)),
        (_name(first, values, over, has_order), _name(last, values, over, has_order)),
        len(first) + len(last),
    )


def restates_side(values: pl.Series, after: pl.Series, sides: Sides, *, ordered: bool) -> bool:
    """Whether a feature's value gives away each row's side, as a date does its month.

    Such a feature has no level on both sides, and so nothing to compare.
    """
    rows = pl.DataFrame({"value": values, "after": after}).drop_nulls()
    if rows["after"].n_unique() < 2 or rows.n_unique() > rows["value"].n_unique():
        return False
    # Measurements seldom repeat anyway, so they must also fall into ranges by side.
    return not ordered or len(rows.sort("value")["after"].rle()) <= sides.value_count


def _has_order(column: Column, keys: pl.Series, values: Sequence[Any]) -> bool:
    dtype = column.restore(keys.clear()).dtype
    if is_ordered_category(dtype):
        return True
    return not any(isinstance(value, str | bytes | tuple) for value in values)


def _positions(argument: str, given: Any, values: Sequence[Any], over: Over) -> list[int]:
    known = {_comparable(value): i for i, value in enumerate(values)}
    is_one = (
        isinstance(given, str)
        or not isinstance(given, Iterable)
        or (isinstance(given, tuple) and given in known)
    )
    wanted = [given] if is_one else list(given)
    if not wanted:
        raise ErrframeValueError(f"`{argument}` is empty. {_there_are(values)}")
    positions = set()
    for value in wanted:
        found = _comparable(_as_time(value, values[0], over) if values else value)
        if not isinstance(found, Hashable) or found not in known:
            raise ErrframeValueError(
                f"`{argument}` has {value!r}, but no scored row has that {over.column.label!r}. "
                f"{_there_are(values)}"
            )
        positions.add(known[found])
    return sorted(positions)


def _comparable(value: Any) -> Any:
    """A date equals its midnight, and a time is read on its own clock."""
    if hasattr(value, "start_time"):  # a pandas period
        value = value.start_time
    if isinstance(value, dt.datetime):
        return value.replace(tzinfo=None)
    return dt.datetime.combine(value, dt.time()) if isinstance(value, dt.date) else value


def _as_time(value: Any, example: Any, over: Over) -> Any:
    """Among times, text such as '2024-09' is a time too, and any time in a period stands for it."""
    if not isinstance(_comparable(example), dt.datetime):
        return value
    if isinstance(value, str | np.datetime64):
        with suppress(ValueError):
            value = np.array(value, "datetime64[us]").item()
    if getattr(value, "tzinfo", None) and getattr(example, "tzinfo", None):
        value = value.astimezone(example.tzinfo)
    if isinstance(over.cut, Period) and isinstance(time := _comparable(value), dt.datetime):
        return pl.Series([time]).dt.truncate(over.cut.every).item()
    return value


def _name(positions: Sequence[int], values: Sequence[Any], over: Over, has_order: bool) -> str:
    def text(position: int) -> str:
        value = values[position]
        if isinstance(over.cut, Period) and over.cut.every == "1q":
            return f"{value.year} Q{(value.month + 2) // 3}"
        if isinstance(over.cut, Period) and over.cut.every in _PERIOD_FORMATS:
            return str(value.strftime(_PERIOD_FORMATS[over.cut.every]))
        return key_text(value)

    is_run = has_order and len(positions) > 2 and positions[-1] - positions[0] < len(positions)
    name = (
        f"{text(positions[0])} through {text(positions[-1])}" if is_run else listed(map(text, positions), 3)
    )
    speaks_for_itself = isinstance(_comparable(values[0]), str | dt.datetime) and not isinstance(
        over.cut, Bins
    )
    if isinstance(values[0], bool):
        return f"{over.column.label} = {name}"
    return name if speaks_for_itself else f"{over.column.label} {name}"


def _there_are(values: Sequence[Any]) -> str:
    texts = (repr(value) if isinstance(value, str) else key_text(value) for value in values[:20])
    return f"There are: {listed(texts, of=len(values)) or 'none'}."
