"""with_residuals: y − pred for each row."""

from collections.abc import Hashable
from typing import Any

import polars as pl

from errframe._input.audit import checked
from errframe._input.names import as_read, named_predictions
from errframe._input.numbers import read_numbers
from errframe._input.quantile_models import point_of
from errframe._input.request import Request


def with_residuals(request: Request) -> Any:
    frame = request.frame
    preds = named_predictions(map(point_of, request.preds))
    numbers = read_numbers(request, {"y": request.y} | preds)
    values: dict[str, pl.Expr] = {}
    outputs: dict[Hashable, str] = {}
    for name in preds:
        prefix = f"{numbers.labels[name]}_" if frame.is_list(request.pred) else ""
        resid = (pl.col("y") - pl.col(name)).fill_nan(None)
        values |= {f"resid_{name}": resid, f"abs_{name}": resid.abs()}
        outputs |= {f"{prefix}resid": f"resid_{name}", f"{prefix}abs_resid": f"abs_{name}"}

    at_once = frame.in_memory  # `compute` may be sent to workers, so it must not hold the frame

    def compute(rows: pl.LazyFrame) -> pl.LazyFrame:
        if numbers.are_times:
            timed = numbers.y_dtype != pl.Null
            rows = rows.with_columns(
                origin=pl.col(as_read("y")).dt.epoch("s") if timed else pl.lit(0, pl.Int64)
            )
        return checked(numbers.prepare(rows), numbers, at_once=at_once).with_columns(**values)

    return frame.extend(numbers.columns, compute, outputs)
