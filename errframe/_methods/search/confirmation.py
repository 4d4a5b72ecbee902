"""Test candidate segments on rows that the search has not seen, and drop those that restate another.

One pass sums the rows by which of the candidates they are in. Every test is then a sum over those cells.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from errframe._engine.scores import holm
from errframe._engine.uncertainty import Flags
from errframe._frames.rows import COUNT, LocalRows, Rows, totals
from errframe._methods.search.conditions import Segment, Threshold, holds

_BITS = 32
# A finding must add this share of another finding's loss to count beside it. Significance is not enough: on
# large data, the few weak rows just past a bin's edge would make a second finding.
_LEAST_ADDED = 0.15


class _Mean(NamedTuple):
    """The mean score of some rows, with the spread of one unit and the effective number of units."""

    value: float
    spread: float
    units: float


@dataclass(frozen=True, eq=False)
class SegmentSums:
    """Sums of rows, a line for each combination of the segments that they are in."""

    segments: Sequence[Segment]
    table: pl.DataFrame

    @classmethod
    def of(
        cls, rows: Rows, segments: Sequence[Segment], sums: Mapping[str, pl.Expr], **keys: pl.Expr
    ) -> SegmentSums:
        bits = [
            holds(each).cast(pl.UInt32) * pl.lit(2 ** (i % _BITS), pl.UInt32)
            for i, each in enumerate(segments)
        ]
        words = {
            f"word{i // _BITS}": pl.sum_horizontal(bits[i : i + _BITS]) for i in range(0, len(bits), _BITS)
        }
        values = {**words, **keys, **sums}
        summed = rows.pipe(lambda part: part.select(**values))
        table = totals(summed, [*words, *keys], rows=COUNT, **{name: pl.sum(name) for name in sums})
        return cls(segments, table.sort(*words, *keys))

    def inside(self, segment: Segment) -> Flags:
        word, bit = divmod(self.segments.index(segment), _BITS)
        return np.asarray((self.table[f"word{word}"].to_numpy() >> bit) & 1 == 1)

    def sum(self, name: str, where: Flags) -> float:
        return float(self.table[name].to_numpy()[where].sum())


@dataclass(frozen=True, eq=False)
class Holdout:
    """The sums of all rows, and of those that the search has not seen.

    Attributes:
        unseen: For each kind of dependence, cells with a `unit`. For independent rows, one table without.
    """

    whole: SegmentSums
    unseen: Sequence[SegmentSums]
    threshold: Threshold

    @classmethod
    def of(
        cls,
        rows: Rows,
        seen: pl.DataFrame,
        units: Sequence[str],
        segments: Sequence[Segment],
        threshold: Threshold,
        summed: Sequence[str],
    ) -> Holdout:
        """The rows have a `weight`, a `score`, the columns `units`, and further columns to be `summed`."""
        weight, weighted = pl.col("weight"), pl.col("weight") * pl.col("score")
        sums = {"weight": weight, "score": weighted} | {name: weight * pl.col(name) for name in summed}
        if units:
            is_unseen = pl.all_horizontal(pl.col(name) >= 0 for name in units)
            each = [
                SegmentSums.of(rows, segments, sums, unit=pl.when(is_unseen).then(name)) for name in units
            ]
            return cls(
                each[0], [SegmentSums(segments, cells.table.drop_nulls("unit")) for cells in each], threshold
            )
        sums |= {"weight²": weight * weight, "product": weight * weighted, "score²": weighted * weighted}
        whole, part = (SegmentSums.of(each, segments, sums) for each in (rows, LocalRows.of(seen)))
        # Subtract the sums of the searched rows, which is far cheaper than finding those rows again.
        less = part.table.with_columns(-pl.col("rows", *sums))
        return cls(whole, [SegmentSums(segments, pl.concat([whole.table, less]))], threshold)

    def confirmed(
        self, candidates: Mapping[Segment, Sequence[Segment]], fewest: int, alpha: float
    ) -> dict[Segment, float]:
        """The findings, with their Holm-adjusted p. Each candidate maps to the wider ones it narrows."""
        ranked = sorted(
            (each for each in candidates if self._rows(each) >= fewest),
            key=lambda each: -self._strength(each),
        )
        adjusted = holm(pl.Series([self._p(each, self.threshold) for each in ranked], dtype=pl.Float64))
        found = {segment: p for segment, p in zip(ranked, adjusted, strict=True) if p < alpha}
        # Each finding is tested again below, so the level is divided among them (Bonferroni).
        alpha /= max(len(found), 1)

        def beats(segment: Segment, wider: Segment) -> bool:
            is_weak_too = self._p(wider, Threshold(self.threshold.two_sided)) < alpha
            return not is_weak_too or self._p(segment, self._added_threshold, within=wider) < alpha

        kept = self.distinct((each for each in found if all(beats(each, w) for w in candidates[each])), alpha)
        # Go through them again from the smallest, to drop a wide segment that narrower ones explain.
        return {segment: found[segment] for segment in self.distinct(sorted(kept, key=self._rows), alpha)}

    def distinct(self, segments: Iterable[Segment], alpha: float) -> list[Segment]:
        """Keep each segment only if it is still weak after allowing for those before it."""
        kept: list[Segment] = []
        for segment in segments:
            rows, shared = self._rows(segment), {other: self._rows(segment, other) for other in kept}
            around = [other for other in kept if 2 * shared[other] > rows]
            if around:
                holds_still = all(
                    2 * shared[other] <= self._rows(other)
                    and self._p(segment, self._added_threshold, within=other) < alpha
                    for other in around
                )
            else:
                holds_still = not kept or self._p(segment, self._added_threshold, without=kept) < alpha
            if holds_still:
                kept.append(segment)
        return kept

    @property
    def _added_threshold(self) -> Threshold:
        return Threshold(self.threshold.two_sided, _LEAST_ADDED)

    def _rows(self, *segments: Segment) -> float:
        return self.whole.sum("rows", np.all([self.whole.inside(each) for each in segments], axis=0))

    def _strength(self, segment: Segment) -> float:
        """How much of the score's variance it explains. It is rounded, so that last bits break no tie."""
        inside = self.whole.inside(segment)
        (own, total), (other, rest) = (
            (self.whole.sum("weight", side), self.whole.sum("score", side)) for side in (inside, ~inside)
        )
        return float(f"{own * other * (total / own - rest / other) ** 2:.9g}") if own and other else 0.0

    def _p(
        self,
        segment: Segment,
        threshold: Threshold,
        within: Segment | None = None,
        without: Sequence[Segment] = (),
    ) -> float:
        """The two-sided p of its difference from the other rows, or 1 unless it is worse by the bar."""
        found = []
        for cells in self.unseen:
            inside = cells.inside(segment)
            among = np.ones_like(inside) if within is None else cells.inside(within)
            for other in without:
                among &= ~cells.inside(other)
            found.append(_difference(_mean(cells, among & inside), _mean(cells, among & ~inside), threshold))
        return max(found)


