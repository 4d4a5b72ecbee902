"""The change as a whole, with its interval and test."""

from __future__ import annotations

import math
from statistics import NormalDist
from typing import NamedTuple

import polars as pl

from errframe._engine.measure import measure
from errframe._engine.scores import Scores
from errframe._frames.rows import totals
from errframe._input.cases import Cases
from errframe.metrics import Estimate, Metric, Stats

# No interval is asked for beyond this many standard errors, where its level would round to one.
_FARTHEST = 7.0


class Difference(NamedTuple):
    """After minus before. All are None if a side has too few rows, clusters or periods."""

    low: float | None
    high: float | None
    p: float | None


def between_sides(sides: Scores[Cases], level: float) -> Difference:
    """From each side's own interval of `value`, by Zou and Donner's (2008) sum of squared margins.

    That keeps what those intervals allow for: skew, shares near zero, and a side with few rows or periods.
    """
    from scipy.optimize import brentq

    before, after = sides.table["value"]
    diff = after - before

    def margins(level: float) -> tuple[float, float]:
        low, high = (end.fill_null(math.nan) for end in sides.interval("value", level))
        return math.hypot(after - low[1], high[0] - before), math.hypot(high[1] - after, before - low[0])

    def towards_zero(z: float) -> float:
        down, up = margins(math.erf(z / math.sqrt(2)))
        return up if diff < 0 else down

    below, above = margins(level)
    if not math.isfinite(below + above):
        return Difference(None, None, None)
    # The p-value is one minus the level at which the interval reaches zero.
    size = abs(diff)
    if size <= max(1e-12 * abs(before), towards_zero(1e-6)):
        z = 0.0
    elif (farthest := towards_zero(_FARTHEST)) < size:
        z = _FARTHEST * size / farthest if farthest else math.inf
    else:
        z = brentq(lambda z: min(2 * size, towards_zero(z)) - size, 1e-6, _FARTHEST, xtol=1e-8)
    return Difference(diff - below, diff + above, 2 * NormalDist().cdf(-z))


def clusters_span_sides(cases: Cases) -> bool:
    """Whether most of the smaller side's clusters are on the other too, as stores are from month to month."""
    if not cases.cluster:
        return False
    rows = totals(cases.rows, cases.cluster, before=(~pl.col("after")).sum(), later=pl.col("after").sum())
    before, after = rows["before"] > 0, rows["later"] > 0
    return (before & after).sum() > max(1, min(before.sum(), after.sum()) / 2)


def over_clusters(cases: Cases, metric: Metric, unit: float, level: float) -> Difference:
    """As one contrast, in which what a cluster has on both sides cancels. `unit` is that of `loss / size`."""

    def side(s: Stats, chosen: pl.Expr) -> Estimate:
        value = unit * (s.mean(pl.col("loss") * chosen) / s.mean(pl.col("size") * chosen))
        return value.sqrt() if metric.root else value

    diff = Metric.derived(lambda s: side(s, pl.col("after")) - side(s, ~pl.col("after")))
    scores = measure(cases, {"diff": diff}, infer=["diff"])
    low, high = scores.interval("diff", level)
    return Difference(low.item(), high.item(), scores.p("diff").item())
