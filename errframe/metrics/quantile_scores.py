"""Scores of prediction intervals and quantiles."""

from collections.abc import Callable
from functools import reduce
from operator import add

import polars as pl

from errframe.metrics.catalogue import NAIVE_MAE, number, scaled_error
from errframe.metrics.metric import FRACTION, Metric, Stats


def _tail(percent: float) -> float:
    """The share of actuals that a central interval leaves on each side."""
    rule = "An interval's level is in per cent here, above 0 and below 100"
    return (1 - number(percent, lambda percent: 0 < percent < 100, rule) / 100) / 2


def _winkler(s: Stats, tail: float) -> pl.Expr:
    low, high = s.at_level(tail), s.at_level(1 - tail)
    return high - low + ((low - s.y).clip(lower_bound=0) + (s.y - high).clip(lower_bound=0)) / tail


def _crps(s: Stats) -> pl.Expr:
    """Twice the pinball loss at level q is |r| + (2q − 1)·r."""
    resids = {q: s.y - s.at_level(q) for q in s.levels}
    return reduce(add, (resid.abs() + (2 * q - 1) * resid for q, resid in resids.items())) / len(resids)


def coverage(percent: float) -> Metric:
    """The share of actuals within the interval, ends included. `"coverage80"` stands for `coverage(80)`."""
    tail = _tail(percent)
    return Metric(
        f"coverage{percent:g}",
        lambda s: s.mean((s.at_level(tail) <= s.y) & (s.y <= s.at_level(1 - tail))),
        f"share of y within the {percent:g}% interval",
        0,
        "zero",
        FRACTION,
        is_mean=True,
        target=percent / 100,
    )


def width(percent: float) -> Metric:
    """The mean width of the interval. `"width80"` stands for `width(80)`."""
    tail = _tail(percent)
    return Metric(
        f"width{percent:g}",
        lambda s: s.mean(s.at_level(1 - tail) - s.at_level(tail)),
        f"mean width of the {percent:g}% interval",
        1,
        is_mean=True,
    )


def winkler(percent: float) -> Metric:
    """The interval score: the width, plus 2/α times the distance by which y is outside."""
    tail, doc = _tail(percent), "mean(width + 2/α × distance outside)"
    return Metric(f"winkler{percent:g}", lambda s: s.mean_abs(_winkler(s, tail)), doc, 1, is_mean=True)


def msis(percent: float) -> Metric:
    """The Winkler score over the naive scale, as in M4. `backtest` or `with_naive_scale` adds the scale."""
    tail = _tail(percent)
    return Metric(
        f"msis{percent:g}",
        lambda s: scaled_error(s, _winkler(s, tail), NAIVE_MAE),
        f"mean(winkler{percent:g} / scale)",
        0,
        is_mean=True,
        scales=(NAIVE_MAE,),
    )


def below(q: float) -> Metric:
    """The share of actuals at or below the model's quantile `q`, which should be `q`."""
    q = number(q, lambda q: 0 < q < 1, "`q` must be between 0 and 1")
    return Metric(
        "below",
        lambda s: s.mean(s.y <= s.at_level(q, or_point=True)),
        "share of y at or below quantile q",
        0,
        "zero",
        FRACTION,
        is_mean=True,
        argument=f"{q:g}",
        target=q,
    )


crps = Metric("crps", lambda s: s.mean_abs(_crps(s)), "2 × mean pinball over the quantiles", 1, is_mean=True)
wql = Metric("wql", lambda s: crps(s) / s.mean_abs(s.y), "crps / mean |y|", 0, needs_zero=True)
msql = Metric(
    "msql",
    lambda s: scaled_error(s, _crps(s), NAIVE_MAE),
    "mean(crps / scale)",
    0,
    is_mean=True,
    scales=(NAIVE_MAE,),
)

OF_INTERVAL: dict[str, Callable[[float], Metric]] = {
    make.__name__: make for make in (coverage, width, winkler, msis)
}
OF_QUANTILES = (*(make(80) for make in OF_INTERVAL.values()), crps, wql, msql)
