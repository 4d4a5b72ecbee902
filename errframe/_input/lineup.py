"""The models that a call scores, and the rival and baseline that it sets them against."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple

import polars as pl

from errframe._frames.frame import Column, Frame, Ref
from errframe._input.cases import Cases, named_models
from errframe._input.long_layout import reference_models
from errframe._input.models import Layout, Model, Prediction
from errframe._input.names import named_predictions
from errframe._input.numbers import Numbers, read_numbers
from errframe._input.quantile_models import columns_of, is_stacked, name_of, refs_of
from errframe._input.request import Request
from errframe.exceptions import ErrframeTypeError, ErrframeValueError, suggestion
from errframe.metrics import Metric


class Lineup(NamedTuple):
    """The layout, its columns on the scale of y, and the key that names its models."""

    layout: Layout
    numbers: Numbers
    model: Column


def read_lineup(request: Request, metrics: Sequence[Metric], against: Ref, *, pairwise: bool) -> Lineup:
    frame, long = request.frame, request.model is not None
    if is_stacked(against):
        raise ErrframeValueError("With a row for each quantile, `against` is a value of `model`'s column.")
    against = against if long or against is None else request.named_model(against)
    stated = _stated_baseline(request, metrics, pairwise=pairwise)
    refs: dict[str, Any] = {"y": request.y}

    def in_columns(name: str, ref: Any) -> Model:
        own = columns_of(ref, request.stacked_levels)
        prediction = Prediction.named(name, tuple(own))
        refs.update(zip(prediction.columns, own.values(), strict=True))
        return Model(name_of(frame, ref), prediction)

    models = [in_columns(name, ref) for name, ref in named_predictions(_own_models(request, against)).items()]
    model = frame.key(request.model) if long else named_models([each.name for each in models])
    keys = reference_models(request, model, rival=against, baseline=stated) if long else {}

    def reference(name: str, ref: Any) -> Model:
        if name in keys:
            return Model(ref, models[0].prediction.renamed(name), key=keys[name])
        return in_columns(name, ref)

    rival = None if against is None else reference("rival", against)
    is_constant = "baseline" not in keys and _is_constant(frame, stated)
    is_word = isinstance(stated, str) and "baseline" not in keys and not frame.has(stated)
    baseline: Model | Literal["mean", "median"]
    if stated is None or (is_word and stated in ("mean", "median")):
        baseline = stated or "mean"
    else:
        baseline = (
            Model(stated, Prediction.named("baseline")) if is_constant else reference("baseline", stated)
        )
    numbers = read_numbers(request, refs)
    if is_constant:
        _add_constant_baseline(numbers, stated)
    layout = Layout(tuple(models), ("model",) if long else (), request.weight is not None, baseline, rival)
    return Lineup(layout, numbers, model)


def with_rival(request: Request, against: Ref) -> Request:
    """The rival is read as one more model, so that all are scored on the same rows."""
    if against is None or request.model is not None:
        return request
    is_listed = len(_own_models(request, against)) < len(request.preds)
    return request if is_listed else replace(request, pred=[*request.preds, against])


def rival_among(cases: Cases, against: Any) -> Model:
    """The model that `against` names, in cases that were read `with_rival`."""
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


def _own_models(request: Request, rival: Ref) -> list[Any]:
    if rival is None or request.model is not None:
        return request.preds
    label = name_of(request.frame, rival)
    others = [pred for pred in request.preds if name_of(request.frame, pred) != label]
    if not others:
        raise ErrframeValueError(f"There is no model to set against {label!r}. Name another one in `pred`.")
    return others


def _stated_baseline(request: Request, metrics: Sequence[Metric], *, pairwise: bool) -> Any:
    """The baseline to read, if any. An unused one is not read, since its gaps would drop rows."""
    frame, stated = request.frame, request.baseline
    if stated is not None and not pairwise and request.backtest is None:
        return stated
    if stated is None and not frame.has("baseline"):
        return None
    if not any(metric.uses_baseline for metric in metrics):
        return None
    if stated is not None:
        return stated
    is_scored = any(
        frame.same("baseline", ref) for pred in (request.y, *request.preds) for ref in refs_of(pred)
    )
    kind = frame.kind("baseline")
    is_like_y = kind == frame.kind(request.y) if kind in ("duration", "time") else kind == "number"
    return "baseline" if is_like_y and not is_scored else None


def _is_constant(frame: Frame, baseline: Any) -> bool:
    """Whether the baseline is a number and not a label. If a column is labelled 0, then 0.0 is a number."""
    alike = (label for label in frame.names if isinstance(label, Integral) == isinstance(baseline, Integral))
    is_label = frame.has(baseline) and any(frame.same(label, baseline) for label in alike)
    return isinstance(baseline, Real) and not is_label


def _add_constant_baseline(numbers: Numbers, baseline: Any) -> None:
    if numbers.are_times:
        raise ErrframeTypeError(
            "y holds dates or times, so `baseline` must be a column of them, not a number."
        )
    value = numbers.scored(pl.lit(float(baseline)))
    if not math.isfinite(baseline if numbers.change.rate is not None else pl.select(value).item()):
        raise ErrframeValueError(
            f"baseline={baseline!r} is not a finite number on the {numbers.score_on} scale."
        )
    numbers.values["baseline"] = value
