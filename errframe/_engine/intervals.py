"""The ends of an interval and the p-value of a test, for each shape that an estimate's error can have."""

from __future__ import annotations

import math
from enum import Enum, auto
from functools import lru_cache
from typing import Literal

import numpy as np

from errframe._engine.uncertainty import Array, Uncertainty
from errframe.metrics import Metric
from errframe.metrics.metric import AT_MOST_ONE, FRACTION

Ends = tuple[Array, Array]


class Shape(Enum):
    """How an estimate scatters around the truth, which decides the form of its interval."""

    SYMMETRIC = auto()  # a difference between two models
    SIGNED = auto()  # bias
    SIZE = auto()  # mae
    RELATIVE = auto()  # rmse, r2 and skill: in proportion to the distance from their bound
    CORRELATION = auto()
    SHARE = auto()
    QUANTILE = auto()


def is_share(metric: Metric) -> bool:
    """Whether it is a share of rows, as `within` is, and no mere fraction like `bias_share`."""
    return metric.bounds == FRACTION and (metric.is_mean or metric.goal is not None)


def shape_of(metric: Metric, *, has_squares: bool) -> Shape:
    if not metric.name:
        return Shape.SYMMETRIC
    if is_share(metric):
        return Shape.SHARE
    if metric.bounds == (-1, 1):
        return Shape.CORRELATION
    if metric.bounds == AT_MOST_ONE or (has_squares and metric.bounds[0] >= 0 and metric.bounds != FRACTION):
        return Shape.RELATIVE
    return Shape.SIZE if metric.bounds[0] >= 0 else Shape.SIGNED


def ends(shape: Shape, metric: Metric, value: Array, error: Uncertainty, level: float) -> Ends:
    """The two-sided interval, for any shape but a quantile."""
    from scipy.special import ndtri

    tail = (1 - level) / 2
    if shape is Shape.SHARE:
        return _clopper_pearson(value, effective_rows(value, error, tail), tail)
    se, t, z = error.beyond_rounding(value), _t_quantile(error.df, tail), -ndtri(tail)
    if shape is Shape.SYMMETRIC:
        reach = np.maximum(t * se, z * error.null_se)
        return value - reach, value + reach
    if shape is Shape.CORRELATION:
        # Fisher's transformation.
        push = np.maximum(error.rise, error.fall)
        centre, reach = np.arctanh(value), (push + t * np.hypot(se, push)) / (1 - value**2)
        return _or_point(value, se, (np.tanh(centre - reach), np.tanh(centre + reach)))
    if shape is Shape.RELATIVE:
        return _or_point(value, se, _relative(metric, value, se * t / z, error, tail))
    if shape is Shape.SIGNED:
        # Hall's correction errs on symmetric heavy tails, and the t interval on skewed ones: take both.
        skew = _usable_skewness(error)
        return value - se * np.maximum(_skewed(t, skew), t), value - se * np.minimum(_skewed(-t, skew), -t)
    low, high = value - se * _skewed(t, error.skew), value - se * _skewed(-t, error.skew)
    raised = np.fmax(high, value * _gamma_factor(se / value, error.rise / value, tail))
    return low, np.where((error.rise > 0) & (se > 0), raised, high)


def p_value(shape: Shape, value: Array, error: Uncertainty, side: Literal["both", "above"]) -> Array:
    """The test of a true value of zero. It agrees with the interval of a symmetric or signed estimate."""
    from scipy.special import ndtr, stdtr

    t = value / np.maximum(error.beyond_rounding(value), np.finfo(float).tiny)
    if shape is Shape.SIGNED:
        corrected = _unskewed(t, _usable_skewness(error))
        t = np.where(np.abs(corrected) < np.abs(t), np.where(corrected * t > 0, corrected, 0.0), t)
    z = np.where(error.null_se > 0, value / error.null_se, math.inf)
    if side == "above":
        return np.asarray(np.maximum(stdtr(error.df, -t), ndtr(-z)))
    return np.asarray(2 * np.maximum(stdtr(error.df, -np.abs(t)), ndtr(-np.abs(z))))


