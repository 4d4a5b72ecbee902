"""Test candidate segments on rows that the search has not seen, and drop those that restate another."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from errframe._engine.inference import Array, Uncertainty
from errframe._engine.measure import measure
from errframe._engine.scores import holm
from errframe._frames.rows import LocalRows
from errframe._input.cases import Cases
from errframe._input.models import Layout, Model
from errframe._methods.search.conditions import Segment, holds
from errframe.metrics import Metric

_MEAN = {"mean": Metric.derived(lambda s: s.mean(s.y))}
# In many rows, the sliver that a bin's edge cuts off a finding is enough to make a wider one significant.
# So what a finding adds to another must also be this much of the usual loss.
_ADDS = 0.1


@dataclass(frozen=True, eq=False)
class Holdout:
    """The unseen rows, with their `loss`."""

    cases: Cases
    rows: pl.DataFrame
    in_size: bool

    def confirmed(self, candidates: Sequence[Segment], alpha: float) -> dict[Segment, float]:
        """The findings among candidates, which come strongest first, with their Holm-adjusted p."""
        flags = {segment: self._flag(segment) for segment in candidates}
        adjusted = holm(pl.Series([self._p(flag, ~flag) for flag in flags.values()], dtype=pl.Float64))
        found = {segment: p for segment, p in zip(flags, adjusted, strict=True) if p < alpha}
        # Each finding gets one more chance to pass by luck, so they share the level.
        kept = self._distinct({segment: flags[segment] for segment in found}, alpha / max(len(found), 1))
        return {segment: found[segment] for segment in kept}

    def _distinct(self, flags: dict[Segment, pl.Series], alpha: float) -> list[Segment]:
        def stands_within(own: pl.Series, wider: Sequence[pl.Series]) -> bool:
            return all(self._p(own & other, other & ~own, _ADDS) < alpha for other in wider)

        def stands_without(own: pl.Series, others: Sequence[pl.Series]) -> bool:
            touching = [other for other in others if (own & other).any()]
            if not touching:
                return True
            left = ~pl.select(pl.any_horizontal(map(pl.lit, touching))).to_series()
            return self._p(own & left, ~own & left, _ADDS) < alpha

        kept: dict[Segment, pl.Series] = {}
        for segment, own in flags.items():
            parents = [self._flag((condition,)) for condition in segment if len(segment) > 1]
            around = [other for other in kept.values() if 2 * (own & other).sum() >= own.sum()]
            is_new = stands_without(own, list(kept.values())) or (around and stands_within(own, around))
            if is_new and stands_within(own, [each for each in parents if self._p(each, ~each) < alpha]):
                kept[segment] = own
        # A wide segment may have come first, and owe it all to narrower ones.
        narrow_first: dict[Segment, pl.Series] = {}
        for segment, own in sorted(kept.items(), key=lambda each: each[1].sum()):
            if stands_without(own, list(narrow_first.values())):
                narrow_first[segment] = own
        return list(narrow_first)

    def _flag(self, segment: Segment) -> pl.Series:
        return self.rows.select(holds(segment)).to_series()

    def _p(self, inside: pl.Series, outside: pl.Series, least: float = 0.0) -> float:
        """The two-sided p of the difference between two sets of rows, or 1 unless the first is worse."""
        if not (inside.any() and outside.any() and self._is_worth_a_test(inside, outside, least)):
            return 1.0
        rows = LocalRows.of(self.rows.with_columns(y="loss", inside=inside, outside=outside))
        layout = Layout((Model(mask="inside"), Model(mask="outside")), weighted=self.cases.layout.weighted)
        sides = measure(replace(self.cases, rows=rows, layout=layout), _MEAN, infer=_MEAN)
        first, second = sides.table["mean"].abs() if self.in_size else sides.table["mean"]
        uncertainties = [_of_difference(spread) for spread in sides.uncertainties["mean"]]
        difference = replace(
            sides, table=pl.DataFrame({"mean": [first - second]}), uncertainties={"mean": uncertainties}
        )
        p = difference.p("mean").item()
        return p if p is not None and first > second else 1.0

    def _is_worth_a_test(self, inside: pl.Series, outside: pl.Series, least: float) -> bool:
        """Most candidates fade on new rows. One that is not a rough standard error worse cannot pass."""
        (own, total, _, _), (other, rest, squares, sizes) = (
            self._powers @ side.to_numpy() for side in (inside, outside)
        )
        first, second = total / own, rest / other
        excess = abs(first) - abs(second) if self.in_size else first - second
        rough = math.sqrt(max(squares / other - second**2, 0.0) / int(inside.sum()))
        return bool(excess > max(rough, least * sizes / other))

    @cached_property
    def _powers(self) -> Array:
        weight, loss = (self.rows[name].to_numpy() for name in ("weight", "loss"))
        return np.array([weight, weight * loss, weight * loss**2, weight * np.abs(loss)])


def _of_difference(sides: Uncertainty) -> Uncertainty:
    """Each side is judged by its own rows, clusters or periods, since a segment may have few.

    Both take the larger spread: a small side often lacks the rare values that would show its own.
    """
    units = sides.df + 1
    se = (sides.se * np.sqrt(units)).max() * np.sqrt((1 / units).sum())
    return Uncertainty(*np.array([[se], [sides.noise.sum()], [sides.df.min()], [0.0]]))
