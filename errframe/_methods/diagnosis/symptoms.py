"""The finding for each segment of one model, with the numbers behind it.

One pass measures every segment. Dearer questions are asked only of the segments that raise them.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from errframe._engine.lookup import attach
from errframe._engine.measure import measure
from errframe._input.cases import Cases
from errframe._input.models import Model, Prediction
from errframe._methods.diagnosis import chance, wrong_scale
from errframe.metrics import (
    Metric,
    base,
    bias,
    bias_share,
    mae,
    mse,
    ratio,
    resid_var,
    rmse,
    rss,
    skill,
    top_share,
)
from errframe.metrics.estimate import Estimate
from errframe.metrics.metric import Stats

ALPHA = 0.01
_FEWEST_ROWS = 5
_WIDE_RATIO, _NARROW_RATIO = 1.4, 1.2


def _slope(s: Stats) -> Estimate:
    return s.cov(s.resid, s.pred) / s.var(s.pred)


def _slope_share(s: Stats) -> Estimate:
    """The part of the residuals' variance that a line in the prediction explains."""
    return _slope(s) * s.cov(s.resid, s.pred) / resid_var(s)


def _slope_share_without_worst(s: Stats) -> Estimate:
    others = s.resid.abs() < s.on_rows(s.max(s.resid.abs()))
    resid, pred = ((x - s.on_rows(s.mean(x * others) / s.mean(others))) * others for x in (s.resid, s.pred))
    return s.cov(resid, pred) / s.var(pred) * s.cov(resid, pred) / s.var(resid)


_MEASURED = {
    **{
        m.name: m for m in (mae, rmse, rss, ratio, bias, bias_share, top_share, resid_var, skill, base("mae"))
    },
    **wrong_scale.SIGNS,
    "count": Metric.derived(lambda s: s.count()),
    "effective": Metric.derived(lambda s: s.effective_count()),
    "relative": Metric.derived(lambda s: (mse(s) / s.mean_abs(s.y, 2)).sqrt()),
    "mean_pred": Metric.derived(lambda s: s.mean(s.pred)),
    "slope": Metric.derived(_slope),
    "slope_share": Metric.derived(_slope_share),
    # A tie cannot be shown, so the evidence is that the model is less than 5% better.
    "shortfall": Metric.derived(lambda s: mae(s) - 0.95 * s.of_baseline(mae)),
    # The inverse of the ratio is bounded, so that a heavy tail does not swell its standard error as much.
    "shape": Metric.derived(lambda s: 1 / chance.NORMAL_RATIO - mae(s) / rmse(s)),
}
_MEDIAN = {"baseline": Metric.derived(lambda s: s.quantile(s.y, 0.5))}
_WITHOUT_WORST = {"share": Metric.derived(_slope_share_without_worst), "effective": _MEASURED["effective"]}
_TENTH = {"tenth_mae": mae, "tenth_rank": Metric.derived(lambda s: s.mean(pl.col("rank")))}
_RESCALED = {
    "ratio": ratio,
    "share": Metric.derived(lambda s: s.var(pl.col("tenth_rank")) / s.var(pl.col("rank"))),
    "effective": _MEASURED["effective"],
    "tenths": Metric.derived(lambda s: s.max(pl.col("tenth") + 1)),
}


def symptoms(cases: Cases) -> pl.DataFrame:
    """The keys, `finding` and its numbers, for audited cases whose one prediction column is `pred`."""
    table = _measured(cases)
    if cases.numbers.score_on == "raw" and not cases.numbers.are_times:
        may_be_logs, may_be_unit = wrong_scale.MAY_BE_LOGS, wrong_scale.MAY_BE_UNIT
    else:
        may_be_logs = may_be_unit = pl.lit(False)

    def ask(suspect: pl.Expr, question: Callable[[Cases], pl.Series], dtype: type[pl.DataType]) -> pl.Expr:
        asked = table.with_row_index().filter(suspect, pl.col("count") >= _FEWEST_ROWS)
        if asked.is_empty():
            return pl.lit(None, dtype)
        return for_rows(asked["index"], question(cases.within(asked)).cast(dtype))

    table = table.with_columns(
        logs=ask(may_be_logs, lambda some: wrong_scale.log_scale(some, ALPHA), pl.String),
        times=ask(may_be_unit, lambda some: wrong_scale.unit_factor(some, ALPHA), pl.Float64),
        # One wild prediction draws a line of its own.
        steady=ask(pl.col("sloped") & (pl.col("top_share") > 0.5), _still_sloped, pl.Boolean),
        rescaled=ask(
            pl.col("wide") & ~pl.any_horizontal("offset", "no_skill", "one_row"), _rescaled_ratio, pl.Float64
        ),
    )
    conditions = {
        "perfect": (pl.col("mae") == 0) | (pl.col("relative") < 1e-15),
        "too few rows": pl.col("count").fill_null(0) < _FEWEST_ROWS,
        "wrong scale": pl.col("logs").is_not_null() | pl.col("times").is_not_null(),
        "slope": pl.col("sloped") & pl.col("steady").fill_null(True),
        "offset": pl.col("offset"),
        "no skill": pl.col("no_skill"),
        "one row": pl.col("one_row"),
        "mixed scales": pl.col("rescaled") <= _WIDE_RATIO,
        "heavy tail": pl.col("wide"),
        "uniform": pl.col("narrow"),
        "ok": pl.lit(True),
    }
    first = pl.coalesce(pl.when(holds).then(pl.lit(finding)) for finding, holds in conditions.items())
    return table.with_columns(finding=first)


