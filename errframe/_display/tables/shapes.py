"""The shape of the errors, reduced to a few thousand marks however many rows there are."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from errframe._display.tables.target import Target
from errframe._engine.measure import measure
from errframe._frames.rows import Rows, totals
from errframe._input.cases import Cases, values_of
from errframe._input.reading import read_cases
from errframe._input.request import Request
from errframe._input.segments import By, bin_index, quantile_edges
from errframe._wording import key_text
from errframe.exceptions import warn
from errframe.metrics import mae

MOST_PANELS = 12
MOST_MARKS = 3600
WORST_DRAWN = 10
_BARS = 48
_ROWS_A_TREND_POINT = 40


@dataclass(frozen=True, eq=False)
class Panel:
    """One model in one segment.

    Attributes:
        rows: The rows that count, with `row`, `weight` and `resid`, and `actual` and `predicted` as
            an axis takes them: times are milliseconds since 1970.
    """

    label: str
    n: int
    rows: Rows


@dataclass(frozen=True, eq=False)
class Panels:
    """The panels to draw, and how many there are in all."""

    target: Target
    shown: Sequence[Panel]
    total: int


@dataclass(frozen=True, eq=False)
class Cloud:
    """Values against the prediction.

    Attributes:
        points: `predicted`, `value` and the number of `rows` that the point stands for.
        worst: `predicted`, `value`, `row` and `resid` of the largest misses.
        trend: The mean `predicted` and `value` in equally filled ranges of the prediction.
    """

    points: pl.DataFrame
    worst: pl.DataFrame
    trend: pl.DataFrame

    @property
    def extent(self) -> list[float]:
        """The least and the greatest number on either axis."""
        return pl.concat([self.points["predicted"], self.points["value"]]).sort().gather([0, -1]).to_list()

    @property
    def is_merged(self) -> bool:
        return bool((self.points["rows"] > 1).any())


@dataclass(frozen=True, eq=False)
class Histogram:
    """Residuals in bins.

    Attributes:
        bars: `low`, `high`, `rows` and their `share` of the weight.
        worst: `row` and `resid` of the largest misses.
        span: The outer edges of the bins.
        beyond: The number of rows that lie outside them.
    """

    bars: pl.DataFrame
    worst: pl.DataFrame
    span: tuple[float, float]
    beyond: int


def read_panels(request: Request, by: By = None, most: int = MOST_PANELS) -> Panels:
    """A panel for each segment and model. Of too many, those with most rows and then least error stay."""
    scores = measure(read_cases(request, by=by, position=True), {"mae": mae})
    for notice in scores.notices:
        warn(notice)
    cases, table = scores.cases, scores.table.filter(pl.col("mae").is_not_null())
    kept = table.with_row_index().sort("n", "mae", "index", descending=[True, False, False]).head(most)
    panels = [_panel(cases, keys) for keys in kept.sort("index").iter_slices(1)]
    return Panels(Target.of(request), panels, table.height)


def clouds(
    panels: Sequence[Panel], value: Literal["resid", "actual"], marks: int = MOST_MARKS
) -> list[Cloud]:
    """One for each panel, with at most this many points between them."""
    return [_cloud(panel, value, marks // len(panels)) for panel in panels]


def histograms(panels: Sequence[Panel]) -> list[Histogram]:
    """One for each panel, all in the same bins, with zero in the middle of one."""
    if not panels:
        return []
    extent = pl.concat(panel.rows.repartition([]).reduce(_extent) for panel in panels)
    low, high, whole = extent.select(pl.min("low"), pl.max("high"), pl.all("whole")).row(0)
    bars = min(_BARS, 6 + 2 * math.isqrt(max(panel.n for panel in panels)))
    step = max(_round_step((high - low) / bars), float(whole))
    first, last = min(math.floor(low / step + 0.5), -3), max(math.floor(high / step + 0.5), 3)
    return [_histogram(panel, step, first, last) for panel in panels]


def concentration(panel: Panel, power: int) -> pl.DataFrame:
    """The `error_share` of the worst `row_share` of rows, for errors to this power. Empty without error."""
    size, weight = pl.col("resid").abs(), pl.col("weight")
    ordered = panel.rows.repartition([]).reduce(
        lambda part: part.select(size, weight).sort("resid", descending=True)
    )
    if ordered["resid"][0] == 0:
        return pl.DataFrame(schema={"row_share": pl.Float64, "error_share": pl.Float64})
    reached = ordered.select(weight.cum_sum(), ((size / size.first()) ** power * weight).cum_sum())
    weights, errors = (np.append(0.0, column.to_numpy() / column[-1]) for column in reached.get_columns())
    # The worst rows get points of their own, since the curve bends most there.
    shares = np.unique([*weights[: WORST_DRAWN + 1], *np.arange(1, 10) / 500, *np.arange(101) / 100])
    return pl.DataFrame({"row_share": shares, "error_share": np.interp(shares, weights, errors)})


def _panel(cases: Cases, keys: pl.DataFrame) -> Panel:
    layout = cases.layout
    model = 0 if layout.model_keys else keys["model"][0]
    conditions = [pl.col(key).eq_missing(pl.lit(keys[key]).first()) for key in cases.keys]
    counts = layout.counts(layout.models[model])
    conditions += [] if counts is None else [counts]

    def on_axis(name: str) -> pl.Expr:
        return (pl.col(f"{name}_raw") + pl.col("origin")) * 1000 if cases.numbers.are_times else pl.col(name)

    def step(part: pl.LazyFrame) -> pl.LazyFrame:
        return (part.filter(conditions) if conditions else part).select(
            "row",
            weight=pl.col("weight") if layout.weighted else pl.lit(1.0),
            resid=pl.col("y") - pl.col(layout.models[model].point),
            actual=on_axis("y"),
            predicted=on_axis(layout.models[model].point),
        )

    names = [key_text(values_of(column, keys[key])[0]) for key, column in cases.segment_columns.items()]
    if layout.model_keys or len(layout.models) > 1 or not names:
        names.append(key_text(cases.model_names(keys["model"])[0]))
    return Panel(" · ".join(names), keys["n"][0], cases.rows.pipe(step))


def _cloud(panel: Panel, value: str, marks: int) -> Cloud:
    rows = panel.rows.pipe(lambda part: part.with_columns(value=value))
    if panel.n <= marks / 2:
        points = rows.reduce(lambda part: part.sort("row").select("predicted", "value", rows=1))
    else:
        points = _merged(rows, marks)
    return Cloud(points, _worst(rows, panel.n, "predicted", "value"), _trend(rows, panel.n))


def _merged(rows: Rows, marks: int) -> pl.DataFrame:
    """One point for each occupied cell of a grid, at the centre of its rows: a lone row stays in place."""
    sides = {"predicted": int(math.sqrt(marks * 1.5)), "value": int(math.sqrt(marks / 1.5))}
    ends = rows.reduce(
        lambda part: part.select(pl.min(*sides).name.suffix(" low"), pl.max(*sides).name.suffix(" high"))
    ).row(0, named=True)

    def cell(name: str) -> pl.Expr:
        low, high = ends[f"{name} low"], ends[f"{name} high"]
        place: pl.Expr = (pl.col(name) - low) / (high - low or 1.0) * sides[name]
        return place.cast(pl.Int32).clip(0, sides[name] - 1)

    placed = rows.pipe(lambda part: part.with_columns(cell=cell("predicted") * marks + cell("value")))
    cells = totals(placed, ["cell"], rows=pl.len(), predicted=pl.sum("predicted"), value=pl.sum("value"))
    return cells.sort("rows", "cell").select(pl.col(*sides) / pl.col("rows"), "rows")


def _worst(rows: Rows, n: int, *columns: str) -> pl.DataFrame:
    """The largest misses: up to a twentieth of the rows, so that they stand out."""

    def top(part: pl.LazyFrame) -> pl.LazyFrame:
        order = [-pl.col("resid").abs(), pl.col("row")]
        return part.select("row", "resid", *columns).sort(order).head(min(WORST_DRAWN, n // 20 + 1))

    return rows.reduce(top, top).filter(pl.col("resid") != 0)


def _trend(rows: Rows, n: int) -> pl.DataFrame:
    predicted, weight = pl.col("predicted"), pl.col("weight")
    # The edges need only be roughly even, so a sample of the rows will do.
    sample = rows.pipe(lambda part: part.gather_every(n // 100_000 + 1))
    edges = quantile_edges(sample, predicted, min(max(n // _ROWS_A_TREND_POINT, 1), 20))
    sums = totals(
        rows.pipe(lambda part: part.with_columns(bin=bin_index(predicted, edges))),
        ["bin"],
        predicted=(weight * predicted).sum(),
        value=(weight * pl.col("value")).sum(),
        weight=weight.sum(),
    )
    means = sums.sort("bin").select(pl.col("predicted", "value") / weight)
    return means if means.height > 1 else means.clear()


def _extent(rows: pl.LazyFrame) -> pl.LazyFrame:
    """The range of the residuals, less those so far out that they would squeeze the rest into one bar."""
    resid = pl.col("resid")
    low, high = resid.quantile(0.025, "higher"), resid.quantile(0.975, "lower")
    reach = pl.when(high > low).then(0.75 * (high - low)).otherwise(math.inf)
    return rows.select(
        low=pl.max_horizontal(resid.min(), low - reach).clip(upper_bound=0),
        high=pl.min_horizontal(resid.max(), high + reach).clip(lower_bound=0),
        whole=(resid == resid.round()).all(),
    )


def _round_step(least: float) -> float:
    if least <= 0:
        return 1.0
    decade = 10.0 ** math.floor(math.log10(least))
    return next(factor * decade for factor in (1, 2, 3, 5, 10, 20) if factor * decade >= least)


def _histogram(panel: Panel, step: float, first: int, last: int) -> Histogram:
    place = (pl.col("resid") / step + 0.5).floor()
    placed = panel.rows.pipe(
        lambda part: part.with_columns(bin=pl.when(place.is_between(first, last)).then(place))
    )
    bins = totals(placed, ["bin"], rows=pl.len(), weight=pl.sum("weight")).sort("bin")
    bars = bins.select(
        low=(pl.col("bin") - 0.5) * step,
        high=(pl.col("bin") + 0.5) * step,
        rows="rows",
        share=pl.col("weight") / pl.sum("weight"),
    )
    beyond = bars.filter(pl.col("low").is_null())["rows"].sum()
    span = (first - 0.5) * step, (last + 0.5) * step
    return Histogram(bars.drop_nulls(), _worst(panel.rows, panel.n), span, int(beyond))
