"""summary: how wrong each model is, in each segment."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import polars as pl

from errframe._engine.measure import measure
from errframe._input.cases import Cases
from errframe._input.models import Role, central_intervals
from errframe._input.reading import read_cases
from errframe._input.request import Request, require_level
from errframe._input.segments import By
from errframe._verbs.result import Result
from errframe.exceptions import ErrframeValueError, counted, listed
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


def summarised(request: Request, by: By, metrics: Metrics, ci: float | None, *, tidy: bool = False) -> Result:
    """The table for users. Rows or models that lack one metric still get the others."""
    chosen = chosen_metrics(request, metrics)
    cases = read_cases(request, by=by, metrics=chosen)
    result = summary(cases, chosen, ci)
    own = {name: metric for name, metric in result.metrics.items() if not metric.uses_baseline}
    if request.backtest is not None and 0 < len(own) < len(chosen) and result.values["dropped"].sum():
        cases = read_cases(request, by=by, metrics=list(own.values()))
        result = _with_all_rows(result, _measured(cases, own, ci))
    if metrics is None and not cases.layout.levels:
        result = _with_ranges(result, cases, ci)
    return _tidied(cases, result, with_intervals=bool(ci)) if tidy else result


def summary(cases: Cases, metrics: Sequence[Metric], ci: float | None = None) -> Result:
    """`n`, `dropped`, and each metric as `metric0`, …, with any interval as `metric0_low` and `_high`."""
    return _measured(cases, _numbered(metrics), ci)


def _numbered(metrics: Iterable[Metric], start: int = 0) -> dict[str, Metric]:
    return {f"metric{i}": metric for i, metric in enumerate(metrics, start)}


def _measured(cases: Cases, named: Mapping[str, Metric], ci: float | None) -> Result:
    if ci is not None:
        require_level("ci", ci)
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


def _with_all_rows(result: Result, own: Result) -> Result:
    """A series that is new has no baseline, but its misses count in the metrics that need none."""
    lacking = own.values.select("model", rows=pl.col("n") - result.values["n"]).group_by("model").sum()
    if not (count := lacking.select(pl.max("rows")).item()):
        return result
    names = listed(metric.name for metric in result.metrics.values() if metric.uses_baseline)
    notice = f"The history gives no baseline for {counted(count)}, left out of {names} only."
    return replace(result, values=result.values.with_columns(own.values), notices=[*own.notices, notice])


def _with_ranges(result: Result, cases: Cases, ci: float | None) -> Result:
    """Add the scores of the models that have quantiles, with nulls for those that have only a point."""
    positions = [i for i, model in enumerate(cases.layout.models) if model.prediction.levels]
    layout = replace(cases.layout, models=tuple(cases.layout.models[i] for i in positions))
    if not positions or not layout.levels:
        return result
    metrics = _of_quantiles(layout.levels, cases.request.backtest is not None).values()
    found = _measured(replace(cases, layout=layout), _numbered(metrics, len(result.metrics)), ci)
    added = {name: label for name, label in found.shown.items() if name not in result.shown}
    scores = found.values.select(
        *cases.by, *added, model=pl.Series(positions, dtype=pl.UInt32)[found.values["model"]]
    )
    values = result.values.join(scores, [*cases.by, "model"], "left", nulls_equal=True, maintain_order="left")
    *shown, dropped = result.shown.items()
    return replace(
        result,
        values=values,
        shown=dict([*shown, *added.items(), dropped]),
        metrics={**result.metrics, **found.metrics},
    )


def _tidied(cases: Cases, wide: Result, *, with_intervals: bool) -> Result:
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
