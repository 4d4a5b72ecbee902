"""The shape of the errors, in a few thousand marks. A sample places the cells, and every row is counted."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import polars as pl

from errframe._frames.rows import COUNT, totals
from errframe._frames.sampling import sampled
from errframe._input.cases import Cases
from errframe._verbs.charts.axes import Axis
from errframe._verbs.charts.panels import PanelChoice, Panels, choose_panels
from errframe._verbs.result import Target

Value = Literal["resid", "actual"]

_MOST_MARKS = 3600
_MOST_WORST = 10
_MOST_BARS = 48
_SAMPLE = 20_000
# A query's values may differ by this share from one pass to the next.
_ROUNDING = 1e-9
_ROWS_A_TREND_POINT = 40


@dataclass(frozen=True, eq=False)
class Cloud:
    """Residuals or actuals against the prediction.

    Attributes:
        points: `predicted`, `value` and the number of `rows` that the point stands for.
        worst: `predicted`, `value`, `resid` and, for a frame in memory, `row` of the largest misses.
        trend: The mean `predicted` and `value` in about equally filled ranges of the prediction.
    """

    of: Value
    points: pl.DataFrame
    worst: pl.DataFrame
    trend: pl.DataFrame
    x: Axis
    y: Axis
    target: Target

    @property
    def is_merged(self) -> bool:
        return bool((self.points["rows"] > 1).any())


@dataclass(frozen=True, eq=False)
class Histogram:
    """Residuals in bins.

    Attributes:
        bars: `low`, `high`, `rows` and their `share` of the weight.
        worst: As in `Cloud`, without `value`.
        span: The outer edges of the bins.
        beyond: The number of rows that lie outside them.
        is_peaked: A bar, here or in a panel beside it, is so tall that it would flatten the others.
    """

    bars: pl.DataFrame
    worst: pl.DataFrame
    span: tuple[float, float]
    beyond: int
    is_peaked: bool
    target: Target


def clouds(cases: Cases, value: Value) -> Panels[Cloud]:
    chosen = choose_panels(cases)
    return chosen.with_shapes(_PanelRows(chosen).clouds(value) if chosen.total else [])


def histograms(cases: Cases) -> Panels[Histogram]:
    chosen = choose_panels(cases)
    return chosen.with_shapes(_PanelRows(chosen).histograms() if chosen.total else [])


def cloud_and_histogram(cases: Cases) -> tuple[Cloud, Histogram]:
    """The residuals of one model, which must have scored rows."""
    rows = _PanelRows(choose_panels(cases))
    return rows.clouds("resid")[0], rows.histograms()[0]


class _PanelRows:
    """The panels' rows, with a sample of them and the worst of each."""

    def __init__(self, chosen: PanelChoice) -> None:
        self._counts: list[int] = chosen.table["n"].to_list()
        self._target = Target.of(chosen.cases)
        self._rows = chosen.rows()
        self._sample = sampled(self._rows, _SAMPLE, ["actual", "predicted", "resid", "panel"]).table

    def clouds(self, value: Value) -> list[Cloud]:
        """All on the same axes, with a point at the centre of each occupied cell: a lone row stays put."""
        seen = pl.concat([self._sample, self._worst.select(self._sample.columns)])
        x, y = Axis.of(seen["predicted"]), Axis.of(seen[value])
        # Where predictions range about as widely as actuals, one axis for both keeps the diagonal at 45°.
        if value == "actual" and 3 * (x.high - x.low) >= y.high - y.low:
            x = y = Axis.of(pl.concat([seen["predicted"], seen["actual"]]))
        across, up, weight = pl.col("predicted"), pl.col(value), pl.col("weight")
        cell = {"column": across, "line": up}
        if sum(self._counts) > _MOST_MARKS / 2:
            marks = _MOST_MARKS / len(self._counts)
            cell = {"column": _cell(x.place(across), marks * 1.5), "line": _cell(y.place(up), marks / 1.5)}
        cells = totals(
            self._rows.pipe(lambda part: part.with_columns(**cell)),
            ["panel", *cell],
            rows=COUNT,
            predicted=across.sum(),
            value=up.sum(),
            weight=weight.sum(),
            weighted_predicted=(weight * across).sum(),
            weighted_value=(weight * up).sum(),
        ).sort("rows", *cell)
        found = []
        for i, count in enumerate(self._counts):
            own, worst = cells.filter(panel=i), self._worst.filter(panel=i).with_columns(value=up)
            points = own.select(pl.col("predicted", "value") / pl.col("rows"), "rows")
            found.append(Cloud(value, points, worst, _trend(own, count), x, y, self._target))
        return found

    def histograms(self) -> list[Histogram]:
        """All in the same bins, with zero in the middle of one."""
        step, first, last = self._bins()
        place = (pl.col("resid") / step + 0.5).floor().clip(first - 1, last + 1).cast(pl.Int32)
        placed = self._rows.pipe(lambda part: part.with_columns(bin=place))
        bins = totals(placed, ["panel", "bin"], rows=COUNT, weight=pl.sum("weight")).sort("bin")
        bins = bins.with_columns(
            low=(pl.col("bin") - 0.5) * step,
            high=(pl.col("bin") + 0.5) * step,
            share=pl.col("weight") / pl.sum("weight").over("panel"),
        )
        is_inside = pl.col("bin").is_between(first, last)
        shares = bins.filter(is_inside)["share"]
        is_peaked = bool((shares > 0.3).any() and (shares < 0.01).sum() > len(shares) / 2)
        return [
            Histogram(
                bins.filter(is_inside, panel=i).select("low", "high", "rows", "share"),
                self._worst.filter(panel=i),
                ((first - 0.5) * step, (last + 0.5) * step),
                int(bins.filter(~is_inside, panel=i)["rows"].sum()),
                is_peaked,
                self._target,
            )
            for i in range(len(self._counts))
        ]

    @cached_property
    def _worst(self) -> pl.DataFrame:
        """The largest misses of each panel: up to a twentieth of its rows, so that they stand out."""
        size, predicted, panel = pl.col("resid").abs(), pl.col("predicted"), pl.col("panel")
        most = [min(_MOST_WORST, count // 20 + 1) for count in self._counts]
        order, marks = [size, predicted, pl.col("actual")], ["panel", "predicted", "actual", "resid"]
        # The sample's own worst rows give a lower bound, so that the pass keeps only the few rows above it.
        sample = self._sample.unique(marks).sort(order, descending=True)
        bounds = [_bound(sample.filter(panel=i).head(k), k) for i, k in enumerate(most)]
        least, leftmost = (pl.lit(pl.Series(each)).gather(panel) for each in zip(*bounds, strict=True))
        is_tied = (size >= least * (1 - _ROUNDING)) & (predicted >= leftmost - _ROUNDING * leftmost.abs())
        is_likely = (size > least * (1 + _ROUNDING)) | (is_tied & (size > 0))
        position = [pl.min("row")] if "row" in self._rows.schema else []
        likely = self._rows.reduce(
            lambda part: part.filter(is_likely).group_by(marks).agg(position),
            lambda parts: parts.group_by(marks).agg(position),
        ).sort(order, descending=True)
        return pl.concat(likely.filter(panel=i).head(k) for i, k in enumerate(most))

    def _bins(self) -> tuple[float, int, int]:
        """Their width, and the numbers of the outer two. Far outliers would squeeze the rest into one."""
        resid = pl.col("resid")
        low, high = resid.quantile(0.01, "higher"), resid.quantile(0.99, "lower")
        reach = pl.when(high > low).then(0.75 * (high - low)).otherwise(math.inf)
        bulk = self._sample.group_by("panel").agg(low=low - reach, high=high + reach)
        seen = pl.concat([self._sample["resid"], self._worst["resid"], pl.Series([0.0])])
        start = min(max(seen.to_numpy().min(), bulk["low"].to_numpy().min()), 0.0)
        end = max(min(seen.to_numpy().max(), bulk["high"].to_numpy().max()), 0.0)
        bars = min(_MOST_BARS, 6 + 2 * math.isqrt(max(self._counts)))
        step = _round_step(float(end - start) / bars)
        if (seen == seen.round()).all():
            step = max(step, 1.0)
        return step, min(math.floor(start / step + 0.5), -3), max(math.floor(end / step + 0.5), 3)


def _bound(worst: pl.DataFrame, wanted: int) -> tuple[float, float]:
    """The least miss among a sample's worst, and the least prediction of those that tie for it."""
    if worst.height < wanted:
        return 0.0, -math.inf
    size = pl.col("resid").abs()
    least, leftmost = (
        worst.filter(size <= size.min() * (1 + _ROUNDING)).select(size, "predicted").min().row(0)
    )
    return least, leftmost


def _cell(place: pl.Expr, area: float) -> pl.Expr:
    """Rows that the sample missed may lie off the axis. Cells go on for half its length each way."""
    return (place.clip(-0.5, 1.5) * int(math.sqrt(area))).floor().cast(pl.Int16)


def _trend(cells: pl.DataFrame, count: int) -> pl.DataFrame:
    sums, weight = pl.col("weight", "weighted_predicted", "weighted_value").sum(), pl.col("weight")
    ranges = min(max(count // _ROWS_A_TREND_POINT, 1), 20)
    place = ((weight.cum_sum() - weight / 2) / weight.sum() * ranges).round(9).floor().alias("range")
    means = (
        cells.group_by("column")
        .agg(sums)
        .sort("column")
        .group_by(place, maintain_order=True)
        .agg(sums)
        .select(predicted=pl.col("weighted_predicted") / weight, value=pl.col("weighted_value") / weight)
    )
    return means if means.height > 1 else means.clear()


def _round_step(least: float) -> float:
    if least <= 0:
        return 1.0
    decade = 10.0 ** math.floor(math.log10(least))
    return next(factor * decade for factor in (1, 2, 3, 5, 10, 20) if factor * decade >= least)
