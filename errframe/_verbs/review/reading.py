"""The one reading of the frame that all parts of a review share."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

import polars as pl

from errframe._frames.frame import Column
from errframe._input.cases import Cases
from errframe._input.reading import read_cases
from errframe._input.request import Refs, Request
from errframe._methods.features import Candidates, Survey, surveyed
from errframe.exceptions import ErrframeValueError
from errframe.metrics import crps, skill


def read(
    request: Request, candidates: Candidates, naming: Sequence[Hashable], keys: Mapping[str, Column]
) -> Survey:
    """All the models, with the features, these keys, and whatever may be shown beside the worst rows."""
    frame = request.frame
    features = [column.label for column in candidates.columns.values()]
    showable = dict.fromkeys(filter(frame.has, [*naming, request.weight, *features]))
    extra = {**candidates.columns, **keys, **frame.carried(list(showable))}
    cases = read_cases(request, metrics=[*request.losses, skill], extra=extra, position=True)
    losses = cases.losses if request.metric is not None or have_points(cases) else (crps,)
    return surveyed(replace(cases, rows=cases.rows.cached(), losses=losses), candidates)


def have_points(cases: Cases) -> bool:
    return all(model.column("point") for model in cases.layout.models)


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
