"""Whether actuals are what the predictions say: their means, or the shares below their quantiles."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import polars as pl

from errframe._engine.measure import measure
from errframe._input.bin_edges import bin_index, quantile_edges
from errframe._input.cases import Cases
from errframe._verbs.charts.axes import Axis
from errframe._verbs.charts.estimates import Estimates, arranged
from errframe._verbs.charts.panels import MOST_COLOURS, PanelChoice, choose_panels, on_axis
from errframe._verbs.result import Result, Target
from errframe.metrics import Metric, below, mean_pred, mean_y

_MEANS = {"actual": mean_y, "predicted": mean_pred}


@dataclass(frozen=True, eq=False)
class Calibration:
    """Points that lie on the diagonal if a model is calibrated.

    Attributes:
        table: For each `model`, its points in order: `label`, `n`, `predicted`, `actual` and the interval
            of that, `low` and `high`. They are the means in a tenth of the prediction, or a quantile's
            level and the share of actuals at or below that quantile.
        total: How many lines there would be, if all had room.
    """

    of: Literal["means", "quantiles"]
    table: pl.DataFrame
    axis: Axis
    total: int
    level: float
    target: Target
    notices: Sequence[str]


def calibration(cases: Cases, level: float = 0.95) -> Calibration:
    """By tenth of each model's own prediction. Tenths are of equal weight, and tied ones are merged."""
    chosen = choose_panels(cases.segmented(), MOST_COLOURS)
    tables = []
    for label, one in zip(chosen.labels, chosen.models(), strict=True):
        predicted = pl.col(one.pred)
        edges = quantile_edges(one.rows, predicted, 10, pl.col("weight") if one.layout.weighted else None)
        tenths = one.segmented(["tenth"], tenth=bin_index(predicted, edges))
        scores = measure(tenths, _means(one), infer=["actual"])
        low, high = scores.interval("actual", level)
        number = pl.int_range(1, pl.len() + 1).cast(pl.String)
        table = scores.table.with_columns(model=pl.lit(label), label=number, low=low, high=high)
        tables.append(table.drop_nulls("actual"))
    return _gathered("means", chosen, tables, level)


def calibration_along(cases: Cases, level: float = 0.95) -> Estimates:
    """In each segment, the mean actual with its interval, and then each model's mean prediction."""
    scores = measure(cases, _means(cases), infer=["actual"])
    low, high = scores.interval("actual", level)
    gap = (pl.col("actual") - pl.col("predicted")).abs() * pl.col("n")
    values = scores.table.select("n", "actual", value="predicted", low=low, high=high, badness=gap)
    result = Result.of(scores.cases, scores.table, [], notices=scores.notices)
    found = arranged("calibration", result, values, mean_pred, level)
    table = found.table
    # Models that were scored on different rows each have their own actuals.
    are_shared = (
        table.n_unique(["label", "n", pl.col("actual").round_sig_figs(9)]) == table["label"].n_unique()
    )
    actuals = table.with_columns(
        value="actual", model=pl.lit("actual") if are_shared else pl.format("actual, for {}", "model")
    ).unique(["label", "model"], maintain_order=True)
    both = pl.concat([actuals, table.with_columns(low=None, high=None)])
    return replace(found, table=both.with_columns(is_actual=pl.int_range(pl.len()) < actuals.height))


def quantile_calibration(cases: Cases, level: float = 0.95) -> Calibration:
    """A line for each segment and each model that has quantiles, of which there must be one."""
    among = pl.any_horizontal(model.in_table for model in cases.models if model.prediction.levels)
    chosen = choose_panels(cases, MOST_COLOURS, among=among)
    lines = chosen.table.with_columns(line=pl.Series(chosen.labels, dtype=pl.String))
    tables = []
    for model in chosen.cases.models:
        if (own := lines.filter(model.in_table).select(*cases.by, "line")).is_empty():
            continue
        named = {f"share{i}": below(q) for i, q in enumerate(model.prediction.levels)}
        scores = measure(chosen.cases.only(model), named, infer=named)
        for name, share in named.items():
            low, high = scores.interval(name, level)
            table = scores.table.with_columns(actual=name, predicted=share.target, low=low, high=high)
            table = table.join(
                own,
                cases.by or None,
                "inner" if cases.by else "cross",
                nulls_equal=True,
                maintain_order="left",
            )
            tables.append(table.with_columns(model="line", label=pl.lit(share.argument)))
    return _gathered("quantiles", chosen, tables, level)


def _means(cases: Cases) -> dict[str, Metric]:
    if not cases.numbers.are_times:
        return _MEANS
    actual = on_axis(cases, "y")
    ms_a_unit = 1000 / cases.numbers.change.factor
    return {
        "actual": replace(mean_y, formula=lambda s: s.mean(actual)),
        "predicted": replace(mean_pred, formula=lambda s: s.mean(actual - s.resid * ms_a_unit)),
    }


def _gathered(
    of: Literal["means", "quantiles"], chosen: PanelChoice, tables: Sequence[pl.DataFrame], level: float
) -> Calibration:
    schema = pl.Schema({"model": pl.String, "label": pl.String, "n": pl.Int64})
    schema.update(dict.fromkeys(["predicted", "actual", "low", "high"], pl.Float64()))
    table = pl.concat([schema.to_frame(), *(each.select(list(schema)) for each in tables)])
    target = Target.of(chosen.cases)
    axis = _axis(table) if of == "means" and table.height else Axis(0.0, 1.0)
    return Calibration(of, table, axis, chosen.total, level, target, chosen.notices)


def _axis(table: pl.DataFrame) -> Axis:
    """Room for the intervals, but one from a few rows must not squeeze all the points."""
    means = Axis.of_means(pl.concat([table["predicted"], table["actual"]]))
    ends = Axis.of_means(pl.concat(table[name] for name in ("predicted", "actual", "low", "high")))
    reach = (means.high - means.low) / 2 or abs(means.high) or 1.0
    lowest = means.low - reach if means.linear_range is None else means.low / 2
    return Axis(max(ends.low, lowest), min(ends.high, means.high + reach), means.linear_range)
