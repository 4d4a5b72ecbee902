"""How much of the loss the worst rows hold."""

from __future__ import annotations

import numpy as np
import polars as pl

from errframe._frames.rows import totals
from errframe._input.cases import Cases
from errframe._verbs.charts.panels import MOST_COLOURS, Panels, choose_panels, no_row_loss

# Losses that share their exponent and first 8 bits, and so differ by under 0.4%, are summed together.
_DROPPED_BITS = 44
_WORST_POINTS = 10


def concentration(cases: Cases) -> Panels[pl.DataFrame]:
    """The `error_share` of the worst `row_share` of the rows. A curve is empty where there is no loss."""
    metric = cases.losses[0]
    if metric.goal not in ("min", "max"):
        raise no_row_loss(metric)
    chosen = choose_panels(cases, MOST_COLOURS, metric)
    if not chosen.total:
        return chosen.with_shapes([])
    loss, weight = pl.col("loss"), pl.col("weight")
    # For a score such as a share of hits, a row's loss is its distance from the best value.
    best = metric.bounds[1] if metric.goal == "max" and metric.is_mean else 0.0
    shortfall = best + metric.badness(loss).fill_nan(0.0)
    bucket = loss.abs().reinterpret(dtype=pl.UInt64) // 2**_DROPPED_BITS
    rows = chosen.rows(metric).pipe(
        lambda part: part.with_columns(loss=shortfall).filter(loss.is_finite()).with_columns(bucket=bucket)
    )
    sums = totals(rows, ["panel", "bucket"], weight=weight.sum(), loss=(weight * loss).sum())
    if sums.select((-loss.clip(upper_bound=0)).sum() > 1e-9 * loss.abs().sum()).item():
        raise no_row_loss(metric)
    worst_first = sums.sort("bucket", descending=True)
    return chosen.with_shapes([_curve(worst_first.filter(panel=i)) for i in range(chosen.table.height)])


def _curve(buckets: pl.DataFrame) -> pl.DataFrame:
    if not buckets["loss"].sum():
        return pl.DataFrame(schema={"row_share": pl.Float64, "error_share": pl.Float64})
    weights, losses = (np.append(0.0, buckets[name].cum_sum().to_numpy()) for name in ("weight", "loss"))
    weights, losses = weights / weights[-1], losses / losses[-1]
    # The worst rows get points of their own, since the curve bends most there.
    shares = np.unique([*weights[: _WORST_POINTS + 1], *np.arange(1, 10) / 500, *np.arange(101) / 100])
    return pl.DataFrame({"row_share": shares, "error_share": np.interp(shares, weights, losses)})
