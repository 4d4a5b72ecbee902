"""Score tests of whether a group of levels changed its share, is harder, or changed unlike the rest.

Each is a sum over rows, with residuals taken under the null hypothesis. That way a few rows or clusters
cannot look significant just because they happen to agree.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from errframe._engine.uncertainty import Array
from errframe._methods.change.decomposition import LevelSums, safe_ratio

_SIGNS = np.array([[-1.0], [1.0]])


class Contrast(NamedTuple):
    """Σ (on_loss · loss + on_size · size) over rows, for each group.

    Attributes:
        on_loss: By group, side and level, as `on_size` is.
        z: The sum over its standard error, if rows are independent.
    """

    on_loss: Array
    on_size: Array
    z: Array


def of_share(sums: LevelSums, groups: Array) -> Contrast:
    """The change in each group's share. `groups` has a row for each, with 1 at its levels and else 0."""
    totals = sums.size.sum(axis=1, keepdims=True)
    usual = groups @ sums.size.sum(axis=0) / totals.sum()
    on_size = _SIGNS * (groups - usual[:, None])[:, None] / totals
    pooled = usual * (1 - usual) * (sums.size_squared / totals**2).sum()
    z = _z(_sum(on_size * sums.size), _sum(on_size**2 * sums.size_squared), pooled)
    return Contrast(np.zeros_like(on_size), on_size, z)


def of_difficulty(sums: LevelSums, groups: Array) -> Contrast:
    """Each group's loss against that of the other rows on the same side."""
    on_loss = groups[:, None] - (groups @ sums.shares.T)[:, :, None]
    return _of_residuals(sums, on_loss, sums.overall[:, None], pool_over=1)


def of_own_change(sums: LevelSums, groups: Array) -> list[Contrast]:
    """Each group's change against zero, and against the others'.

    A change is even if all levels move by one amount, and also if they move by one factor, as losses tend to.
    There is a contrast for each of the two.
    """
    weights, total = like_for_like_weights(sums), sums.size.sum(axis=0)
    before, after = sums.means @ weights

    def against(factor: float, shift: float) -> Contrast:
        start = safe_ratio(sums.loss.sum(axis=0) - shift * sums.size[1], total + (factor - 1) * sums.size[1])
        scale = weights if factor == 1 else weights * start
        inside, outside = (safe_ratio(each, (each @ scale)[:, None]) for each in (groups, 1 - groups))
        on_loss = (inside - outside)[:, None] * safe_ratio(np.array([[-factor], [1.0]]) * weights, sums.size)
        return _of_residuals(sums, on_loss, np.array([start, factor * start + shift]), pool_over=0)

    own = _SIGNS * groups[:, None] * safe_ratio(weights, sums.size)
    unchanged = safe_ratio(sums.loss.sum(axis=0), total)
    contrasts = [_of_residuals(sums, own, unchanged, pool_over=0), against(1.0, after - before)]
    if before > 0 and (sums.means >= 0).all():
        contrasts.append(against(after / before, 0.0))
    return contrasts


def like_for_like_weights(sums: LevelSums) -> Array:
    """One mix of levels for both sides, in which a level counts as far as both have it."""
    weights = safe_ratio(sums.size.prod(axis=0), sums.size.sum(axis=0))
    return safe_ratio(weights, weights.sum())


def _of_residuals(sums: LevelSums, on_loss: Array, centre: Array, pool_over: int) -> Contrast:
    squares = sums.squares_about(centre)
    spread = safe_ratio(*(each.sum(axis=pool_over, keepdims=True) for each in (squares, sums.size_squared)))
    total = _sum(on_loss * (sums.loss - centre * sums.size))
    z = _z(total, _sum(on_loss**2 * squares), _sum(on_loss**2 * spread * sums.size_squared))
    return Contrast(on_loss, -on_loss * centre, z)


def _z(total: Array, own_variance: Array, pooled_variance: Array) -> Array:
    """A total over its standard error, by the larger of the two variances.

    On skewed losses, a cell's own variance is too small if it lacks the rare large ones, and the pooled
    variance is too small if it has one.
    """
    return safe_ratio(total, np.sqrt(np.maximum(own_variance, pooled_variance)))


def _sum(terms: Array) -> Array:
    return np.asarray(terms.sum(axis=(1, 2)))
