"""Find the conditions on one or two features under which the loss looks largest.

Rows are summed once for each feature and pair. Every condition is a run of codes, so its sums are
differences of running sums, and all of a table's conditions are scored at once.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from errframe._engine.inference import Array
from errframe._methods.features import Feature

MOST_PAIRED = 30
# Below this many standard errors, a condition is not worth a share of the level.
_PROMISING = 2.0
_SLIVER = 5
# The planes of every table of sums.
_ROWS, _WEIGHT, _SQUARED_WEIGHT, _LOSS = range(4)


class Condition(NamedTuple):
    """The feature's code is at least `start` and below `stop`."""

    feature: Feature
    start: int
    stop: int


Segment = tuple[Condition, ...]


def holds(segment: Segment) -> pl.Expr:
    return pl.all_horizontal(pl.col(c.feature.name).is_between(c.start, c.stop, "left") for c in segment)


def described(segment: Segment) -> str:
    return " and ".join(
        c.feature.levels.describe(str(c.feature.column.label), c.start, c.stop) for c in segment
    )


def strongest_first(rows: pl.DataFrame, segments: Sequence[Segment], fewest: int) -> list[Segment]:
    """Those with enough rows, by how much of the loss's variance each explains."""
    weight, loss = pl.col("weight") / pl.col("weight").sum(), pl.col("loss")
    flags = {f"inside{i}": holds(segment) for i, segment in enumerate(segments)}
    rows = rows.select(weight, excess=weight * (loss - (weight * loss).sum()), **flags)

    def strength(inside: pl.Expr) -> pl.Expr:
        part, excess = (pl.col(name).filter(inside).sum() for name in ("weight", "excess"))
        return pl.when(inside.sum() >= fewest).then((excess**2 / (part * (1 - part))).round_sig_figs(9))

    strengths = rows.select(**{name: strength(pl.col(name)) for name in flags}).row(0) if flags else ()
    known = {segment: value for segment, value in zip(segments, strengths, strict=True) if value is not None}
    return sorted(known, key=lambda segment: -known[segment])


@dataclass(frozen=True, eq=False)
class _Runs:
    """A feature's conditions, with the sums and the standard deviation of the loss under each."""

    feature: Feature
    start: NDArray[np.intp]
    stop: NDArray[np.intp]
    sums: Array
    deviation: Array

    def only(self, keep: NDArray[np.bool_]) -> _Runs:
        return _Runs(
            self.feature, self.start[keep], self.stop[keep], self.sums[:, keep], self.deviation[keep]
        )

    def coarse(self) -> _Runs:
        """For pairs: a range that is bounded on both sides takes every other edge."""
        start, stop, last = self.start, self.stop, self.feature.levels.missing
        even = (start % 2 == 0) & (stop % 2 == 0)
        return self.only((start == 0) | (stop >= last) | (stop - start == 1) | even | (last <= 12))


