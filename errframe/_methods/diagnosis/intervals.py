"""Are a model's prediction intervals too narrow, too wide or off centre, and by how much?"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from errframe._engine.measure import measure
from errframe._engine.uncertainty import Array
from errframe._input.cases import Cases
from errframe._input.models import Model, central_intervals
from errframe._methods.diagnosis import significance
from errframe._methods.diagnosis.flagged import FlaggedSegments
from errframe.metrics import Metric, coverage
from errframe.metrics.metric import Formula

FINDINGS = ("too narrow", "too wide", "off centre")
SCHEMA = {
    "interval_fault": pl.String(),
    **dict.fromkeys(("level", "above", "below", "widen", "extend", "move", "shift"), pl.Float64()),
    "uneven": pl.Boolean(),
}
# A fault matters if correcting it moves an end by this share of the half-width.
_LEAST_CHANGE = 0.1


@dataclass(frozen=True)
class Interval:
    """Two quantiles of a model: their levels, and their columns."""

    low_level: float
    high_level: float
    low: str
    high: str

    @property
    def level(self) -> float:
        return self.high_level - self.low_level

    def named(self, what: str) -> str:
        """The column with one of its figures, in a table of segments."""
        return f"{what} {self.low_level}"


def intervals_of(model: Model, levels: Sequence[float]) -> list[Interval]:
    """The central intervals among these levels or, if there is none, the range of the outermost two."""
    ends = [((1 - level) / 2, (1 + level) / 2) for level in central_intervals(levels)]
    if not ends and len(levels) > 1:
        ends = [(min(levels), max(levels))]
    return [Interval(low, high, model.quantile(low), model.quantile(high)) for low, high in ends]


def statistics(cases: Cases, intervals: Sequence[Interval]) -> pl.DataFrame:
    """For each segment and interval, the shares of actuals above and below, and which faults are shown."""
    formulas = {each.named(name): formula for each in intervals for name, formula in _formulas(each).items()}
    metrics = {name: Metric.derived(formula) for name, formula in formulas.items()}
    tested = [each.named(fault) for each in intervals for fault in ("narrow", "wide", "low", "high")]
    metrics |= {each.named(name): share for each in intervals for name, share in _coverages(each).items()}
    rows = {"rows": Metric.derived(lambda s: s.effective_count())}
    scores = measure(cases, metrics | rows, infer=tested if cases.is_dependent else [])
    table, alpha, found = scores.table, significance.ALPHA / len(intervals), dict[str, pl.Series]()
    for each in intervals:
        above, below, at_high, at_low = (
            table[each.named(name)] for name in ("above", "below", "at high", "at low")
        )
        n, outside = table["rows"], above + below
        # A count's true quantile holds more than its share, so an actual on an end never counts against it.
        lean = (1 - each.high_level) / (1 - each.level)
        p_values = {
            "narrow": significance.binomial_test(n * outside, n, 1 - each.level),
            "wide": significance.binomial_test(n * (1 - outside - at_high - at_low), n, each.level),
            "low": significance.binomial_test(n * above, n * (outside + at_low), lean),
            "high": significance.binomial_test(n * below, n * (outside + at_high), 1 - lean),
        }
        shown = {fault: p < alpha for fault, p in p_values.items()}
        if cases.is_dependent:
            # By the coverage's own 95% interval, so that this agrees with what a summary or report shows.
            shown["narrow"] &= scores.interval(each.named("narrow"), 0.95)[1] < each.level
            shown["wide"] &= scores.interval(each.named("wide"), 0.95)[0] > each.level
            for fault in ("low", "high"):
                shown[fault] &= scores.p(each.named(fault), "above") < alpha
        found |= {each.named(fault): flag.fill_null(False) for fault, flag in shown.items()}
        found |= {each.named("above"): above, each.named("below"): below}
    return pl.DataFrame(found).with_columns(miscalibrated=pl.any_horizontal(tested))


def _coverages(interval: Interval) -> dict[str, Metric]:
    """The share that each fault is judged by. An actual on an end counts against neither."""
    y, low, high = pl.col("y"), pl.col(interval.low), pl.col(interval.high)
    share = coverage(100 * interval.level)
    return {
        "narrow": replace(share, formula=lambda s: s.mean(y.is_between(low, high))),
        "wide": replace(share, formula=lambda s: s.mean(y.is_between(low, high, "none"))),
    }


def _formulas(interval: Interval) -> dict[str, Formula]:
    """Where the actuals lie and, for each lean, a mean that is above zero only if it is there."""
    y, low, high = pl.col("y"), pl.col(interval.low), pl.col(interval.high)
    over, under = 1 - interval.high_level, interval.low_level
    return {
        "above": lambda s: s.mean(y > high),
        "below": lambda s: s.mean(y < low),
        "at high": lambda s: s.mean(y == high),
        "at low": lambda s: s.mean(y == low),
        "low": lambda s: under * s.mean(y > high) - over * s.mean(y <= low),
        "high": lambda s: over * s.mean(y < low) - under * s.mean(y >= high),
    }


def faults(flagged: FlaggedSegments, intervals: Sequence[Interval], *, has_point: bool) -> pl.DataFrame:
    """For each segment, the largest fault of any interval, with what would correct it."""
    found = pl.concat(_faults(flagged, each, has_point=has_point) for each in intervals)
    largest = (
        found.drop_nulls("interval_fault").sort("size", maintain_order=True).unique("index", keep="last")
    )
    return largest.select("index", *SCHEMA)


def _faults(flagged: FlaggedSegments, interval: Interval, *, has_point: bool) -> pl.DataFrame:
    y, (low, high) = flagged.y, flagged.rows.select(interval.low, interval.high).to_numpy().T
    centre = np.clip(flagged.pred, low, high) if has_point else (low + high) / 2
    # How much each row's interval must be stretched about its centre to just hold the actual.
    reach = np.where(y == centre, 0, np.abs(y - centre) / np.abs(np.where(y > centre, high, low) - centre))
    # How far each end should rise, in all and as a share of the half-width.
    rises = [(y - low, interval.low_level), (y - high, interval.high_level)]
    half = np.abs(high - low) / 2
    lower, upper = (flagged.quantile(np.where(rise == 0, 0, rise / half), level) for rise, level in rises)
    table = flagged.facts.with_columns(
        level=pl.lit(interval.level),
        above=interval.named("above"),
        below=interval.named("below"),
        widen=flagged.quantile(reach, interval.level),
        extend=flagged.quantile(np.maximum(low - y, y - high), interval.level),
        move=np.mean([flagged.quantile(rise, level) for rise, level in rises], axis=0),
        shift=_finite((upper + lower) / 2),
        # Where widths differ this much, advise a share of the width: one amount would swamp the narrowest.
        uneven=flagged.quantile(half, 0.9) > 5 * flagged.quantile(half, 0.1),
        stretch=_finite(np.abs(upper - lower) / 2),
    )
    narrow, wide, too_low, too_high = (
        pl.col(interval.named(name)) for name in ("narrow", "wide", "low", "high")
    )
    shift, widen = pl.col("shift"), pl.col("widen")
    is_off = pl.when(shift > 0).then(too_low).otherwise(too_high) & (shift * pl.col("move") > 0)
    fault = (
        pl.when(is_off & (shift.abs() >= _LEAST_CHANGE) & (shift.abs() > pl.col("stretch")))
        .then(pl.lit("off centre"))
        .when(narrow & (widen >= 1 + _LEAST_CHANGE))
        .then(pl.lit("too narrow"))
        .when(wide & (widen <= 1 - _LEAST_CHANGE))
        .then(pl.lit("too wide"))
    )
    size = (pl.col("above") - (1 - interval.high_level)).abs() + (pl.col("below") - interval.low_level).abs()
    return table.with_columns(interval_fault=fault, size=size)


def _finite(values: Array) -> Array:
    """An interval without width has no half-widths to count in."""
    return np.nan_to_num(values, posinf=0, neginf=0)
