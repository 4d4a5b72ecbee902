"""The largest misses of each segment, without sorting all the rows."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
import polars as pl

from errframe._engine.lookup import attach
from errframe._engine.row_loss import linearised
from errframe._engine.scores import Scores
from errframe._frames.rows import SMALL, LocalRows, Rows, changing_rows, is_small
from errframe._frames.sampling import thinned
from errframe._input.cases import Cases
from errframe._input.models import Model
from errframe.metrics import Metric
from errframe.metrics.estimate import Estimate
from errframe.metrics.metric import Stats

Rank = Literal["abs", "under", "over", "relative"]

_MISS, _ROW = pl.col("miss"), pl.col("row")
_ALWAYS_DEFINED = ("abs", "under", "over")
_NO_LAST_ROW = 2**62


def ranked(
    scores: Scores[Cases],
    n: int,
    rank: Rank | Metric = "abs",
    carried: Sequence[str] = (),
    own: Sequence[Mapping[str, pl.Expr]] = (),
) -> pl.DataFrame:
    """The keys, `model`, `row`, `resid`, `miss`, `rss_share` and carried columns of the worst rows, in order.

    `miss` is what they are ranked by: for a metric, the row's weighted loss. The cases must have been read
    with positions, and `rss_share` is null unless `scores` has `rss`. `own` has more columns for each model.
    """
    cases, parts = scores.cases, []
    layout = cases.layout
    table = scores.table if "rss" in scores.table else scores.table.with_columns(rss=pl.lit(None, pl.Float64))
    rows, misses = _misses(cases, rank)
    for i, (model, miss) in enumerate(zip(layout.models, misses, strict=True)):
        segments = layout.scores_of(i, table) if len(layout.models) > 1 else table
        point = model.column("point")
        columns = {
            "row": _ROW,
            "miss": miss if rank in _ALWAYS_DEFINED else miss.fill_nan(None).fill_null(-math.inf),
            "resid": pl.lit(None, pl.Float64) if point is None else pl.col("y") - pl.col(point),
            "weight": layout.weight,
            **(own[i] if own else {}),
        }
        scored = _selected(
            rows, layout.counts(model), {name: pl.col(name) for name in (*cases.keys, *carried)} | columns
        )
        best = _worst(scored, segments, cases.keys, n)
        # The keys are checked on these few rows, since a check in the stream doubles the memory of a scan.
        if not all(best[key].equals(segments[key][best["segment"]]) for key in cases.keys):
            raise changing_rows()
        best = best.drop(cases.keys)
        parts.append(best.hstack([segments[name][best["segment"]] for name in (*cases.by, "model", "rss")]))
    rss, not_rival = pl.col("rss"), cases.not_rival
    return LocalRows.of(pl.concat(parts, how="vertical_relaxed")).reduce(
        lambda found: (
            found.sort("segment", "model", "miss", "row", descending=[False, False, True, False])
            .filter(not_rival)
            .with_columns(
                _ROW.cast(pl.Int64),
                miss=pl.when(-math.inf < _MISS).then(_MISS),
                rss_share=pl.when(rss > 0).then(pl.col("resid") ** 2 * pl.col("weight") / rss),
            )
        )
    )


def _misses(cases: Cases, rank: Rank | Metric) -> tuple[Rows, list[pl.Expr]]:
    """The rows, and for each model what to rank them by, less the rival's if there is one."""
    layout = cases.layout
    if not isinstance(rank, Metric):
        misses = [_miss(model, rank) for model in layout.models]
        return cases.rows, [miss - _miss(layout.rival, rank) if layout.rival else miss for miss in misses]

    def badness(s: Stats) -> Estimate:
        value = rank(s)
        if rank.root and rank.is_mean and value.gradient is not None:
            # The loss is what stands under the root, even where some rows leave the root itself undefined.
            return Estimate(value.value**2, dict.fromkeys(value.gradient, pl.lit(1.0)))
        return rank.badness(value)

    loss = Metric.derived(lambda s: badness(s) - badness(s.rival) if layout.rival else badness(s))
    rows, forms = linearised(cases, {"loss": loss})
    misses = [form["loss"].loss if form else pl.lit(None, pl.Float64) for form in forms]
    if not rank.is_mean and all(model.column("point") for model in (*layout.models, *layout.references)):
        # A quantile is no sum of losses, nor is wape where y is all zero. The errors then rank the rows.
        _, errors = _misses(cases, "relative" if rank.needs_zero and not all(forms) else "abs")
        misses = [pl.coalesce(miss, error) for miss, error in zip(misses, errors, strict=True)]
    # A row whose loss is not defined, such as a percentage of zero, goes last.
    misses = [pl.when(miss.is_finite()).then(miss) for miss in misses]
    return rows, [layout.weighed(miss) for miss in misses]


