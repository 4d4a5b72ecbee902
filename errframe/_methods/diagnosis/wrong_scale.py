"""Are the predictions logs of y, or y in another unit, rather than merely biased?"""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from errframe._engine.measure import measure
from errframe._input.logs import LOGS
from errframe._input.names import as_raw
from errframe._methods.diagnosis.corrections import lowers
from errframe._methods.diagnosis.flagged import FlaggedSegments
from errframe._methods.diagnosis.significance import ALPHA
from errframe._methods.losses.pointwise import RowLoss
from errframe.metrics import Metric, mse, resid_var
from errframe.metrics.estimate import Estimate
from errframe.metrics.metric import Stats

# Miles, pounds and inches. An ordinary slope can be this large, so these must match closely.
_NEAR_UNITS = (1.609344, 2.204623, 2.54)
_FAR_UNITS = (7.0, 12.0, 24.0, 60.0, 1440.0, 3600.0, 86400.0, *(10.0**power for power in range(1, 13)))


def _factor(s: Stats) -> Estimate:
    """The least-squares line through the origin."""
    return s.mean(s.y * s.pred) / s.mean_abs(s.pred, 2)


def _rescaled_mse(s: Stats) -> Estimate:
    return s.mean_abs(s.y, 2) - _factor(s) * s.mean(s.y * s.pred)


# Cheap enough to measure for every segment. They pick those that deserve a closer look.
STATISTICS = {"factor": _factor}
MAY_BE_LOGS = pl.col("mean_pred") < 0.6 * pl.col("mean_y")
MAY_BE_UNIT = ~pl.col("factor").is_between(1 / 1.5, 1.5) & (pl.col("factor") > 0)

_UNIT = {
    "factor": Metric.derived(_factor),
    "of_y": Metric.derived(lambda s: _rescaled_mse(s) / s.mean_abs(s.y, 2)),
    "rescaled": Metric.derived(lambda s: _rescaled_mse(s) / mse(s)),
    "shifted": Metric.derived(lambda s: resid_var(s) / mse(s)),
    # Signs, since with a skewed y a few rows would drown the evidence of all the others.
    "lean": Metric.derived(lambda s: s.mean(s.resid.sign() * s.pred.sign())),
}


def _log_metrics(scale: str) -> dict[str, Metric]:
    def back(s: Stats) -> pl.Expr:
        return LOGS[scale].undone(s.pred.clip(upper_bound=40.0))

    return {
        f"{scale} level": Metric.derived(lambda s: s.mean(back(s)) / s.mean(s.y)),
        f"{scale} spread": Metric.derived(lambda s: s.var(s.y - back(s))),
        f"{scale} miss": Metric.derived(lambda s: s.mean_abs(s.y - back(s))),
    }


_LOG_METRICS = {name: metric for scale in LOGS for name, metric in _log_metrics(scale).items()} | {
    "level": Metric.derived(lambda s: s.mean(s.pred) / s.mean(s.y)),
    "lowest": Metric.derived(lambda s: 0 - s.max(-s.y)),
    "resid_var": resid_var,
    "lean": Metric.derived(lambda s: s.mean(s.resid.sign())),
}


def unit_factor(flagged: FlaggedSegments, losses: Sequence[RowLoss]) -> pl.DataFrame:
    """For each segment, what the predictions must be multiplied by to be in y's unit, or null."""
    scores = measure(flagged.sample(), _UNIT, infer=["lean"])
    factor, rescaled, shifted = pl.col("factor"), pl.col("rescaled"), pl.col("shifted")
    size = pl.max_horizontal(factor, 1 / factor)
    known = pl.coalesce(
        pl.when((size / unit - 1).abs() < slack).then(unit)
        for units, slack in ((_NEAR_UNITS, 0.005), (_FAR_UNITS, 0.03))
        for unit in units
    )
    # A factor must fix more than a shift would. Where y hardly varies they tie, so a huge factor may tie.
    fixes = pl.when(size >= 20).then(rescaled <= 1.25 * shifted + 1e-9).otherwise(rescaled < 0.8 * shifted)
    leans = (pl.col("lean") * (factor - 1) > 0) & (scores.p("lean") < ALPHA)
    holds = ((size >= 3) | known.is_not_null()) & fixes & (pl.col("of_y") < 0.5) & leans
    nearest = pl.coalesce(pl.when(factor > 1).then(known).otherwise(1 / known), factor)
    times = scores.table.select(times=pl.when(holds).then(nearest)).to_series()
    helps = lowers(flagged, losses, flagged.pred * times.fill_null(1).to_numpy()[flagged.segment])
    return flagged.facts.select("index", times).filter(helps)


def log_scale(flagged: FlaggedSegments) -> pl.DataFrame:
    """For each segment, the kind of logarithm that the predictions are, or null."""
    # A change of unit is applied to the logs too, and would hide what they are.
    as_given = flagged.sample().with_columns(y=pl.col(as_raw("y")), pred=pl.col(as_raw("pred")))
    scores = measure(as_given, _LOG_METRICS, infer=["lean"])

    def fits(scale: str) -> pl.Expr:
        level = pl.col(f"{scale} level")
        # Undoing a log gives the median, which may be well below the mean. Near zero, log1p changes nothing.
        nearer = level.is_between(0.3, 2) & (1 - level < 0.75 * (1 - pl.col("level")))
        return nearer & (pl.col(f"{scale} spread") <= 2 * pl.col("resid_var"))

    misses = {scale: pl.when(fits(scale)).then(f"{scale} miss") for scale in LOGS}
    least = pl.min_horizontal(misses.values())
    best = pl.coalesce(pl.when(miss == least).then(pl.lit(scale)) for scale, miss in misses.items())
    holds = (pl.col("lowest") >= 0) & (pl.col("lean") > 0.5) & (scores.p("lean", "above") < ALPHA)
    return scores.table.select(index=flagged.facts["index"], logs=pl.when(holds).then(best))
