"""summary: how wrong each model is, in each segment."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import polars as pl

from errframe._engine.measure import measure
from errframe._input.cases import Cases
from errframe._input.request import Request, require_level
from errframe._verbs.result import Result
from errframe.exceptions import ErrframeValueError
from errframe.metrics import Metric, base, skill
from errframe.metrics.names import MetricLike, resolve, resolve_all, skill_on
from errframe.units import unit_label

Metrics = MetricLike | Sequence[MetricLike] | None


def chosen_metrics(request: Request, metrics: Metrics = None) -> list[Metric]:
    """Those that were named, or else the default ones. `skill` is on the stated loss."""
    loss = request.losses[0]
    if metrics is None:
        chosen = _defaults(loss, request.metric is not None, request.backtest is not None)
    else:
        chosen = resolve_all(metrics)
    on_loss = skill_on(loss if _has_skill(loss) else request.default_losses[0])
    return [_named(on_loss, each.name) if each.formula is skill.formula else each for each in chosen]


def summary(cases: Cases, metrics: Sequence[Metric], ci: float | None = None) -> Result:
    """`n`, `dropped`, and each metric as `metric0`, …, with any interval as `metric0_low` and `_high`."""
    if ci is not None:
        require_level("ci", ci)
    named = {f"metric{i}": metric for i, metric in enumerate(metrics)}
    scores = measure(cases, named, infer=named if ci else ())
    shown, ends = {"n": "n"}, []
    for name, metric in named.items():
        shown[name] = metric.name
        if ci and name in scores.uncertainties:
            for side, end in zip(("low", "high"), scores.interval(name, ci), strict=True):
                shown[f"{name}_{side}"] = f"{metric.name}_{side}"
                ends.append(end.alias(f"{name}_{side}"))
    values = scores.table.hstack(ends)
    return Result.of(cases, values, shown | {"dropped": "dropped"}, metrics=named, notices=scores.notices)


def tidied(cases: Cases, wide: Result, *, with_intervals: bool) -> Result:
    """A summary with a row for each metric."""
    if not wide.metrics:
        raise ErrframeValueError(
            "tidy=True gives a row for each metric, so `metrics` must name at least one."
        )

    def end(name: str) -> pl.Expr:
        return pl.col(name) if name in wide.values else pl.lit(None, pl.Float64)

    parts = [
        wide.values.with_row_index().with_columns(
            metric=pl.lit(metric.name),
            value=name,
            low=end(f"{name}_low"),
            high=end(f"{name}_high"),
            unit=pl.lit(unit_label(wide.target.unit, metric.unit_power), pl.String),
        )
        for name, metric in wide.metrics.items()
    ]
    shown = ["metric", "value", *(("low", "high") if with_intervals else ()), "unit", "n", "dropped"]
    return Result.of(cases, pl.concat(parts).sort("index", maintain_order=True), shown, notices=wide.notices)


def _has_skill(loss: Metric) -> bool:
    return loss.goal == "min" and not loss.uses_baseline


@lru_cache(maxsize=32)
def _named(metric: Metric, name: str) -> Metric:
    return replace(metric, name=name)


@lru_cache(maxsize=32)
def _defaults(loss: Metric, is_stated: bool, is_backtest: bool) -> list[Metric]:
    own = ["mase", "rmsse", "wape", "pbias"] if is_backtest else ["mae", "rmse", "ratio", "bias"]
    chosen = {name: resolve(name) for name in own}
    if is_stated:
        chosen[loss.name] = loss
    # The baseline's value of the loss that `skill` is on stands beside it.
    if not is_backtest and not _has_skill(loss):
        chosen["base_mae"] = resolve("base_mae")
    if (is_stated or not is_backtest) and not loss.uses_baseline:
        chosen[f"base_{loss.name}"] = base(loss)
    for name in ["skill"] if is_backtest else ["skill", "r2"]:
        chosen.setdefault(name, resolve(name))
    return list(chosen.values())
