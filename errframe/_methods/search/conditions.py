"""Find the conditions on one or two features under which the rows of a sample score worst.

Rows are summed once for each feature and pair. Every condition is a run of codes, so its sums are
differences of running sums, and all of a table's conditions are scored at once.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from errframe._engine.uncertainty import Array
from errframe._methods.features import Feature
from errframe.exceptions import ErrframeValueError

MOST_PAIRED = 30
MOST_PAIRS_OF_LEVELS = 1_000_000
# A condition must stand out by this many standard errors to be tested, as each test weakens the others.
_PROMISING = 2.0
_FEWEST_LEFT_OUT = 5
# The statistics along the first axis of every array of sums.
_ROWS, _WEIGHT, _SQUARED_WEIGHT, _SCORE = range(4)


class Condition(NamedTuple):
    """The feature's code is at least `start` and below `stop`."""

    feature: Feature
    start: int
    stop: int


Segment = tuple[Condition, ...]


def holds(segment: Segment) -> pl.Expr:
    return pl.all_horizontal(c.feature.levels.holds(c.start, c.stop) for c in segment)


def described(segment: Segment) -> str:
    return " and ".join(c.feature.levels.describe(str(c.feature.label), c.start, c.stop) for c in segment)


def refuse_many_pairs(features: Sequence[Feature]) -> None:
    finest = sorted(features, key=lambda feature: -feature.levels.missing)[:MOST_PAIRED]
    # Automatic levels are bounded, so only those that the user cut can be too many.
    pairs = [pair for pair in combinations(finest, 2) if any(feature.kind == "cut" for feature in pair)]
    count = sum(first.levels.missing * second.levels.missing for first, second in pairs)
    if count > MOST_PAIRS_OF_LEVELS:
        first, second = pairs[0]
        raise ErrframeValueError(
            f"find_segments tries at most {MOST_PAIRS_OF_LEVELS:,} pairs of the levels that you cut, not "
            f"{count:,}: {first.label!r} has {first.levels.missing:,} levels and {second.label!r} "
            f"{second.levels.missing:,}. Cut them more coarsely, or pass depth=1."
        )


class Threshold(NamedTuple):
    """How much worse the mean score of a segment must be than that of the other rows.

    Attributes:
        two_sided: Worse means further from zero, on either side.
        least: By how much, as a share of the others' loss.
        floor: The lowest score that can be weak, however well the others do.
        par: It must be clearly above this score too, which is the rival's or the promised one.
    """

    two_sided: bool
    least: float = 1e-6
    floor: float = -math.inf
    par: float = -math.inf

    def excess(self, own: Array, other: Array) -> Array:
        return np.abs(own) - np.abs(other) if self.two_sided else own - other

    def is_exceeded(self, own: Array, other: Array, share: float = 1.0) -> NDArray[np.bool_]:
        """Whether the excess reaches this `share` of the threshold. It is no test of significance."""
        other = np.maximum(other, self.par)
        level = 1 + np.maximum(np.abs(other) if self.two_sided else other, 0.0)
        return np.asarray((self.excess(own, other) > share * self.least * level) & (own > share * self.floor))


@dataclass(frozen=True, eq=False)
class _Conditions:
    """A feature's conditions, with the sums and the standard deviation of the score under each."""

    feature: Feature
    start: NDArray[np.intp]
    stop: NDArray[np.intp]
    sums: Array
    deviation: Array

    def condition(self, i: np.intp) -> Condition:
        return Condition(self.feature, int(self.start[i]), int(self.stop[i]))

    def only(self, keep: NDArray[np.bool_]) -> _Conditions:
        return _Conditions(
            self.feature, self.start[keep], self.stop[keep], self.sums[:, keep], self.deviation[keep]
        )

    def coarse(self) -> _Conditions:
        """Fewer conditions, to keep pairs cheap: a range with two ends may use only every other edge."""
        start, stop, last = self.start, self.stop, self.feature.levels.missing
        even = (start % 2 == 0) & (stop % 2 == 0)
        return self.only((start == 0) | (stop >= last) | (stop - start == 1) | even | (last <= 12))


