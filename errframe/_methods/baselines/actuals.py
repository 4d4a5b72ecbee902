"""Read the training rows' actuals as Float64, and turn predictions back into y's type."""

import polars as pl

from errframe._frames.frame import kind_of
from errframe._input.matching import comparable
from errframe._methods.baselines.learning import Learning
from errframe.units import Conversion, conversion


def add_actuals(learning: Learning) -> pl.DataType:
    """Read `y` from the training rows, in the target's unit. Returns the dtype for a prediction of it."""
    y, target, train = learning.request.y, learning.target, learning.train
    theirs = train.number(y, temporal=True)
    # Rows that are still to come have no actuals.
    ours = target.number(y, temporal=True) if learning.has_train and target.frame.has(y) else theirs
    if ours.dtype.is_temporal() or theirs.dtype.is_temporal():
        comparable("y", ours, theirs)
    same_unit = None in (ours.unit, theirs.unit) or ours.unit == theirs.unit
    change = Conversion() if same_unit else conversion(theirs.unit, ours.unit)
    train.reader.numbers.add_on_scale("y", theirs, change)

    return prediction_dtype(theirs.dtype if ours.dtype == pl.Null else ours.dtype)


def prediction_dtype(dtype: pl.DataType) -> pl.DataType:
    """The dtype for values that are computed from actuals of this one."""
    if kind_of(dtype) == "time":
        return pl.Datetime("us", getattr(dtype, "time_zone", None))
    if isinstance(dtype, pl.Duration):
        return pl.Duration("ns" if dtype.time_unit == "ns" else "us")
    return pl.Float64()


def like_actuals(values: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Float64 values, which are seconds for durations and times, in a dtype from `prediction_dtype`."""
    if not dtype.is_temporal():
        return values
    ticks = values * (1e9 if dtype == pl.Duration("ns") else 1e6)
    return ticks.round().cast(pl.Int64, strict=False).cast(dtype)
