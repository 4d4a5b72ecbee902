"""select: choose among candidates from their out-of-fold predictions."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import polars as pl

from errframe._engine.measure import measure
from errframe._engine.scores import Scores
from errframe._input.cases import Cases
from errframe._input.reading import named_keys, read_cases
from errframe._input.request import Refs, Request
from errframe._methods.selection import (
    Candidates,
    Rule,
    Selection,
    Simpler,
    check_rule,
    choose,
    chosen_by,
    stated,
)
from errframe._verbs.result import key_items
from errframe.exceptions import ErrframeValueError, counted, warn
from errframe.metrics import Metric, mae, mse, rss
from errframe.metrics.names import MetricLike, resolve_directed
from errframe.units import unit_label

_SIZE = Metric.derived(lambda s: s.weight())
_OTHERS = {"mae": [mse], "mse": [mae], "rmse": [mae]}


def select(
    request: Request,
    *,
    metric: MetricLike = "mse",
    fold: Refs = None,
    rule: Rule = "min",
    simpler: Simpler = None,
) -> Selection[Any]:
    check_rule(rule, simpler)
    own, folds = resolve_directed(metric), named_keys(request.frame, "fold", fold)
    if rule == "1se" and not folds:
        raise ErrframeValueError("rule='1se' needs `fold`, since the standard error comes from the folds.")
    if simpler and request.model is not None and request.frame.kind(request.model) == "text":
        raise ErrframeValueError(
            f"`simpler` orders candidates by value, but {request.frame.label(request.model)!r} holds text. "
            "Make it a number or an ordered category."
        )
    if request.model is None and not request.frame.is_list(request.pred):
        warn("There is one candidate only. Pass a list as `pred` or, in long layout, `model` and `key`.")
    cases = read_cases(request, metrics=[own], extra=folds, agreeing=list(folds))
    others = {other.name: other for other in _OTHERS.get(own.name, [mae, mse])}
    metrics = {"value": own, **others, "size": _SIZE}
    pooled = measure(cases, metrics)
    for notice in pooled.notices:
        warn(notice)
    pooled.cases.require_shared_cases()
    by_fold = None
    if folds:
        by_fold = _fold_scores(measure(pooled.cases.segmented(folds), metrics), pooled)
    candidates = Candidates(
        request.frame,
        key_items(cases, pooled.table, model=True),
        cases.model_names(pooled.table["model"]),
        cases.model.label if cases.layout.model_keys else None,
        pooled.table.select("n", "value", *others),
        by_fold,
    )
    chosen, remarks = chosen_by(candidates, own, rule, simpler), []
    for name, other in others.items():
        theirs = chosen_by(_scored_by(candidates, name), other, rule, simpler)
        if theirs is not None:
            verdict = "the same" if theirs == chosen else f"differently: {candidates.describe(theirs)}"
            remarks.append(f"By the same rule, {name} would choose {verdict}.")
    unit = unit_label(cases.numbers.unit, own.unit_power)
    return choose(candidates, own, rule, simpler, unit, _basis(pooled, own, by_fold), remarks)


def _scored_by(candidates: Candidates, name: str) -> Candidates:
    by_fold = None if candidates.by_fold is None else candidates.by_fold.with_columns(value=name)
    return replace(candidates, scores=candidates.scores.with_columns(value=name), by_fold=by_fold)


def _fold_scores(scores: Scores[Cases], pooled: Scores[Cases]) -> pl.DataFrame:
    table, size = scores.table.filter(pl.col("size") > 0), pl.col("size")
    for name, column in scores.cases.segment_columns.items():
        if table[name].has_nulls():
            raise ErrframeValueError(
                f"`fold` column {column.label!r} is missing for some scored rows. Fill it in."
            )
    if scores.metrics["value"].formula is rss.formula:
        # A fold's total estimates the pooled one only once it is scaled up to all rows.
        table = table.with_columns(pl.col("value") * (size.sum().over("model") / size))
    positions = pooled.table.select("model").with_row_index("candidate")
    return table.join(positions, on="model", nulls_equal=True).select("candidate", *scores.metrics)


def _basis(pooled: Scores[Cases], metric: Metric, by_fold: pl.DataFrame | None) -> list[str]:
    request, table = pooled.cases.request, pooled.table
    scale = "original" if request.score_on == "raw" else request.score_on
    weighted = f", weighted by {request.frame.label(request.weight)!r}" if request.weight is not None else ""
    loss = f"{stated(metric)} on the {scale} scale{weighted}, pooled over rows."
    dropped = int(table["dropped"].head(1).sum())
    unmatched = request.model is not None and request.key is None
    if request.missing == "each" and (unmatched or table["dropped"].sum()):
        return [loss, "Each candidate was scored on its own rows, which may not be the same."]
    rows = counted(int(table["n"].head(1).sum())) + (f" ({dropped:,} dropped)" if dropped else "")
    folds = "" if by_fold is None else f" and the same {counted(by_fold.filter(candidate=0).height, 'fold')}"
    return [loss, f"All candidates were scored on the same {rows}{folds}."]