class Search:
    """One search of rows that have `score`, `weight` and, in the columns `codes`, each feature's level.

    Attributes:
        tried: How many segments with enough rows have been scored.
    """

    def __init__(
        self, rows: pl.DataFrame, codes: Mapping[Feature, str], fewest: float, threshold: Threshold
    ) -> None:
        score, weight = _winsorised(rows["score"].to_numpy()), rows["weight"].to_numpy()
        self._weights = [] if np.ptp(weight) == 0 else [weight, weight**2]
        self._totals = [weight * score, weight * score**2] if self._weights else [score, score**2]
        self._codes = {feature: rows[name].to_numpy() for feature, name in codes.items()}
        self._fewest, self._threshold, self.tried = fewest, threshold, 0
        self._whole = self._cells([], squares=True)
        self._deviation = _deviation(self._whole)
        self._weak: set[Condition] = set()

    def best(self, depth: int, count: int, least: float = _PROMISING) -> list[Segment]:
        """The most promising segments. A pair ranks by what it adds to either of its conditions.

        Each is worse than the rest by `least` standard errors or more.
        """
        if not self._deviation > 0:
            return []
        found: list[tuple[float, Segment]] = []
        best_scores: dict[_Conditions, float] = {}
        for runs in map(self._runs, self._codes):
            score = self._score(runs.sums, self._whole[:, None], self._deviation)
            self.tried += int(np.isfinite(score).sum())
            best_scores[runs] = float(score.max(initial=-np.inf))
            self._weak.update(runs.condition(i) for i in np.flatnonzero(score > _PROMISING))
            found += _peaks([runs], score, self._merit(runs.sums, self._whole, score), count)
        chosen = sorted(best_scores, key=lambda runs: -best_scores[runs])[: MOST_PAIRED if depth > 1 else 0]
        for first, second in combinations([runs.coarse() for runs in best_scores if runs in chosen], 2):
            found += self._pairs(first, second)
        found.sort(key=lambda each: -each[0])
        return [segment for merit, segment in found[:count] if merit > least]

    def wider(self, segment: Segment) -> list[Segment]:
        """Those conditions of a pair that look weak by themselves."""
        return [(condition,) for condition in segment if len(segment) > 1 and condition in self._weak]

    def _runs(self, feature: Feature) -> _Conditions:
        last = feature.levels.missing
        start, stop = (
            np.triu_indices(last + 1, 1) if feature.levels.ordered else (np.arange(last), np.arange(last) + 1)
        )
        start, stop = np.append(start, last), np.append(stop, last + 1)
        cells = self._cells([feature], squares=True)
        sums = _between(cells, start, stop, axis=1)
        # Drop ranges with a bound that excludes almost no rows: it would suggest a pattern that is not there.
        below = np.append(0, cells[_ROWS, :last].cumsum())
        low, high = np.minimum(start, last), np.minimum(stop, last)
        cuts_too_few = ((low > 0) & (below[low] < _FEWEST_LEFT_OUT)) | (
            (high < last) & (below[last] - below[high] < _FEWEST_LEFT_OUT)
        )
        enough = (sums[_ROWS] >= self._fewest) & (sums[_ROWS] < self._whole[_ROWS])
        runs = _Conditions(feature, start, stop, sums, np.maximum(_deviation(sums), 1e-3 * self._deviation))
        return runs.only(enough & ~(cuts_too_few & (stop - start > 1)))

    def _pairs(self, first: _Conditions, second: _Conditions) -> Iterator[tuple[float, Segment]]:
        cells = self._cells([first.feature, second.feature])
        sums = _between(_between(cells, first.start, first.stop, axis=1), second.start, second.stop, axis=2)
        overall = self._score(sums, self._whole[:, None, None], self._deviation)
        added = np.minimum(
            self._score(sums, first.sums[:, :, None], first.deviation[:, None]),
            self._score(sums, second.sums[:, None, :], second.deviation[None, :]),
        )
        self.tried += int(np.isfinite(overall).sum())
        merit = self._merit(sums, self._whole, np.minimum(overall, added))
        return _peaks([first, second], overall + added, merit, 3)

    def _cells(self, features: Sequence[Feature], *, squares: bool = False) -> Array:
        """The sums for each combination of levels. The first axis is the statistic, as in `_ROWS`."""
        shape = [feature.levels.missing + 1 for feature in features]
        cell, count = np.zeros(len(self._totals[0]), np.intp), math.prod(shape)
        for feature, size in zip(features, shape, strict=True):
            cell *= size
            cell += self._codes[feature]
        rows = np.bincount(cell, minlength=count)
        weights = [np.bincount(cell, each, count) for each in self._weights] or [rows, rows]
        totals = [np.bincount(cell, each, count) for each in self._totals[: 2 if squares else 1]]
        return np.array([rows, *weights, *totals], float).reshape(-1, *shape)

    def _score(self, part: Array, whole: Array, deviation: Array) -> Array:
        """By how many standard errors a part is worse than the rest. -inf if either is too small."""
        part = part[: _SCORE + 1]
        rest = whole[: _SCORE + 1] - part
        with np.errstate(all="ignore"):
            own, other = part[_SCORE] / part[_WEIGHT], rest[_SCORE] / rest[_WEIGHT]
            variance = sum(side[_SQUARED_WEIGHT] / side[_WEIGHT] ** 2 for side in (part, rest))
            # Rounded, so that the last bits of a sum cannot break a tie.
            score = np.round(self._threshold.excess(own, other) / (deviation * np.sqrt(variance)), 6)
        enough = np.minimum(part[_ROWS], rest[_ROWS]) >= self._fewest
        return np.where(enough & np.isfinite(score), score, -np.inf)

    def _merit(self, part: Array, whole: Array, score: Array) -> Array:
        """The score of the parts that may exceed the threshold, and -inf for the others.

        Two thirds of the threshold is enough here, since winsorising has made each excess smaller.
        """
        with np.errstate(all="ignore"):
            other = (whole[_SCORE] - part[_SCORE]) / (whole[_WEIGHT] - part[_WEIGHT])
            return np.where(
                self._threshold.is_exceeded(part[_SCORE] / part[_WEIGHT], other, 2 / 3), score, -np.inf
            )


