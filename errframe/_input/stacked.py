"""Frames with a row for each quantile, as forecast hubs have them, become a row for each model and case."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

import polars as pl

from errframe._frames.frame import Column
from errframe._frames.rows import Rows
from errframe._input.cases import keys_of
from errframe._input.conflicts import refuse_conflicts
from errframe._input.models import LEVEL_DIGITS, Model
from errframe._input.names import as_read
from errframe._input.quantile_models import LEVEL
from errframe._input.request import Request


def read_stacked(
    request: Request,
    model: Model,
    columns: Mapping[str, Column],
    keys: Sequence[str],
    same: Sequence[str],
    *,
    position: bool,
) -> Rows:
    """One row for each key, with a column for each quantile. Other columns come from the median's row.

    Args:
        keys: The model, if there are several, and what identifies a case.
        same: The columns that a case's rows must agree on.
    """
    level, frame = pl.col("level"), request.frame
    wide = {as_read(model.quantile(q)): pl.when(level == q).then("stacked") for q in model.prediction.levels}
    others = {name: column for name, column in columns.items() if name not in wide}
    stacked = {"stacked": columns[next(iter(wide))], "level": frame.value(request.preds[0].level)}
    rows = frame.rows(others | stacked, position=position)
    rows = rows.pipe(lambda part: part.with_columns(level=LEVEL)).repartition(keys)
    refuse_conflicts(
        rows,
        keys,
        describe=partial(keys_of, {name: columns[name] for name in keys}),
        apart=["level"],
        same={name: others[name].label for name in same if name in others},
        repeated="A quantile is repeated for {keys}. Name what tells them apart in `key` or `model`.",
        disagrees="Column {column} disagrees between the quantiles of {keys}. Check `key`.",
    )
    rest = pl.exclude(*keys, *wide, "level", "stacked", "distance").min_by("distance")
    distance = (level - 0.5 - 10.0 ** -(LEVEL_DIGITS + 1)).abs().fill_null(1.0)
    return rows.pipe(
        lambda part: (
            part.with_columns(**wide, distance=distance).group_by(keys).agg(rest, pl.col(*wide).max())
        )
    ).cached()
