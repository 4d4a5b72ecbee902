"""What sums over all rows say about each segment, and which segments deserve a closer look."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from errframe._engine.lookup import attach
from errframe._engine.measure import measure
from errframe._engine.scores import Scores
from errframe._frames.rows import totals
from errframe._input.cases import Cases
from errframe._methods.diagnosis import outliers, significance, wrong_scale
from errframe._methods.diagnosis.corrections import FEWEST_FOR_CURVE
from errframe._methods.losses.pointwise import RowLoss
from errframe.metrics import Metric, bias, bias_share, mae, mse, ratio, resid_var, rmse, top_share
from errframe.metrics.estimate import Estimate
from errframe.metrics.metric import Formula, Stats

_WIDE_RATIO, _NARROW_RATIO = 1.4, 1.2
_BINS = 16
_FEWEST_EVENTS = 10


def _line_share(s: Stats) -> Estimate:
    """The part of the residuals' variance that a line in the prediction explains."""
    return s.cov(s.resid, s.pred) / s.var(s.pred) * s.cov(s.resid, s.pred) / resid_var(s)


_FORMULAS: dict[str, Formula] = {
    "count": lambda s: s.count(),
    "effective": lambda s: s.effective_count(),
    "weight": lambda s: s.weight(),
    "relative": lambda s: (mse(s) / s.mean_abs(s.y, 2)).sqrt(),
    "mean_y": lambda s: s.mean(s.y),
    "var_y": lambda s: s.var(s.y),
    "lowest_y": lambda s: 0 - s.max(-s.y),
    "highest_y": lambda s: s.max(s.y),
    "zero_share": lambda s: s.mean(s.y == 0),
    "mean_pred": lambda s: s.mean(s.pred),
    "sd_pred": lambda s: s.var(s.pred).sqrt(),
    "lowest_pred": lambda s: 0 - s.max(-s.pred),
    "highest_pred": lambda s: s.max(s.pred),
    "line_share": _line_share,
    # The inverse of the ratio is bounded, so that a heavy tail does not swell its standard error as much.
    "shape": lambda s: 1 / significance.NORMAL_RATIO - mae(s) / rmse(s),
    **wrong_scale.STATISTICS,
}
_MEASURED = {
    **{metric.name: metric for metric in (mae, mse, ratio, bias, bias_share, top_share)},
    **{name: Metric.derived(formula) for name, formula in _FORMULAS.items()},
}


def screened(cases: Cases, losses: Sequence[RowLoss]) -> Scores[Cases]:
    """Each segment's `index`, keys and statistics, with the flags `wide`, `narrow` and `has_outlier`."""
    # The losses are measured for the rows that they refuse or warn of.
    own = {f"loss{i}": loss.metric for i, loss in enumerate(losses)}
    scores = measure(
        cases,
        _MEASURED | own | outliers.statistics(cases, losses),
        infer=["shape"] if cases.is_dependent else [],
    )
    low, high = significance.normal_ratios(scores.table["effective"])
    # The normal range holds for independent rows. Others must pass their own test as well.
    unusual = pl.lit(scores.p("shape") < 2 * significance.ALPHA if cases.is_dependent else True)
    are_times, n = cases.numbers.are_times, scores.table["effective"]
    zero_share = pl.lit(0.0) if are_times else pl.col("zero_share")
    mostly_zero = zero_share > 0.5
    # The shape of the errors says nothing if zeros decide it, or if the loss already allows for size.
    has_shape = unusual & ~mostly_zero & (not losses[-1].allows_for_size)
    events = pl.col("count") * (1 - zero_share)
    is_unlikely = n * significance.f_test(scores.table["largest_share"], 1, n - 1) < significance.ALPHA
    table = scores.table.with_row_index().with_columns(
        normal_low=low,
        normal_high=high,
        zero_share=zero_share,
        mostly_zero=mostly_zero,
        is_amount=(pl.col("lowest_y") >= 0) & cases.numbers.has_zero,
        wide=(pl.col("ratio") > _WIDE_RATIO) & (pl.col("ratio") > high) & has_shape,
        narrow=(pl.col("ratio") < _NARROW_RATIO)
        & (pl.col("ratio") < low)
        & (pl.col("bias_share") < 0.1)
        & has_shape,
        has_outlier=(pl.col("largest_share") > 0.5)
        & is_unlikely
        & (~mostly_zero | (events >= _FEWEST_EVENTS)),
        has_events=~mostly_zero | (pl.max_horizontal(events, _expected_events()) >= _FEWEST_EVENTS),
    )
    return replace(scores, table=table)


