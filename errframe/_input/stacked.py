"""Frames with a row for each quantile, as forecast hubs have them, become a row for each model and case."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from functools import partial

import polars as pl

from errframe._frames.frame import Column
from errframe._frames.rows import Rows
from errframe._input.cases import keys_of
from errframe._input.conflicts import refuse_conflicts
from errframe._input.models import LEVEL_DIGITS, Prediction
from errframe._input.quantile_models import LEVEL


def unstacked(
    rows: Rows, prediction: Prediction, keys: Mapping[str, Column], same: Mapping[str, Hashable]
) -> Rows:
    """Spread `stacked` by `level` over the prediction's columns. The row nearest the median gives the rest.

    Args:
        keys: The model, if there are several, and what identifies a case.
        same: The columns that a case's rows must agree on, with their labels.
    """
    rows = rows.pipe(lambda part: part.with_columns(level=LEVEL)).repartition(list(keys))
    refuse_conflicts(
        rows,
        list(keys),
        describe=partial(keys_of, keys),
        apart=["level"],
        same=same,
        repeated="A quantile is repeated for {keys}. Name what tells them apart in `key` or `model`.",
        disagrees="Column {column} disagrees between the quantiles of {keys}. Check `key`.",
    )
    names, level = list(keys), pl.col("level")
    wide = {
        f"{column}_in": pl.when(level == role).then("stacked")
        for role, column in prediction.roles
        if role != "point"
    }
    rest = pl.exclude(*names, *wide, "level", "stacked", "distance").min_by("distance")
    distance = (level - 0.5 - 10.0 ** -(LEVEL_DIGITS + 1)).abs().fill_null(1.0)
    return rows.pipe(
        lambda part: (
            part.with_columns(**wide, distance=distance).group_by(names).agg(rest, pl.col(*wide).max())
        )
    ).cached()
