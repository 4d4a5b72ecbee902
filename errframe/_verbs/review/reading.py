"""The one reading of the frame that all parts of a review share."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from errframe._frames.frame import Column, Ref
from errframe._input.cases import Cases
from errframe._input.models import Model
from errframe._input.quantile_models import name_of
from errframe._input.reading import read_cases
from errframe._input.request import Refs, Request
from errframe._methods.features import Candidates, Survey, surveyed
from errframe.exceptions import ErrframeValueError, suggestion
from errframe.metrics import crps, skill


def read(
    request: Request, candidates: Candidates, naming: Sequence[Hashable], keys: Mapping[str, Column]
) -> Survey:
    """All the models, with the features, these keys, and whatever may be shown beside the worst rows."""
    frame = request.frame
    features = [column.label for column in candidates.columns.values() if frame.has(column.label)]
    extra = {**candidates.columns, **keys, **frame.carried(list(dict.fromkeys([*naming, *features])))}
    cases = read_cases(request, metrics=[*request.losses, skill], extra=extra, position=True)
    losses = cases.losses if request.metric is not None or have_points(cases) else (crps,)
    return surveyed(replace(cases, rows=cases.rows.cached(), losses=losses), candidates)


def have_points(cases: Cases) -> bool:
    return all(model.column("point") for model in cases.layout.models)


def with_rival(request: Request, against: Ref) -> Request:
    """The rival is read as one more model, so that all are scored on the same rows."""
    if against is None or request.model is not None:
        return request
    labels = [name_of(request.frame, pred) for pred in request.preds]
    if (rival := name_of(request.frame, against)) not in labels:
        return replace(request, pred=[*request.preds, against])
    if len(labels) == 1:
        raise ErrframeValueError(f"There is no model to set against {rival!r}. Name another one in `pred`.")
    return request


def rival_among(cases: Cases, against: Any) -> Model:
    frame, names = cases.request.frame, [model.name for model in cases.models]
    if cases.request.model is None:
        return cases.models[names.index(name_of(frame, against))]
    if not isinstance(against, pl.Expr) and against in names:
        return cases.models[names.index(against)]
    if isinstance(against, pl.Expr) or frame.has(against):
        raise ErrframeValueError(f"In long layout, pass the column {against!r} to a report as `baseline`.")
    raise ErrframeValueError(
        f"Column {cases.model.label!r} has no model {against!r}. {suggestion(against, names)}"
    )


def naming_columns(request: Request, show: Refs) -> list[Hashable]:
    """The columns that say which case a row is. They are shown even if they are identifiers."""
    frame = request.frame
    backtest = request.backtest
    # Windows may overlap, so it takes the horizon to tell a backtest's rows apart.
    of_backtest = [] if backtest is None else [*backtest.series, backtest.time, backtest.horizon]
    stated = [
        ref
        for refs in (request.key, of_backtest, request.cluster, request.time)
        for ref in frame.listed(refs)
    ]
    if any(isinstance(ref, pl.Expr) for ref in frame.listed(show)):
        raise ErrframeValueError("`show` names columns. Add the expression to the frame first.")
    return list(dict.fromkeys(map(frame.label, [*filter(frame.has, stated), *frame.listed(show)])))