def _mean(cells: SegmentSums, where: Flags) -> _Mean | None:
    """The weighted mean score of some cells. None if they hold fewer than two independent units."""
    weight = cells.sum("weight", where)
    if cells.sum("rows", where) < 2 or weight <= 0:
        return None
    mean = cells.sum("score", where) / weight
    if "unit" in cells.table.columns:
        unit = cells.table["unit"].to_numpy()[where]
        weights, scores = (
            np.bincount(unit, cells.table[name].to_numpy()[where]) for name in ("weight", "score")
        )
        count = np.count_nonzero(weights)
        if count < 2:
            return None
        # The jackknife: how far the mean moves without each unit.
        variance = float((((scores - mean * weights) / (weight - weights)) ** 2).sum() * (count - 1) / count)
        units = max(weight**2 / float((weights**2).sum()), 2.0)
    else:
        squares, product, second = (cells.sum(name, where) for name in ("weight²", "product", "score²"))
        if squares <= 0:
            return None
        units = max(weight**2 / squares, 2.0)
        variance = max(second - 2 * mean * product + mean**2 * squares, 0.0) / weight**2 * units / (units - 1)
    return _Mean(mean, math.sqrt(variance * units), units)


def _difference(own: _Mean | None, other: _Mean | None, threshold: Threshold) -> float:
    """The p of a two-sample t-test, or 1 unless `own` is worse by the threshold.

    Both sides take the larger spread, since a small side often lacks the rare values that would show its own.
    """
    from scipy.special import stdtr

    if own is None or other is None:
        return 1.0
    if not threshold.is_exceeded(np.array(own.value), np.array(other.value)):
        return 1.0
    excess = threshold.excess(np.array(own.value), np.maximum(other.value, threshold.par))
    error = max(own.spread, other.spread) * math.sqrt(1 / own.units + 1 / other.units)
    return float(2 * stdtr(min(own.units, other.units) - 1, -excess / error)) if error else 0.0
