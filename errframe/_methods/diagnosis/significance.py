"""Tests under independent normal errors, for statistics that have no standard error."""

from __future__ import annotations

import math

import numpy as np
import polars as pl

from errframe._engine.uncertainty import Array

ALPHA = 0.01
NORMAL_RATIO = math.sqrt(math.pi / 2)
# n, then the 1st and 99th percentiles of rmse / mae, each from at least 200,000 simulated samples.
_SIMULATED = np.array(
    [
        (300, 1.2107, 1.3001),
        (100, 1.1819, 1.3370),
        (50, 1.1558, 1.3732),
        (30, 1.1317, 1.4110),
        (20, 1.1092, 1.4489),
        (14, 1.0880, 1.4874),
        (10, 1.0663, 1.5256),
        (8, 1.0509, 1.5529),
        (6, 1.0318, 1.5813),
        (5, 1.0210, 1.5947),
        (4, 1.0105, 1.6041),
        (3, 1.0025, 1.5764),
        (2, 1.0000, 1.4032),
    ]
)
# For large n the ratio is normal, and those percentiles are this far from its mean, over √n.
_LIMIT = 2.3263 * NORMAL_RATIO * math.sqrt((math.pi - 3) / 2)


def normal_ratios(n: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The middle 98% of rmse / mae. Null below two rows."""
    step, known = 1 / np.sqrt(n.set(n < 2 - 1e-9, None).to_numpy()), _SIMULATED[:, 0] ** -0.5

    def end(percentiles: np.ndarray, limit: float) -> pl.Series:
        reach = np.interp(step, np.append(0, known), np.append(limit, (percentiles - NORMAL_RATIO) / known))
        return pl.Series(NORMAL_RATIO + reach * step, nan_to_null=True)

    return end(_SIMULATED[:, 1], -_LIMIT), end(_SIMULATED[:, 2], _LIMIT)


def f_test(share: pl.Series, fitted: pl.Series | int, left: pl.Series) -> pl.Series:
    """The p-value that `fitted` degrees of freedom explain this share of a sum of squares.

    `left` is the residual degrees of freedom. Null where there is none.
    """
    from scipy.special import betainc

    rest = 1 - share.clip(0.0, 1.0).to_numpy()
    chance = betainc(left.set(left < 1, None).to_numpy() / 2, np.asarray(fitted, float) / 2, rest)
    return pl.Series(chance, nan_to_null=True)


def wald_test(p: pl.Series, fitted: Array, inflation: Array) -> Array:
    """The p-value that fitting this many parameters to noise would gain so much of a loss.

    `p` is from the paired test of the gain. Near a minimum the loss falls half as fast as at the start,
    so that test's statistic is half the root of Wald's. `inflation` multiplies its variance.
    """
    from scipy.special import chdtrc, ndtri

    wald = (2 * np.maximum(-ndtri(p.fill_null(1).to_numpy()), 0)) ** 2 / inflation
    return np.asarray(chdtrc(np.where(fitted > 0, fitted, np.nan), wald))


def binomial_test(count: pl.Series, trials: pl.Series, share: float) -> pl.Series:
    """The p-value of at least this count. With weights, neither number need be whole."""
    from scipy.special import betainc

    hits = count.to_numpy()
    return pl.Series(np.where(hits > 0, betainc(hits, trials.to_numpy() - hits + 1, share), 1.0))
