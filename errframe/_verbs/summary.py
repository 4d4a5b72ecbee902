"""summary: how wrong each model is, in each segment."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import polars as pl

from errframe._engine.measure import measure
from errframe._input.cases import Cases
from errframe._input.models import Role, central_intervals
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
        chosen = _defaults(
            loss, request.metric is not None, request.backtest is not None, frozenset(request.roles)
        )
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
def _defaults(loss: Metric, is_stated: bool, is_backtest: bool, roles: frozenset[Role]) -> list[Metric]:
    own = ["mase", "rmsse", "wape", "pbias"] if is_backtest else ["mae", "rmse", "ratio", "bias"]
    chosen = {name: resolve(name) for name in own}
    of_quantiles = _of_quantiles([role for role in roles if role != "point"], is_backtest)
    if "point" not in roles and of_quantiles:
        return list((of_quantiles | ({loss.name: loss} if is_stated else {})).values())
    if is_stated:
        chosen[loss.name] = loss
    # The baseline's value of the loss that `skill` is on stands beside it.
    if not is_backtest and not _has_skill(loss):
        chosen["base_mae"] = resolve("base_mae")
    if (is_stated or not is_backtest) and not loss.uses_baseline:
        chosen[f"base_{loss.name}"] = base(loss)
    for name in ["skill"] if is_backtest else ["skill", "r2"]:
        chosen.setdefault(name, resolve(name))
    return list((chosen | of_quantiles).values())


def _of_quantiles(levels: Sequence[float], is_backtest: bool) -> dict[str, Metric]:
    """The coverage of up to three intervals, the usual ones first, and the score of all the quantiles."""
    if not levels:
        return {}
    intervals = central_intervals(levels)
    usual_first = dict.fromkeys(
        [*(level for level in (0.8, 0.95, 0.5, 0.9) if level in intervals), *intervals]
    )
    names = [f"coverage{100 * level:g}" for level in sorted(list(usual_first)[:3])]
    return {name: resolve(name) for name in [*names, "msql" if is_backtest else "crps"]}