def _miss(model: Model, rank: Rank) -> pl.Expr:
    y = pl.col("y")
    resid = y - pl.col(model.point)
    relative = pl.when(resid == 0).then(0.0).when(y != 0).then((resid / y).abs())
    return {"abs": resid.abs(), "under": resid, "over": -resid, "relative": relative}[rank]


def _selected(rows: Rows, counts: pl.Expr | None, columns: Mapping[str, pl.Expr]) -> Rows:
    return rows.pipe(lambda part: (part if counts is None else part.filter(counts)).select(**columns))


def _worst(rows: Rows, segments: pl.DataFrame, keys: Sequence[str], n: int) -> pl.DataFrame:
    """The n largest misses of each `segment`. Of equal ones, the first rows.

    The nth largest miss of a sample is a lower bound, so the full pass keeps only the rows that reach it.
    A lazy query may number its rows differently in that pass. If fewer than n rows are then left, the
    pass is repeated with looser bounds.
    """
    total = int(segments["n"].sum())
    # With this share, about as many rows pass the bound as the sample has.
    share = math.sqrt(max(n * segments.height, 20) / max(total, 1))
    if total < SMALL or share > 0.2 or n == 0:
        return _top(attach(rows, segments, keys, []), n)
    sample = thinned(rows.pipe(lambda part: part.select(*keys, "row", "miss")), share)
    best = _top(attach(sample, segments, keys, []), n)
    nth = best.filter(best["segment"] == best["segment"].shift(n - 1))
    least, last = np.full(segments.height, -math.inf), np.full(segments.height, _NO_LAST_ROW)
    least[nth["segment"]], last[nth["segment"]] = nth["miss"], nth["row"]
    while True:
        bounds = pl.DataFrame({key: segments[key] for key in keys} | {"least": least, "last": last})
        found = _top(_within(rows, bounds, keys), n)
        too_few = np.bincount(found["segment"].to_numpy(), minlength=segments.height) < n
        too_tight = too_few & ((least > -math.inf) | (last < _NO_LAST_ROW))
        if not too_tight.any():
            return found
        least[too_tight & (last == _NO_LAST_ROW)] = -math.inf
        last[too_tight] = _NO_LAST_ROW
        # The order has shifted once, so the other segments get more room for their ties too.
        last = np.maximum(last, int(np.median(nth["row"])))


def _within(rows: Rows, bounds: pl.DataFrame, keys: Sequence[str]) -> Rows:
    """The rows with their `segment`, if they miss by more than its `least`, or as much up to its `last`."""
    least, lowest = pl.col("least"), bounds["least"].min()
    is_within = (least < _MISS) | ((least == _MISS) & (pl.col("last") >= _ROW))
    likely = attach(
        rows.pipe(lambda part: part.filter(lowest <= _MISS)), bounds, keys, ["least", "last"], checked=False
    )
    return likely.pipe(lambda part: part.filter(is_within).drop("least", "last"))


def _top(rows: Rows, n: int) -> pl.DataFrame:
    def top(part: pl.LazyFrame) -> pl.LazyFrame:
        nth = _MISS.top_k(n).min().over("segment")
        ordered = part.filter(nth <= _MISS).sort("segment", "miss", "row", descending=[False, True, False])
        return ordered.filter(pl.int_range(pl.len()).over("segment") < n).drop("hash", strict=False)

    # Few rows are left by now, and the streaming engine is slow to start windows on them.
    return (rows if rows.height is None or is_small(rows) else rows.cached()).reduce(top, top)
