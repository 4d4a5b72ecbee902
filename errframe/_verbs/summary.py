"""summary: how wrong each model is, in each segment."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from errframe._engine.inference import Uncertainty
from errframe._engine.measure import measure
from errframe._engine.scores import Scores
from errframe._frames.rows import LocalRows
from errframe._input.cases import Cases, Layout
from errframe._input.reading import named_keys, read_cases
from errframe._input.request import Refs, Request, require_level
from errframe._input.segments import By
from errframe._input.table import Table, keyed_table
from errframe.exceptions import ErrframeValueError, warn
from errframe.metrics import Metric
from errframe.metrics.names import MetricLike, resolve_all
from errframe.units import unit_label

DEFAULT_METRICS = ("mae", "rmse", "ratio", "bias", "base_mae", "skill")
Metrics = MetricLike | Sequence[MetricLike] | None


def summary(
    request: Request,
    *,
    by: By = None,
    metrics: Metrics = None,
    average: Refs = None,
    ci: float | None = None,
    tidy: bool = False,
) -> Table:
    if ci is not None:
        require_level("ci", ci)
    chosen = resolve_all(DEFAULT_METRICS if metrics is None else metrics)
    named = {f"metric{i}": metric for i, metric in enumerate(chosen)}
    series = named_keys(request.frame, "series", average)
    cases = read_cases(request, by=by, metrics=chosen, extra=series)
    if series:
        # Clusters become keys too, so that each series still knows its own.
        clusters = dict.fromkeys(cases.cluster, cases.model)
        each = measure(cases.segmented({**cases.by, **series, **clusters}), named)
        scores = _averaged(each, cases, list(series), infer=ci is not None)
    else:
        scores = measure(cases, named, infer=named if ci else ())
    return _tidy(scores, ci) if tidy else keyed_table(scores.cases, scores.table, summary_columns(scores, ci))


def summary_columns(scores: Scores, ci: float | None = None) -> Iterator[tuple[str, pl.Series]]:
    """`n`, each metric with any interval, and `dropped`."""
    yield "n", scores.table["n"]
    for name, metric in scores.metrics.items():
        yield metric.name, scores.table[name]
        if ci and name in scores.uncertainties:
            yield from zip(
                (f"{metric.name}_low", f"{metric.name}_high"), scores.interval(name, ci), strict=True
            )
    yield "dropped", scores.table["dropped"]


def _tidy(scores: Scores, ci: float | None) -> Table:
    parts, none = [], pl.lit(None, pl.Float64)
    for name, metric in scores.metrics.items():
        low, high = scores.interval(name, ci) if ci and name in scores.uncertainties else (none, none)
        unit = pl.lit(unit_label(scores.cases.numbers.unit, metric.unit_power), pl.String)
        part = scores.table.with_columns(
            metric=pl.lit(metric.name), value=name, low=low, high=high, unit=unit
        )
        parts.append(part.with_row_index())
    if not parts:
        raise ErrframeValueError(
            "tidy=True gives a row for each metric, so `metrics` must name at least one."
        )
    table = pl.concat(parts).sort("index", maintain_order=True)
    labels = ["metric", "value", *["low", "high"] * bool(ci), "unit", "n", "dropped"]
    return keyed_table(scores.cases, table, {label: table[label] for label in labels})


def _averaged(each: Scores, cases: Cases, series: list[str], *, infer: bool) -> Scores:
    """The plain mean over series, which are then the observations of any interval."""
    keys = [*cases.by, "model"]
    if cases.cluster and each.table.select(*keys, *series).is_duplicated().any():
        raise ErrframeValueError("With `average`, each series must lie within one `cluster`.")
    _warn_undefined(each, series)
    table = each.table.group_by(keys).agg(pl.col("n", "dropped").sum()).sort(keys, nulls_last=True)
    metrics: dict[str, Metric] = {}
    uncertainties: dict[str, list[Uncertainty]] = {}
    for name, metric in each.metrics.items():
        metrics[name] = replace(metric, formula=lambda s: s.mean(s.y), root=False)
        values = each.table.with_columns(y=name, pred0=0.0, scored=pl.col(name).is_not_null())
        layout = Layout(("pred0",), ("scored",), long=True)
        of_series = replace(cases, rows=LocalRows.of(values), layout=layout, time=None, audited=True)
        mean = measure(of_series, {name: metrics[name]}, infer=[name] * infer)
        table = table.with_columns(mean.table[name])
        uncertainties |= mean.uncertainties
    if table.is_empty() and not cases.keys:
        table = measure(cases, each.metrics).table
        uncertainties = {name: [Uncertainty(*np.full((4, table.height), np.nan))] for name in uncertainties}
    return Scores(cases, table, metrics, uncertainties)


def _warn_undefined(each: Scores, series: list[str]) -> None:
    scored = each.table.filter(pl.col("n") > 0)
    left_out = {name: pl.struct(series).filter(pl.col(name).is_null()).n_unique() for name in each.metrics}
    counts = scored.group_by("model").agg(**left_out).max()
    undefined = [
        f"{metric.name} for {counts[name][0]:,}" for name, metric in each.metrics.items() if counts[name][0]
    ]
    if undefined:
        warn(
            f"The average leaves out the series where a metric is not defined: {', '.join(undefined)} series."
        )
