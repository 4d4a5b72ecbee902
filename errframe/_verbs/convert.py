"""convert: columns in another unit."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import polars as pl

from errframe._frames.frame import Frame, kind_of
from errframe._input.audit import checked
from errframe._input.numbers import Numbers, read_number, unit_of
from errframe._input.request import Refs
from errframe.exceptions import ErrframeTypeError
from errframe.units import Unit, conversion


def convert(
    frame: Frame, columns: Refs, unit: str | None, to: str | Unit | None, *, difference: bool = False
) -> Any:
    if to is None or not frame.listed(columns):
        raise ErrframeTypeError(
            "convert needs the columns to change, their `unit`, and the unit to convert `to`."
        )
    rate = to.times if isinstance(to, Unit) and conversion(unit, to).rate is not None else None
    rates = Numbers()
    if rate is not None:
        rates.add("rate", read_number(frame, rate))
    converted = Numbers()
    outputs: dict[Hashable, str] = {}
    for i, ref in enumerate(frame.listed(columns)):
        column = read_number(frame, ref, temporal=True)
        if frame.has(ref) and frame.own(column.label) not in frame.labels:
            raise ErrframeTypeError(f"{column.label!r} is an index level. Reset the index to convert it.")
        if kind_of(column.dtype) == "time":
            raise ErrframeTypeError(
                f"{column.label!r} must be a column of numbers or durations to be converted."
            )
        change = conversion(unit_of(column, unit), to)
        converted.add(f"value{i}", column)
        scaling = Numbers(change=replace(change, offset=0.0) if difference else change)
        converted.values[f"value{i}"] = scaling.scored(converted.values[f"value{i}"]).fill_nan(None)
        outputs[column.label] = f"value{i}"

    at_once = frame.in_memory  # `compute` may be sent to workers, so it must not hold the frame

    def compute(rows: pl.LazyFrame) -> pl.LazyFrame:
        return converted.prepare(
            rows if rate is None else checked(rates.prepare(rows), rates, at_once=at_once)
        )

    return frame.assign(rates.columns | converted.columns, compute, outputs)
