"""Float keys that a query computes. Their last bits differ from pass to pass, which would change the key."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import polars as pl

from errframe._frames.rows import LocalRows

_MOST_KEYS = 1_000_000
_HEAD_ROWS = 200_000
_DRIFT = 1e-9


def with_stable_values(rows: LocalRows, names: Sequence[str]) -> LocalRows:
    """Rows whose columns `names` hold the same values on every pass.

    A small query is computed once. In a large one, each value is replaced by the nearest that one pass gave.
    A column with hardly any repeats is left alone. If it is a key and changes, a later pass refuses it.
    """
    if not names:
        return rows
    rows = rows.cached()
    if rows.height is not None:
        return rows
    distinct = rows.reduce(lambda part: part.head(_HEAD_ROWS).select(pl.col(names).n_unique()))
    repeating = [name for name in names if distinct[name].item() < _HEAD_ROWS / 2]
    nearest = [_nearest(rows, name) for name in repeating]
    return rows.pipe(lambda part: part.with_columns(nearest))


def _nearest(rows: LocalRows, name: str) -> pl.Expr:
    value = pl.col(name)
    found = rows.reduce(lambda part: part.select(value).filter(value.is_finite()).unique().head(_MOST_KEYS))
    known = found.to_series().sort()
    if len(known) in (0, _MOST_KEYS):
        return value
    return value.map_batches(partial(_snapped, known), known.dtype, is_elementwise=True)


def _snapped(known: pl.Series, values: pl.Series) -> pl.Series:
    """Each value as the nearest known one, if that differs only by rounding."""
    above = known.search_sorted(values).cast(pl.Int64).clip(0, len(known) - 1)
    high, low = known.gather(above), known.gather((above - 1).clip(0))
    nearest = high.zip_with((high - values <= values - low).fill_null(True), low)
    drift = (_DRIFT if known.dtype == pl.Float64 else _DRIFT**0.5) * max(abs(known[0]), abs(known[-1]))
    return nearest.zip_with(((values - nearest).abs() <= drift).fill_null(False), values).alias(values.name)