def _winsorised(score: Array) -> Array:
    """Clip the few most extreme scores, or any small segment that holds one would look worst."""
    few = math.isqrt(len(score)) // 4
    low, middle, high = np.sort(score)[[few, len(score) // 2, -1 - few]]
    return np.clip(score, low if low < middle else -np.inf, high if high > middle else np.inf)


def _deviation(sums: Array) -> Array:
    """The standard deviation of the score, from sums whose last statistic is its square."""
    with np.errstate(all="ignore"):
        return np.asarray(
            np.sqrt(np.maximum(sums[-1] / sums[_WEIGHT] - (sums[_SCORE] / sums[_WEIGHT]) ** 2, 0))
        )


def _between(cells: Array, start: NDArray[np.intp], stop: NDArray[np.intp], axis: int) -> Array:
    """The sums over each range of levels along an axis, as differences of running sums."""
    running = np.insert(cells.cumsum(axis), 0, 0.0, axis)
    return np.asarray(running.take(stop, axis) - running.take(start, axis))


def _peaks(
    axes: Sequence[_Conditions], fit: Array, merit: Array, most: int
) -> Iterator[tuple[float, Segment]]:
    """The best-fitting segments of one table that share no rows, each with its merit."""
    fit = np.where(merit > _PROMISING, fit, -np.inf)
    for _ in range(most):
        if not np.isfinite(fit).any():
            return
        at = np.unravel_index(fit.argmax(), fit.shape)
        segment = tuple(runs.condition(i) for runs, i in zip(axes, at, strict=True))
        yield float(merit[at]), segment
        overlaps = [
            (runs.start < c.stop) & (runs.stop > c.start) for runs, c in zip(axes, segment, strict=True)
        ]
        fit[np.ix_(*overlaps)] = -np.inf
