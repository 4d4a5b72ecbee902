"""What there is to diagnose in a model: a point prediction, intervals, or both, and by which losses."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from errframe._engine.plan import Plan
from errframe._engine.view import View
from errframe._input.cases import Cases
from errframe._input.models import Prediction
from errframe._input.names import PRED, as_raw
from errframe._methods.diagnosis.intervals import Interval, intervals_of
from errframe._methods.losses.pointwise import RowLoss, row_loss
from errframe.metrics import Metric, mae, pinball, rmse


@dataclass(frozen=True, eq=False)
class Subject:
    """One model, as a diagnosis sees it.

    Attributes:
        cases: Audited, with the point to judge as `pred`. Without one, that is the middle of an interval.
        losses: What the point is judged by.
        judges_point: It has a point, and the stated metric is not one of its intervals.
    """

    cases: Cases
    losses: list[RowLoss]
    intervals: list[Interval]
    has_point: bool = True
    judges_point: bool = True

    @classmethod
    def of(cls, cases: Cases) -> Subject:
        """From cases of one model. A stated metric of quantiles says which of them are meant."""
        (model,) = cases.layout.models
        stated = cases.losses[0] if len(cases.losses) == 1 else None
        asked = () if stated is None else _levels_read(cases, stated)
        if not (levels := asked or model.prediction.levels):
            return cls(cases, [row_loss(metric) for metric in cases.losses], [])
        if len(levels) == 1 and (asked or model.column("point") is None):
            return cls(_with_point(cases, [model.quantile(levels[0])], ()), [RowLoss(pinball(levels[0]))], [])
        intervals, point = intervals_of(model, levels), model.column("point")
        columns = [intervals[0].low, intervals[0].high] if point is None else [point]
        judges_point = point is not None and not asked
        losses = [row_loss(metric) for metric in (cases.losses if judges_point else (mae, rmse))]
        return cls(_with_point(cases, columns, levels), losses, intervals, point is not None, judges_point)


def _levels_read(cases: Cases, metric: Metric) -> tuple[float, ...]:
    """The quantiles that a metric asks for by their level. It is refused here if the model lacks any."""
    (model,), plan = cases.layout.models, Plan()
    if model.column("point") is not None:
        # The median may serve as the point, and must not be taken for a quantile that is asked for.
        model = replace(model, prediction=Prediction.named(PRED, ("point", *model.prediction.levels)))
    metric(View(plan, cases.layout, model))
    read = {name for atom in plan.atoms.values() for name in atom.meta.root_names()}
    return tuple(level for level in model.prediction.levels if model.quantile(level) in read)


def _with_point(cases: Cases, columns: Sequence[str], levels: tuple[float, ...]) -> Cases:
    """The cases with the mean of these columns as `pred`, beside these quantiles."""
    (model,) = cases.layout.models
    point = {PRED: pl.mean_horizontal(columns), as_raw(PRED): pl.mean_horizontal(map(as_raw, columns))}
    model = replace(model, prediction=Prediction.named(PRED, ("point", *levels)))
    return replace(cases.with_columns(**point), layout=replace(cases.layout, models=(model,)))