def _expected_events() -> pl.Expr:
    """How many nonzero actuals the predictions imply.

    An event's size is the mean one in the segment or in the whole frame, whichever is larger.
    """
    amount, share = pl.col("mean_y").abs() * pl.col("weight"), (1 - pl.col("zero_share")) * pl.col("weight")
    size = pl.max_horizontal((amount / share).fill_nan(0), (amount.sum() / share.sum()).fill_nan(1))
    return pl.col("effective") * pl.col("mean_pred").abs() / size


def may_be_biased(cases: Cases, table: pl.DataFrame, loss: RowLoss) -> pl.Series:
    """Whether a correction might lower the loss. Sums can rule that out only for the squared error."""
    if not loss.is_squared_error:
        return pl.repeat(True, table.height, eager=True)
    n, varying = table["effective"], table["mse"] * (1 - table["bias_share"])
    between, bins = _between_bins(cases, table)
    # The limits on size and on p are far looser than a finding's, so that screening loses none.
    floor = table.select(
        pl.min_horizontal(0.2 * pl.col("mae"), pl.when("is_amount").then(0.05 * pl.col("mean_y")))
    )
    statistics = [
        ((share * whole).sqrt() >= floor.to_series()) & (significance.f_test(share, fitted, left) < 0.1)
        for share, whole, fitted, left in (
            (table["bias_share"], table["mse"], 1, n - 1),
            (table["line_share"], varying, 1, n - 2),
            (between / varying, varying, bins - 1, n - bins),
        )
    ]
    return pl.select(pl.any_horizontal(statistics).fill_null(False)).to_series()


def _between_bins(cases: Cases, table: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    """The residuals' variance between bins of the prediction, and how many bins have rows."""
    wanted = (table["count"] >= FEWEST_FOR_CURVE) & (table["sd_pred"] > 0)
    if not wanted.any():
        return table["mse"].clear(table.height), table["mse"].clear(table.height)
    # Each bin is half a standard deviation wide.
    steps = (2 * (pl.col("pred") - pl.col("mean_pred")) / pl.col("sd_pred")).fill_nan(0).fill_null(0)
    cell = pl.col("segment").cast(pl.Int64) * _BINS + (steps + _BINS / 2).clip(0, _BINS - 1).cast(pl.Int64)
    resid, weight = pl.col("y") - pl.col("pred"), pl.col("weight") if cases.layout.weighted else None
    cells = totals(
        attach(cases.rows, table, cases.keys, ["mean_pred", "sd_pred"]).pipe(
            lambda part: part.with_columns(cell=cell, miss=resid if weight is None else resid * weight)
        ),
        ["cell"],
        miss=pl.sum("miss"),
        size=pl.len().cast(pl.Float64) if weight is None else weight.sum(),
    )
    mean, share = pl.col("miss") / pl.col("size"), pl.col("size") / pl.sum("size")
    found = cells.group_by(index=(pl.col("cell") // _BINS).cast(pl.UInt32)).agg(
        between=(share * (mean - (share * mean).sum()) ** 2).sum(), bins=pl.len().cast(pl.Float64)
    )
    found = table.select("index").join(found, "index", "left", maintain_order="left")
    return found["between"].set(~wanted.fill_null(False), None), found["bins"]
