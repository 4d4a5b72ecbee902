"""The known actuals as Float64, and the way back to values that can stand beside y."""

import polars as pl

from errframe._frames.frame import kind_of
from errframe._input.matching import comparable
from errframe._input.numbers import read_number
from errframe._methods.baselines.evidence import Evidence
from errframe.units import Conversion, conversion


def add_actuals(evidence: Evidence) -> pl.DataType:
    """Read `y` from the known rows, in the frame's unit. Returns the dtype for a prediction of it."""
    y, frame, known = evidence.request.y, evidence.asking.frame, evidence.known
    with known.named():
        theirs = read_number(known.frame, y, temporal=True)
    # Rows that are still to come have no actuals.
    ours = read_number(frame, y, temporal=True) if known.is_train and frame.has(y) else theirs
    if ours.dtype.is_temporal() or theirs.dtype.is_temporal():
        comparable("y", ours, theirs)
    same_unit = None in (ours.unit, theirs.unit) or ours.unit == theirs.unit
    known.numbers.add_on_scale("y", theirs, Conversion() if same_unit else conversion(theirs.unit, ours.unit))

    dtype = theirs.dtype if ours.dtype == pl.Null else ours.dtype
    if kind_of(dtype) == "time":
        return pl.Datetime("us", getattr(dtype, "time_zone", None))
    if isinstance(dtype, pl.Duration):
        return pl.Duration("ns" if dtype.time_unit == "ns" else "us")
    return pl.Float64()


def like_actuals(values: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Float64 values, which are seconds for durations and times, in the dtype that `add_actuals` gave."""
    if not dtype.is_temporal():
        return values
    ticks = values * (1e9 if dtype == pl.Duration("ns") else 1e6)
    return ticks.round().cast(pl.Int64, strict=False).cast(dtype)
