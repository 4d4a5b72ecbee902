"""Split rows into one half to search and another to confirm on, the same on every backend and run."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from errframe._input.cases import Cases


def halves(rows: pl.DataFrame, cases: Cases, features: Sequence[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """With both clusters and periods, the halves share neither, so about half of the rows go unused."""
    units = []
    if cases.cluster:
        units.append(_numbered(rows, cases.cluster))
    if cases.time is not None:
        # Neighbouring periods are alike, so they stay together.
        period = _numbered(rows, ["time"])
        units.append(period // max(1, math.isqrt(period.n_unique()) // 2))
    if not units:
        # By what the rows hold, since a query may give them in another order each time.
        content = ["y", "pred", *["weight"] * cases.layout.weighted, *features]
        order = rows.select(pl.arg_sort_by(content)).to_series()
        units.append(pl.zeros(rows.height, order.dtype, eager=True).scatter(order, np.arange(rows.height)))
    sides = [pl.lit(_coin(unit)) for unit in units]
    return rows.filter(*sides), rows.filter(*(~side for side in sides))


def _numbered(rows: pl.DataFrame, keys: Sequence[str]) -> pl.Series:
    distinct = rows.select(keys).unique().sort(keys, nulls_last=True).with_row_index("unit")
    return rows.select(keys).join(distinct, on=keys, nulls_equal=True, maintain_order="left")["unit"]


def _coin(unit: pl.Series) -> pl.Series:
    count = unit.top_k(1).item() + 1
    # NumPy promises that RandomState never changes its stream, unlike its newer generators or a hash.
    return pl.Series(np.random.RandomState(0).permutation(count) < count // 2).gather(unit)
