"""Refuse rows that repeat a key, or that share a key and disagree on its values."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import polars as pl

from errframe._frames.rows import Rows
from errframe.exceptions import ErrframeValueError, counted


def refuse_conflicts(
    rows: Rows,
    keys: Sequence[str],
    *,
    apart: Sequence[str],
    same: Mapping[str, Hashable],
    describe: Callable[[pl.DataFrame], Mapping[Hashable, Any]],
    repeated: str,
    disagrees: str,
) -> None:
    """Raise unless the rows of each key differ in `apart`, and agree in `same` up to rounding.

    Args:
        rows: Partitioned by the keys.
        same: The user's label for each such column.
        describe: The user's labels and values for the one key in a table.
        repeated: The message for rows that do not differ. `{keys}` becomes their count and an example.
        disagrees: The message for rows that do not agree. It may have `{column}` as well.
    """

    def conflicts(part: pl.LazyFrame) -> pl.LazyFrame:
        schema = part.collect_schema()
        flags = {"repeated": (pl.struct(apart).n_unique() if apart else pl.lit(1)) < pl.len()}
        for name in same:
            flags[f"{name} differs"] = (
                _beyond_rounding(name) if schema[name].is_float() else pl.col(name).n_unique() > 1
            )
        return part.group_by(keys).agg(**flags).filter(pl.any_horizontal(*flags))

    bad = rows.reduce(conflicts)
    messages = {"repeated": repeated}
    messages |= {
        f"{name} differs": disagrees.replace("{column}", repr(label)) for name, label in same.items()
    }
    for flag, message in messages.items():
        if (found := bad.filter(flag).sort(keys)).height:
            example = ", ".join(f"{label}={value!r}" for label, value in describe(found.head(1)).items())
            where = f"{counted(found.height, 'key')}, such as {example}"
            raise ErrframeValueError(message.replace("{keys}", where))


def _beyond_rounding(name: str) -> pl.Expr:
    """Whether a group's values differ by more than summing in another order or Float32 would explain."""
    value = pl.col(name).fill_nan(None)
    low, high = value.min(), value.max()
    close = (high - low <= 1e-12 * pl.max_horizontal(low.abs(), high.abs())) | (low == high)
    # A sum that should be zero may leave a tiny remainder, which no relative tolerance accepts.
    nearly_zero = (low * high == 0) & (high - low < 1e-14)
    narrow = low.cast(pl.Float32).cast(pl.Float64)
    narrowed = (
        (narrow == high.cast(pl.Float32)) & ((narrow == low) | (narrow == high)) & ((high - low) % 1 != 0)
    )
    some_missing = (value.null_count() > 0) & (value.count() > 0)
    return some_missing | ~(close | nearly_zero | narrowed).fill_null(True)
