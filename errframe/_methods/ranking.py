"""The largest misses of each segment, without sorting all the rows."""

from __future__ import annotations

import math
from typing import Any, Literal

import numpy as np
import polars as pl

from errframe._engine.lookup import attach
from errframe._engine.scores import Scores
from errframe._frames.rows import SMALL, LocalRows, Rows, Step, is_small
from errframe._input.cases import Cases

Rank = Literal["abs", "under", "over", "relative"]


def ranked(
    scores: Scores[Cases], n: int, rank: Rank = "abs", carried: list[str] | None = None
) -> pl.DataFrame:
    """The keys, `model`, `row`, `resid`, `rss_share` and carried columns of the worst rows, in order.

    `scores` must have measured `rss`, on cases that were read with positions.
    """
    cases, parts = scores.cases, []
    for model, pred in enumerate(each.point for each in cases.layout.models):
        segments = (
            scores.table if cases.layout.model_keys else scores.table[model :: len(cases.layout.models)]
        )
        resid = pl.col("y") - pl.col(pred)
        rows = cases.rows.pipe(_ranking(cases, model, rank))
        columns = [
            "segment",
            "row",
            "miss",
            resid.alias("resid"),
            *["weight"] * cases.layout.weighted,
            *(carried or []),
        ]
        best = _top(_pruned(rows, segments, cases.keys, n), n, columns)
        parts.append(best.hstack([segments[name][best["segment"]] for name in (*cases.by, "model", "rss")]))
    squared, rss = pl.col("resid") ** 2 * (pl.col("weight") if cases.layout.weighted else 1.0), pl.col("rss")
    return LocalRows.of(pl.concat(parts)).reduce(
        lambda found: (
            found.sort("segment", "model", "miss", "row", descending=[False, False, True, False])
            .filter(cases.not_rival)
            .with_columns(pl.col("row").cast(pl.Int64), rss_share=pl.when(rss > 0).then(squared / rss))
        )
    )


def _ranking(cases: Cases, model: int, rank: Rank) -> Step:
    def miss(pred: str) -> pl.Expr:
        y = pl.col("y")
        resid = y - pl.col(pred)
        relative = pl.when(resid == 0).then(0.0).when(y != 0).then((resid / y).abs())
        return {"abs": resid.abs(), "under": resid, "over": -resid, "relative": relative}[rank]

    value = miss(cases.layout.models[model].point)
    value = (value - miss(cases.layout.rival.point) if cases.layout.rival else value).fill_null(-math.inf)
    counts = cases.layout.counts(cases.layout.models[model])
    return lambda part: (part if counts is None else part.filter(counts)).with_columns(miss=value)


def _top(rows: Rows, n: int, columns: list[Any]) -> pl.DataFrame:
    def top(part: pl.LazyFrame) -> pl.LazyFrame:
        nth = pl.col("miss").top_k(n).min().over("segment")
        ordered = part.filter(pl.col("miss") >= nth).sort(
            "segment", "miss", "row", descending=[False, True, False]
        )
        return ordered.filter(pl.int_range(pl.len()).over("segment") < n)

    rows = rows.pipe(lambda part: part.select(columns))
    # Few rows are left by now, and the streaming engine is slow to start windows on them.
    return (rows if rows.height is None or is_small(rows) else rows.cached()).reduce(top, top)


def _pruned(rows: Rows, segments: pl.DataFrame, keys: list[str], n: int) -> Rows:
    """The rows with their `segment`, less those that n rows of a sample of that segment beat."""
    total = int(segments["n"].sum())
    # This share makes the sample about as large as what it leaves.
    share = math.sqrt(max(n * segments.height, 20) / max(total, 1))
    if total < SMALL or share > 0.2 or n == 0:
        return attach(rows, segments, keys, [])
    # Multiplying by the golden ratio uncertainties the sample evenly over any pattern in the rows' order.
    sampled = pl.col("row").cast(pl.UInt32, wrap_numerical=True) * pl.lit(0x9E3779B1, pl.UInt32) < int(
        share * 2**32
    )
    sample = _top(
        attach(rows.pipe(lambda part: part.filter(sampled)), segments, keys, []),
        n,
        ["segment", "row", "miss"],
    )
    nth = sample.filter(sample["segment"] == sample["segment"].shift(n - 1))
    least, last = np.full(segments.height, -math.inf), np.full(segments.height, 2**62)
    least[nth["segment"]], last[nth["segment"]] = nth["miss"], nth["row"]
    bounds = pl.DataFrame({key: segments[key] for key in keys} | {"bound": least, "last": last})
    miss, bound, lowest = pl.col("miss"), pl.col("bound"), float(least.min())
    likely = rows.pipe(lambda part: part.filter(miss >= lowest))
    beats = (miss > bound) | ((miss == bound) & (pl.col("row") <= pl.col("last")))
    return attach(likely, bounds, keys, ["bound", "last"]).pipe(lambda part: part.filter(beats))
