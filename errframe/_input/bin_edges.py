"""Where to cut values into bins, which bin each value is in, and how a bin is labelled."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

from errframe._frames.order_statistics import ROUNDING, inverted_cdf, one_segment
from errframe._frames.rows import COUNT, Rows, totals


def ordinal(name: str, dtype: pl.DataType) -> pl.Expr:
    """Numbers, durations or times as Float64 in the same order, with null for a gap."""
    value = pl.col(name).to_physical() if dtype.is_temporal() else pl.col(name)
    return value.cast(pl.Float64).fill_nan(None)


def quantile_edges(rows: Rows, value: pl.Expr, q: int, weight: pl.Expr | None = None) -> list[float]:
    """The distinct inner edges of q bins with equally many rows, or with equal weight."""
    if q == 1:
        return []
    # Infinite values fall in the outer bins, and have no say in where the edges are.
    columns = {"value": value} if weight is None else {"value": value, "weight": weight}
    finite = rows.pipe(lambda part: part.select(**columns).filter(pl.col("value").is_finite()))
    levels = np.arange(1, q) / q
    if weight is None and rows.height is not None:
        quantiles = pl.col("value").quantile(levels.tolist(), "linear")
        edges = finite.reduce(lambda part: part.select(quantiles)).to_series().to_list()[0] or []
        return sorted({edge for edge in edges if edge is not None})

    if not (n := totals(finite, [], n=COUNT).item()):
        return []
    if weight is None:
        # As polars, pandas and NumPy do, interpolate between the two rows on either side.
        below, part = np.divmod(levels * (n - 1), 1)
        sides = [(below + 0.5) / n, (below + 1.5) / n]
    else:
        part, sides = np.full(q - 1, 0.5), [levels - ROUNDING, levels + ROUNDING]
    found = inverted_cdf(finite, one_segment, np.hstack(sides)[None], n, weighted=weight is not None)
    low, high = found.reshape(2, -1)
    return sorted({edge for edge in (low + part * (high - low)).tolist() if not math.isnan(edge)})


def bin_index(value: pl.Expr, edges: Sequence[float]) -> pl.Expr:
    """The number of edges below each value, and null for null."""
    if len(edges) > 32:
        # As an expression, `search_sorted` would hold the whole column.
        search = partial(_search, pl.Series(edges, dtype=pl.Float64))
        return pl.when(value.is_not_null()).then(value.map_batches(search, pl.UInt32, is_elementwise=True))
    # For a few edges, comparing is several times faster than searching.
    first, *rest = [(value > edge).cast(pl.UInt8) for edge in edges or [math.inf]]
    return sum(rest, first)


def _search(edges: pl.Series, values: pl.Series) -> pl.Series:
    return edges.search_sorted(values, side="left").cast(pl.UInt32)


def bin_ends(edges: Sequence[float], dtype: pl.DataType) -> pl.DataFrame:
    """The `low` and `high` end of each bin, as numbers or in the column's own type of time."""
    ends = pl.Series([None, *edges, None], dtype=pl.Float64)
    if dtype.is_temporal():
        ends = ends.floor().cast(pl.Int64).cast(dtype)
    return pl.DataFrame({"low": ends.head(-1), "high": ends.tail(-1)})


def bin_labels(edges: Sequence[float], dtype: pl.DataType) -> list[str]:
    ends = ["-inf", *edge_texts(edges, dtype), "inf"]
    return [f"({low}, {high}" + (")" if high == "inf" else "]") for low, high in pairwise(ends)]


def edge_texts(edges: Sequence[float], dtype: pl.DataType) -> list[str]:
    """Edges as short as they can be written and still be told apart."""
    if dtype.is_temporal():
        times = bin_ends(edges, dtype)["high"].drop_nulls()
        texts = [re.sub(r" 00:00:00$", "", str(time)) for time in times]
        return (
            texts if len(set(texts)) == len(texts) else [f"{text} #{i + 1}" for i, text in enumerate(texts)]
        )
    for digits in range(6, 18):
        texts = [
            f"{edge:.0f}" if 1e5 <= abs(edge) < 1e15 and digits == 6 else f"{edge:.{digits}g}"
            for edge in edges
        ]
        if len(set(texts)) == len(texts):
            break
    return texts