def effective_rows(share: Array, error: Uncertainty, tail: float) -> Array:
    """The number of independent rows that would give as precise a share (Korn and Graubard, 1998)."""
    rows, blocks = error.rows, np.minimum(error.blocks, error.rows)
    variance = share * (1 - share)
    found = np.clip(variance / error.se**2 * blocks / (blocks - 1), 1.0, rows)
    # A few rare outcomes cannot show whether they cluster within blocks, so partly assume that they do.
    rare, lean = np.minimum(share, 1 - share) * found, 0.15
    found = np.where(variance > 1e-12, (rare + lean) / (rare / found + lean / blocks), blocks)
    found = (
        found * np.minimum(_t_quantile(np.maximum(rows - 1, 1), tail) / _t_quantile(error.df, tail), 1) ** 2
    )
    return np.where(np.isnan(error.se), np.nan, found)


def quantile_levels(q: float, rows: Array, tail: float) -> Ends:
    """The levels of the order statistics that enclose quantile `q`. Beyond 0 or 1 where there is none."""
    from scipy.special import bdtrik

    distinct, position = np.unique(rows, return_inverse=True)

    def below(share: float) -> Array:
        level = np.where((1 - share) ** distinct > tail, -1.0, bdtrik(tail, distinct, share) / distinct)
        return np.asarray(level[position])

    return below(q), 1 - below(1 - q)


def _clopper_pearson(share: Array, rows: Array, tail: float) -> Ends:
    from scipy.special import betaincinv

    def lowest(hits: Array) -> Array:
        return np.where(hits <= 0, 0.0, betaincinv(hits, rows - hits + 1, tail))

    return lowest(share * rows), 1 - lowest((1 - share) * rows)


def _relative(metric: Metric, value: Array, se: Array, error: Uncertainty, tail: float) -> Ends:
    """An interval in proportion to the distance from the bound. For a root, it is found on the square."""
    is_score = metric.bounds == AT_MOST_ONE
    size, grow, shrink = (1 - value, error.fall, error.rise) if is_score else (value, error.rise, error.fall)
    power = 2 if metric.root else 1
    up, down = (
        _gamma_factor(power * se / size, power * push / size, tail) ** (1 / power) for push in (grow, shrink)
    )
    return (1 - size * up, 1 - size / down) if is_score else (size / down, size * up)


def _gamma_factor(se: Array, push: Array, tail: float) -> Array:
    """The upper end for a gamma-distributed estimate of 1, given one more block of size `push`.

    Fay and Feuer (1997) add a block in this way, for sums that a few terms dominate.
    """
    # Below 1 the gamma's quantile falls so fast that the end would be astronomical.
    k = np.maximum((1 + push) ** 2 / (se**2 + push**2), 1.0)
    return np.asarray((1 + push) * np.exp(np.interp(k**-0.5, *_gamma_reach(tail))))


@lru_cache(maxsize=8)
def _gamma_reach(tail: float) -> tuple[Array, Array]:
    """log(mean / lower quantile) of a gamma, by 1/√shape. It is nearly a line, and slow to compute anew."""
    from scipy.special import gammaincinv

    spread = np.linspace(0, 1, 2001)
    shape = spread[1:] ** -2
    return spread, np.append(0.0, np.log(shape / gammaincinv(shape, tail)))


def _or_point(value: Array, se: Array, found: Ends) -> Ends:
    return np.where(se == 0, value, found[0]), np.where(se == 0, value, found[1])


def _t_quantile(df: Array, tail: float) -> Array:
    from scipy.special import stdtrit

    distinct, position = np.unique(df, return_inverse=True)
    return np.asarray(stdtrit(distinct, 1 - tail)[position])


def _usable_skewness(error: Uncertainty) -> Array:
    """The skewness to allow for. Few blocks understate it, and under 0.01 it hardly moves an end."""
    skew = error.skew * np.minimum(1 + 10 / error.blocks, 1.5)
    return np.asarray(np.clip(skew - np.clip(skew, -0.01, 0.01), -1, 1))


def _unskewed(t: Array, skew: Array) -> Array:
    """Hall's (1992) transformation, which takes the skewness out of a t statistic."""
    return t + skew * t**2 / 3 + skew**2 * t**3 / 27 + skew / 6


def _skewed(t: Array, skew: Array) -> Array:
    """The inverse of `_unskewed`."""
    shifted = t - skew / 6
    root = np.cbrt(1 + skew * shifted)
    return np.asarray(3 * shifted / (root * root + root + 1))