def for_rows(positions: pl.Series, values: pl.Series) -> pl.Expr:
    """A column with these values at these positions, and null elsewhere."""
    return pl.int_range(pl.len()).replace_strict(positions, values, default=None, return_dtype=values.dtype)


def _measured(cases: Cases) -> pl.DataFrame:
    """Each segment's numbers, and which symptoms have both a size that matters and evidence."""
    dependent = bool(cases.cluster) or cases.time is not None
    infer = ["bias", "slope", "shortfall", *["shape"] * dependent]
    scores = measure(_with_baseline(cases), _MEASURED, infer=infer)
    table, n = scores.table, scores.table["effective"]
    low, high = chance.normal_ratios(n)
    # The normal range holds for independent rows. Others must pass their own test as well.
    unusual = pl.lit(scores.p("shape") < 2 * ALPHA if dependent else True)
    sloped = (
        (pl.col("slope_share") > 0.1)
        & (pl.col("slope_share") * (1 - pl.col("bias_share")) > 0.01)
        & (scores.p("slope") < ALPHA)
        # On a few rows, a slope's own standard error is too hopeful.
        & (chance.of_share(table["slope_share"], 1, n - 2) < ALPHA)
    )
    flags = {
        "sloped": sloped,
        "offset": (pl.col("bias_share") > 0.1) & (scores.p("bias") < ALPHA),
        "no_skill": (pl.col("skill").fill_null(0) < 0.01) & (scores.p("shortfall", "above") < ALPHA),
        "one_row": (pl.col("top_share") > 0.5) & (n * chance.of_share(table["top_share"], 1, n - 1) < ALPHA),
        "wide": (pl.col("ratio") > _WIDE_RATIO) & (pl.col("ratio") > high) & unusual,
        "narrow": (pl.col("ratio") < _NARROW_RATIO) & (pl.col("ratio") < low) & unusual,
    }
    return table.with_columns(
        normal_low=low, normal_high=high, **{name: flag.fill_null(False) for name, flag in flags.items()}
    )


def _with_baseline(cases: Cases) -> Cases:
    """Without a given one, the best constant for the whole frame: a segment's own would be hindsight."""
    if cases.layout.baseline != "mean":
        return cases
    whole = cases.segmented({})
    rows = attach(cases.rows, measure(whole, _MEDIAN).table, whole.keys, ["baseline"])
    return replace(
        cases,
        rows=rows,
        layout=replace(cases.layout, baseline=Model("median", Prediction.named("baseline"))),
    )


def _still_sloped(cases: Cases) -> pl.Series:
    table = measure(cases, _WITHOUT_WORST).table
    return (
        (table["share"] > 0.1) & (chance.of_share(table["share"], 1, table["effective"] - 3) < ALPHA)
    ).fill_null(False)


def _rescaled_ratio(cases: Cases) -> pl.Series:
    """The ratio once each miss is divided by the MAE of its tenth of the predictions.

    Null unless the tenths are shown to differ, by Kruskal and Wallis's test: dividing small groups by
    their own MAE tames any tail.
    """
    keys, counts, resid = (
        cases.keys,
        cases.layout.counts(cases.layout.models[0]),
        pl.col("y") - pl.col("pred"),
    )

    def within(value: pl.Expr) -> pl.Expr:
        return value.over(keys) if keys else value

    def with_ranks(part: pl.LazyFrame) -> pl.LazyFrame:
        part = part if counts is None else part.filter(counts)
        tenth = (pl.col("pred").rank("min").cast(pl.Int64) - 1) * 10 // pl.len()
        ranked = part.with_columns(tenth=within(tenth), rank=within(resid.abs().rank()))
        # Tied predictions leave some tenths empty.
        return ranked.with_columns(tenth=within(pl.col("tenth").rank("dense") - 1))

    ranked = replace(cases, rows=cases.rows.repartition(keys).pipe(with_ranks).cached())
    tenths = ranked.segmented([*cases.by, "tenth"])
    rows = attach(ranked.rows, measure(tenths, _TENTH).table, tenths.keys, list(_TENTH))
    scaled = pl.when(pl.col("tenth_mae") > 0).then(resid / pl.col("tenth_mae")).otherwise(0.0)
    rows = rows.pipe(lambda part: part.with_columns(y=scaled, pred=0.0))
    table = measure(replace(cases, rows=rows), _RESCALED).table
    differ = (
        chance.of_share(table["share"], table["tenths"] - 1, table["effective"] - table["tenths"]) < ALPHA
    )
    return table.select(pl.when(differ, pl.col("tenths") > 1).then("ratio")).to_series()
