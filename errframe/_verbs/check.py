"""check: a gate that a model must pass, overall and in each segment."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache
from numbers import Real

import polars as pl

from errframe._engine.measure import measure
from errframe._engine.pooling import UNCOVERED
from errframe._engine.scores import Scores, holm
from errframe._input.cases import Cases
from errframe._input.long_layout import few_pairs
from errframe._input.request import require_level
from errframe._verbs.check_messages import explained
from errframe._verbs.compare import ROUNDING, changes, difference, judged_by, paired, reweighted
from errframe._verbs.result import Result
from errframe.exceptions import ErrframeValueError, counted
from errframe.metrics import Estimate, Metric, Stats
from errframe.metrics.metric import FRACTION, NOT_NEGATIVE

_FAILING = ["empty", "missing", "over limit", "split", "worse"]
_OWN = ["n", "dropped", "value"]


@dataclass(frozen=True, eq=False)
class Gate:
    """The statuses, and why the model failed if it did."""

    result: Result
    failure: str | None


def check(cases: Cases, limit: float | None, tolerance: float, level: float) -> Gate:
    _require_rules(cases, limit, tolerance, level)
    loss, has_rival = cases.losses[0], cases.layout.rival is not None
    metrics = _measured(cases.losses, float(tolerance) if has_rival else None)
    overall = measure(cases.segmented(), metrics)
    cases = overall.cases.segmented(cases.by)
    whole = _judged(overall, limit)
    # A long frame without rows has no models either, and must still fail.
    parts = [(whole if whole.height else whole.clear(1)).with_columns(scope=pl.lit("overall"))]
    if cases.by:
        segments = measure(cases, metrics, infer=["excess"], paired=True)
        parts.append(_judged(segments, limit).with_columns(scope=pl.lit("segment")))
    table = pl.concat([parts[-1].clear(), *parts], how="diagonal")
    absent = [pl.lit(None, pl.Float64).alias(name) for name in ("rival", "excess", "p") if name not in table]
    table = (
        table.with_columns(pl.col("n", "dropped").fill_null(0), *absent)
        .with_columns(**changes(cases.losses if has_rival else (loss,)))
        .with_columns(status=_status(tolerance, level, has_rival=has_rival))
    )
    if limit is not None and has_rival:
        # Where the limit fails a model, the figures shown are those that failed it.
        failed_limit = pl.col("status") == "over limit"
        own = {name: pl.when(failed_limit).then(f"own {name}").otherwise(name) for name in _OWN}
        table = table.with_columns(**own)

    names = ["scope", "n", "dropped", "value", *(("rival", "change", "p") if has_rival else ()), "status"]
    labels = {"value": loss.name, "rival": f"against_{loss.name}"}
    failed, unclear = table.filter(pl.col("status").is_in(_FAILING)), table.filter(status="unclear")
    notices, failure = list(overall.notices), None
    if failed.height:
        failure = f"The check failed:\n  {explained(failed, cases, limit, tolerance)}"
    elif unclear.height:
        segments_listed = explained(unclear, cases, limit, tolerance)
        notices.append(
            f"The check passed, but is unclear in {counted(unclear.height, 'segment')}:\n  {segments_listed}"
        )
    shown = {name: labels.get(name, name) for name in names}
    return Gate(Result.of(cases, table, shown, metrics=judged_by(cases), notices=notices), failure)


def _require_rules(cases: Cases, limit: float | None, tolerance: float, level: float) -> None:
    require_level("level", level)
    if cases.layout.rival is None and limit is None:
        raise ErrframeValueError("check needs `against`, a rival model, or `limit`, a value of the metric.")
    if limit is not None and not (isinstance(limit, Real) and math.isfinite(limit)):
        raise ErrframeValueError(f"`limit` must be a finite number, not {limit!r}.")
    if not (isinstance(tolerance, Real) and 0 <= tolerance <= 1):
        raise ErrframeValueError(
            f"`tolerance` must be a fraction from 0 to 1, not {tolerance!r}. For 5%, pass 0.05."
        )
    if not cases.complete and (cases.layout.rival is not None or cases.request.missing != "each"):
        raise few_pairs(cases)


@lru_cache(maxsize=32)
def _measured(losses: tuple[Metric, ...], tolerance: float | None) -> dict[str, Metric]:
    loss = losses[0]
    if tolerance is None:
        return {"value": loss, "uncovered": UNCOVERED}

    def excess(s: Stats) -> Estimate:
        rival = loss.badness(loss(s.rival))
        own, allowed = loss.badness(loss(s)), rival + max(tolerance, ROUNDING) * rival.abs()
        is_size = loss.goal == "min" and loss.bounds == NOT_NEGATIVE
        if is_size and not (loss.is_mean or loss.root):
            return _tested_as_ratio(own, allowed)
        return difference(loss, own, allowed)

    return paired(losses) | {"uncovered": UNCOVERED, "excess": Metric.combined(excess)}


def _tested_as_ratio(own: Estimate, allowed: Estimate) -> Estimate:
    """The difference, with the test of the log ratio.

    A median of few rows is unsure in proportion to its size. Even one that is a hundred times too large
    would be only a few of its own standard errors from the rival's.
    """
    log_ratio = (own.value / allowed.value).log()
    log_mean = pl.when(log_ratio.is_finite() & (log_ratio.abs() > 1e-6)).then(
        (own - allowed).value / log_ratio
    )
    return reweighted(own, allowed, lambda value: (log_mean / value).fill_null(1.0))


def _judged(scores: Scores[Cases], limit: float | None) -> pl.DataFrame:
    """The rows of the models other than the rival, with `past_limit` and any `p`."""
    cases, own = scores.cases, scores.table
    if limit is not None and cases.layout.rival is not None and cases.layout.is_masked:
        # A rival's gaps must not hide rows from the limit.
        own = measure(cases.unpaired(), {"value": cases.losses[0]}).table
    table = scores.table.hstack(own.select(pl.col(_OWN).name.prefix("own ")))
    table = table.with_columns(past_limit=_past(cases.losses[0], pl.col("own value"), limit))
    table = table.filter(cases.not_rival)
    if "excess" not in scores.uncertainties:
        return table
    return table.with_columns(p=holm(scores.filter(cases.not_rival).p("excess", "above")))


def _past(loss: Metric, value: pl.Expr, limit: float | None) -> pl.Expr:
    """Whether a value is on the wrong side of the limit, by more than rounding."""
    if limit is None:
        return pl.lit(False)
    if loss.target and loss.bounds == FRACTION:
        # A limit on a coverage is a floor, or a ceiling if it is above the level.
        return value < limit - ROUNDING if limit <= loss.target else value > limit + ROUNDING
    bound = loss.badness(pl.lit(limit, pl.Float64))
    return loss.badness(value) > bound + ROUNDING * bound.abs()


def _status(tolerance: float, level: float, *, has_rival: bool) -> pl.Expr:
    overall, value = pl.col("scope") == "overall", pl.col("value")
    past = pl.col("excess") > 0
    undefined = value.is_null() | (pl.col("rival").is_null() & has_rival)
    statuses = {
        "empty": overall & undefined,
        "missing": pl.col("uncovered") > 0,
        "over limit": pl.col("past_limit"),
        "split": overall & pl.col("split") & (pl.col("change").abs() > tolerance),
        "worse": past & (overall | (pl.col("p") < 1 - level)),
        "unclear": past | (undefined & (pl.col("n") > 0)),
    }
    return pl.coalesce(
        *(pl.when(holds).then(pl.lit(status)) for status, holds in statuses.items()), pl.lit("ok")
    )
