"""select: choose among candidates from their out-of-fold predictions."""

from __future__ import annotations

from dataclasses import dataclass

import polars as pl

from errframe._engine.averaging import is_averaged
from errframe._engine.measure import measure
from errframe._engine.scores import Scores
from errframe._frames.frame import is_ordered_category
from errframe._frames.rows import COUNT, totals
from errframe._input.cases import Cases
from errframe._input.reading import named_keys, read_cases
from errframe._input.request import Refs, Request
from errframe._methods.selection import (
    Basis,
    Candidates,
    Choice,
    Rule,
    Simpler,
    Validation,
    check_rule,
    choose,
)
from errframe._methods.selection.literals import LITERALS, from_literal
from errframe._verbs.result import Target, key_items
from errframe.exceptions import ErrframeValueError
from errframe.metrics import Metric, mae, mse, rss
from errframe.units import unit_label

__all__ = ["Choice", "Rule", "Simpler", "select"]

_SIZE = Metric.derived(lambda s: s.weight())
# A root picks the same candidate as its square, so the square need not be stated beside it.
_SQUARES = {"rmse": "mse"}


@dataclass(frozen=True, eq=False, kw_only=True)
class Selected(Choice):
    """A choice that was made from a frame, so that it is known what the candidates predict."""

    target: Target


def select(request: Request, *, fold: Refs = None, rule: Rule = "min", simpler: Simpler = None) -> Selected:
    check_rule(rule, simpler)
    frame = request.frame
    fold_columns = frame.listed(fold)
    if rule == "1se" and not fold_columns:
        raise ErrframeValueError("rule='1se' needs `fold`, since the standard error comes from the folds.")
    if fold_columns and request.clusters:
        fold_columns.append("repeat")  # each repeat may number its folds anew
    folds = named_keys(frame, "fold", fold_columns)
    losses = _losses(request)
    cases = read_cases(request, metrics=list(losses.values()), extra=folds, agreeing=list(folds))

    pooled = measure(cases, losses)
    cases = pooled.cases
    cases.require_shared_cases()
    candidates = _candidates(cases, pooled.table)
    if simpler:
        _require_order(cases, candidates)
    by_fold, repeats = None, _repeats(cases)
    if folds:
        by_fold = _fold_scores(measure(cases.segmented(folds), {**losses, "size": _SIZE}), pooled)
    own, *others = (
        Validation(
            pooled.metrics[name],
            pooled.table.select("n", value=name),
            None if by_fold is None else by_fold.select("candidate", "size", value=name),
            repeats,
        )
        for name in losses
    )
    notices = list(pooled.notices)
    if not request.names_several:
        notices.append(
            "There is one candidate only. Pass a list as `pred` or, in long layout, `model` and `key`."
        )
    choice = choose(candidates, own, _basis(pooled, losses["value"], own), rule, simpler, others, notices)
    return Selected(**vars(choice), target=Target.of(cases))


def _losses(request: Request) -> dict[str, Metric]:
    """The loss to choose by, as `value`, and the usual ones whose choice is worth stating beside it."""
    usual = (mae, mse) if request.backtest is None else request.default_losses
    own = request.losses[0] if request.metric is not None else usual[-1]
    if request.backtest is not None and not own.is_scaled:
        return {"value": own}
    return {"value": own} | {
        each.name: each for each in usual if each.name != _SQUARES.get(own.name, own.name)
    }


def _candidates(cases: Cases, table: pl.DataFrame) -> Candidates:
    names = cases.model_names(table["model"])
    items = key_items(cases, table, model=True)
    if isinstance(items[0].values, pl.Series) and items[0].values.dtype == LITERALS:
        names = [from_literal(name) for name in names]
    return Candidates(items, names, cases.model_label)


def _require_order(cases: Cases, candidates: Candidates) -> None:
    """Candidates that are values of a column must be amounts or ordered categories."""
    request, label = cases.request, candidates.label
    if label is None:
        return
    if candidates.are_numbered:
        raise ErrframeValueError(
            f"`simpler` orders candidates by value, but {label!r} only numbers them. Pass one parameter as "
            "`model`, or a column of your own that measures how complex each candidate is."
        )
    dtype = candidates.items[0].values.dtype
    are_amounts = candidates.are_amounts or request.frame.kind(request.model) in ("duration", "time")
    if not (are_amounts or isinstance(dtype, pl.Decimal) or is_ordered_category(dtype)):
        raise ErrframeValueError(
            f"`simpler` orders candidates by value, but {label!r} holds text or values of several types. "
            "Make it a number or an ordered category."
        )


def _repeats(cases: Cases) -> float:
    """How often a row is held out, on average. The repeats of one row are a cluster."""
    if not cases.cluster:
        return 1.0
    keys = cases.segmented(cases.cluster).keys
    distinct = pl.struct(keys).n_unique().cast(pl.Int64)
    rows, once = totals(cases.rows.repartition(cases.cluster), [], rows=COUNT, once=distinct).row(0)
    return float(rows / once) if once else 1.0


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
    return table.join(positions, on="model", nulls_equal=True)


def _basis(pooled: Scores[Cases], metric: Metric, validation: Validation) -> Basis:
    cases, table, by_fold = pooled.cases, pooled.table, validation.by_fold
    target = Target.of(cases)
    own_rows = cases.missing == "each" and (not cases.is_paired or table["dropped"].sum() > 0)
    rows, dropped = (round(int(table[name].head(1).sum()) / validation.repeats) for name in ("n", "dropped"))
    return Basis(
        scale="original" if target.score_on == "raw" else target.score_on,
        over="series" if is_averaged(metric, cases.average) else "rows",
        weight=target.weight,
        rows=None if own_rows or not cases.complete else rows,
        dropped=dropped,
        folds=0 if by_fold is None else by_fold.filter(candidate=0).height,
        repeats=validation.repeats,
        unit=unit_label(target.unit, metric.unit_power),
    )
