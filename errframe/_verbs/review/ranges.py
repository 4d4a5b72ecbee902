"""Whether one model's prediction intervals hold what they promise, and where they do not."""

from __future__ import annotations

from dataclasses import dataclass

import polars as pl

from errframe._input.models import central_intervals
from errframe._methods.features import Survey
from errframe._verbs.charts.calibration import Calibration, quantile_calibration
from errframe._verbs.find_segments import Settings, WeakSegments, find_segments
from errframe._verbs.review.scores import LEVEL, scored
from errframe.metrics import coverage, width

_MOST_RANGES = 5
# Of several ranges, the one nearest to this is spoken of and searched.
_USUAL_LEVEL = 0.8


@dataclass(frozen=True, eq=False)
class Ranges:
    """One model's central intervals.

    Attributes:
        table: Each one's `level`, its `coverage` with `_low` and `_high`, and its mean `width`.
        level: That of the one which was searched for `gaps`. None if the quantiles make no interval.
    """

    table: pl.DataFrame
    level: float | None
    gaps: WeakSegments | None
    quantiles: Calibration


def ranges(survey: Survey) -> Ranges | None:
    """None for a model without quantiles."""
    cases = survey.cases
    if not cases.layout.levels:
        return None
    quantiles = quantile_calibration(cases, LEVEL)
    levels = sorted(central_intervals(cases.layout.levels), key=lambda level: abs(level - _USUAL_LEVEL))
    if not (levels := levels[:_MOST_RANGES]):
        return Ranges(pl.DataFrame(), None, None, quantiles)
    metrics = {f"{make.__name__}{level}": make(100 * level) for level in levels for make in (coverage, width)}
    values = scored(cases, metrics).values
    table = pl.concat(
        values.select(
            level=pl.lit(level),
            width=f"width{level}",
            **{f"coverage{end}": f"coverage{level}{end}" for end in ("", "_low", "_high")},
        )
        for level in sorted(levels)
    )
    gaps = find_segments(survey, Settings(level=LEVEL), coverage(100 * levels[0]))
    return Ranges(table, levels[0], gaps, quantiles)
