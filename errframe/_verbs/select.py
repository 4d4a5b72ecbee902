"""select: choose among candidates from their out-of-fold predictions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import polars as pl

from errframe._core.measure import measure
from errframe._core.reading import named_keys, read_cases
from errframe._core.request import Refs, Request
from errframe._core.scores import Scores
from errframe._core.selection import Candidates, Rule, Selection, Simpler, best_of, check_rule, choose
from errframe._core.table import key_items
from errframe.exceptions import ErrframeValueError, counted
from errframe.metrics import Metric, mae, mse
from errframe.metrics.names import MetricLike, resolve_directed
from errframe.units import unit_label

_SIZE = Metric.derived(lambda s: s.weight())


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
    cases = read_cases(request, metrics=[own], extra=folds, agreeing=list(folds))
    pooled = measure(cases, {"value": own, "mae": mae, "mse": mse})
    names = cases.model_names(pooled.table["model"])
    by_fold = None
    if folds:
        by_fold = _fold_scores(
            measure(pooled.cases.segmented(folds), {"value": own, "size": _SIZE}, quiet=True), pooled
        )
    candidates = Candidates(
        request.frame,
        key_items(cases, pooled.table, model=True),
        names,
        cases.model.label if cases.layout.long else None,
        pooled.table.select("n", "value"),
        by_fold,
    )
    unit = unit_label(cases.numbers.unit, own.unit_power)
    return choose(
        candidates,
        own,
        rule,
        simpler,
        unit,
        _basis(pooled, own, by_fold),
        _other_losses(pooled, own, candidates),
    )


def _fold_scores(scores: Scores, pooled: Scores) -> pl.DataFrame:
    table = scores.table.filter(pl.col("size") > 0)
    for name, column in scores.cases.by.items():
        if table[name].has_nulls():
            raise ErrframeValueError(
                f"`fold` column {column.label!r} is missing for some scored rows. Fill it in."
            )
    positions = pooled.table.select("model").with_row_index("candidate")
    return table.join(positions, on="model", nulls_equal=True).select("candidate", "value", "size")


def _basis(pooled: Scores, metric: Metric, by_fold: pl.DataFrame | None) -> list[str]:
    request, table = pooled.cases.request, pooled.table
    scale = "the original scale" if request.score_on == "raw" else f"the {request.score_on} scale"
    weighted = f", weighted by {request.frame.label(request.weight)!r}" if request.weight is not None else ""
    sentences = [f"The loss is {metric.name} ({metric.doc}) on {scale}{weighted}, pooled over rows."]
    if request.missing == "each" and (
        table["dropped"].sum() or (request.model is not None and request.key is None)
    ):
        return [*sentences, "Each candidate was scored on its own rows, which may not be the same."]
    folds = (
        "" if by_fold is None else f" and the same {counted(by_fold.height // max(table.height, 1), 'fold')}"
    )
    dropped = f" ({table['dropped'][0]:,} more were dropped)" if table["dropped"].sum() else ""
    return [
        *sentences,
        f"All candidates were scored on the same {counted(int(table['n'].head(1).sum()))}{folds}{dropped}.",
    ]


def _other_losses(pooled: Scores, metric: Metric, candidates: Candidates) -> Sequence[str]:
    own = best_of(pooled.table["value"], metric)
    others = {"mae": [mse], "mse": [mae], "rmse": [mae]}.get(metric.name, [mae, mse])
    sentences = []
    for other in others if own is not None else []:
        best = best_of(pooled.table[other.name], other)
        if best is not None:
            verdict = "would choose the same" if best == own else "would choose differently"
            sentences.append(f"The lowest {other.name} {verdict}: {candidates.describe(best)}.")
    return sentences