class Search:
    """One search of rows that have `loss`, `weight` and the features' codes.

    Attributes:
        tried: How many segments with enough rows have been scored.
    """

    def __init__(self, rows: pl.DataFrame, fewest: float, *, in_size: bool) -> None:
        loss = pl.col("loss")
        low, middle, high = (loss.quantile(q, "nearest") for q in (0.005, 0.5, 0.995))
        # A few huge misses would make every small segment that holds one look worst.
        tamed = loss.clip(
            pl.when(low < middle).then(low).otherwise(-1), pl.when(high > middle).then(high).otherwise(1)
        )
        weight = pl.col("weight") / pl.col("weight").max()
        self._rows = (
            rows.with_columns(loss=tamed if in_size else tamed - tamed.mean(), weight=weight)
            .with_columns(squared_weight=pl.col("weight") ** 2, total=pl.col("weight") * loss)
            .with_columns(squares=pl.col("total") * loss)
            .rechunk()
        )
        self._equal = bool(rows["weight"].min() == rows["weight"].max())
        self._fewest, self._in_size, self.tried = fewest, in_size, 0
        self._whole = self._cells([], "squares")
        self._deviation = _deviation(self._whole)

    def best(self, features: Sequence[Feature], depth: int, count: int) -> list[Segment]:
        """The most promising segments. A pair ranks by what it adds to either of its conditions."""
        if not self._deviation > 0:
            return []
        found: list[tuple[float, Segment]] = []
        telling: dict[_Runs, float] = {}
        for runs in map(self._runs, features):
            score = self._score(runs.sums, self._whole[:, None], self._deviation)
            self.tried += int(np.isfinite(score).sum())
            telling[runs] = float(score.max(initial=-np.inf))
            found += _peaks([runs], score, score, count)
        chosen = sorted(telling, key=lambda runs: -telling[runs])[: MOST_PAIRED if depth > 1 else 0]
        for first, second in combinations([runs.coarse() for runs in telling if runs in chosen], 2):
            found += self._pairs(first, second)
        return [segment for _, segment in sorted(found, key=lambda each: -each[0])[:count]]

    def _runs(self, feature: Feature) -> _Runs:
        last = feature.levels.missing
        start, stop = (
            np.triu_indices(last + 1, 1) if feature.levels.ends else (np.arange(last), np.arange(last) + 1)
        )
        start, stop = np.append(start, last), np.append(stop, last + 1)
        cells = self._cells([feature], "squares")
        sums = _between(cells, start, stop, axis=1)
        # An end that leaves out next to no rows would suggest a pattern that is not there.
        below = np.append(0, cells[_ROWS, :last].cumsum())
        low, high = np.minimum(start, last), np.minimum(stop, last)
        idle = ((low > 0) & (below[low] < _SLIVER)) | ((high < last) & (below[last] - below[high] < _SLIVER))
        enough = (sums[_ROWS] >= self._fewest) & (sums[_ROWS] < self._whole[_ROWS])
        runs = _Runs(feature, start, stop, sums, np.maximum(_deviation(sums), 1e-3 * self._deviation))
        return runs.only(enough & ~(idle & (stop - start > 1)))

    def _pairs(self, first: _Runs, second: _Runs) -> Iterator[tuple[float, Segment]]:
        cells = self._cells([first.feature, second.feature])
        sums = _between(_between(cells, first.start, first.stop, axis=1), second.start, second.stop, axis=2)
        overall = self._score(sums, self._whole[:, None, None], self._deviation)
        added = np.minimum(
            self._score(sums, first.sums[:, :, None], first.deviation[:, None]),
            self._score(sums, second.sums[:, None, :], second.deviation[None, :]),
        )
        self.tried += int(np.isfinite(overall).sum())
        return _peaks([first, second], overall + added, np.minimum(overall, added), 3)

    def _cells(self, features: Sequence[Feature], *more: str) -> Array:
        """The planes of sums, with an axis for each feature."""
        shape = [feature.levels.missing + 1 for feature in features]
        cell, count = np.zeros(self._rows.height, np.intp), math.prod(shape)
        for feature, size in zip(features, shape, strict=True):
            cell *= size
            cell += self._rows[feature.name].to_numpy()
        summed = [*["weight", "squared_weight"] * (not self._equal), "total", *more]
        planes = [np.bincount(cell, minlength=count)] * (3 if self._equal else 1)
        planes += [np.bincount(cell, self._rows[name].to_numpy(), count) for name in summed]
        return np.array(planes, float).reshape(len(planes), *shape)

    def _score(self, part: Array, whole: Array, deviation: Array) -> Array:
        """By how many standard errors a part is worse than the rest. -inf if either is too small."""
        part = part[: _LOSS + 1]
        rest = whole[: _LOSS + 1] - part
        with np.errstate(all="ignore"):
            inside, outside = part[_LOSS] / part[_WEIGHT], rest[_LOSS] / rest[_WEIGHT]
            excess = np.abs(inside) - np.abs(outside) if self._in_size else inside - outside
            variance = sum(side[_SQUARED_WEIGHT] / side[_WEIGHT] ** 2 for side in (part, rest))
            # Rounded, so that the last bits of a sum cannot break a tie.
            score = np.round(excess / (deviation * np.sqrt(variance)), 6)
        enough = np.minimum(part[_ROWS], rest[_ROWS]) >= self._fewest
        return np.where(enough & np.isfinite(score), score, -np.inf)


def _deviation(sums: Array) -> Array:
    """Of the loss, from sums whose last plane holds its squares."""
    with np.errstate(all="ignore"):
        return np.asarray(
            np.sqrt(np.maximum(sums[-1] / sums[_WEIGHT] - (sums[_LOSS] / sums[_WEIGHT]) ** 2, 0))
        )


def _between(cells: Array, start: NDArray[np.intp], stop: NDArray[np.intp], axis: int) -> Array:
    running = np.insert(cells.cumsum(axis), 0, 0.0, axis)
    return np.asarray(running.take(stop, axis) - running.take(start, axis))


def _peaks(axes: Sequence[_Runs], fit: Array, merit: Array, most: int) -> Iterator[tuple[float, Segment]]:
    """The best-fitting segments of one table that share no rows, each with its merit."""
    fit = np.where(merit > _PROMISING, fit, -np.inf)
    for _ in range(most):
        if not np.isfinite(fit).any():
            return
        at = np.unravel_index(fit.argmax(), fit.shape)
        segment = tuple(
            Condition(runs.feature, int(runs.start[i]), int(runs.stop[i]))
            for runs, i in zip(axes, at, strict=True)
        )
        yield float(merit[at]), segment
        overlaps = [
            (runs.start < c.stop) & (runs.stop > c.start) for runs, c in zip(axes, segment, strict=True)
        ]
        fit[np.ix_(*overlaps)] = -np.inf
