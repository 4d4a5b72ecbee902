"""Check a request's columns, and read them under internal names. Every verb that scores starts here."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Literal

import polars as pl

from errframe._frames.frame import Column, Frame, Ref, kind_of
from errframe._frames.rows import Rows
from errframe._input import long_layout
from errframe._input.audit import audited
from errframe._input.cases import Cases, named_models
from errframe._input.models import Layout, Model, Prediction
from errframe._input.numbers import Numbers, needs_zero, read_number, read_numbers
from errframe._input.quantile_models import columns_of, is_stacked, name_of, refs_of
from errframe._input.request import Request
from errframe._input.sample import Average
from errframe._input.segments import Bins, By, Period
from errframe._input.stacked import unstacked
from errframe.exceptions import ErrframeTypeError, ErrframeValueError
from errframe.metrics import Metric


def read_cases(
    request: Request,
    *,
    by: By = None,
    metrics: Sequence[Metric] = (),
    against: Ref = None,
    pairwise: bool = False,
    extra: Mapping[str, Column] | None = None,
    agreeing: Sequence[str] = (),
    position: bool = False,
) -> Cases:
    """Read what a verb needs.

    Args:
        metrics: Those that will be measured, for the columns that they read and the input they refuse.
        against: The rival: a model's name in long layout, else a column.
        pairwise: Score each model on all the rows that it shares with the rival, whatever others lack.
        extra: More columns, by internal name.
        agreeing: Those of `extra` that must, like y, be the same for all models of one case.
        position: Add `row`, each row's position in the frame.
    """
    frame, long = request.frame, request.model is not None
    refs: dict[str, Any] = {"y": request.y}

    def read_model(name: str, ref: Any) -> Model:
        own = columns_of(ref, request.stacked_levels)
        prediction = Prediction.named(name, tuple(own))
        refs.update(zip(prediction.columns, own.values(), strict=True))
        return Model(name_of(frame, ref), prediction)

    if not long:
        against = _rival(request, against)

    models = [read_model(f"pred{i}", ref) for i, ref in enumerate(_own_models(request, against))]
    model = frame.key(request.model) if long else named_models([each.name for each in models])
    stated = _stated_baseline(request, metrics, pairwise=pairwise)
    keys = long_layout.reference_models(request, model, rival=against, baseline=stated) if long else {}

    rival = None
    if "rival" in keys:
        rival = Model(against, models[0].prediction.renamed("rival"), key=keys["rival"])
    elif against is not None:
        rival = read_model("rival", against)
    baseline: Model | Literal["mean", "median"] = Model(stated, Prediction.named("baseline"))
    if "baseline" in keys:
        baseline = Model(stated, models[0].prediction.renamed("baseline"), key=keys["baseline"])
    elif stated is None or (
        isinstance(stated, str) and stated in ("mean", "median") and not frame.has(stated)
    ):
        baseline = "median" if stated == "median" else "mean"
    elif not _is_constant(frame, stated):
        baseline = read_model("baseline", stated)

    numbers = read_numbers(request, refs)
    if "baseline" not in keys and _is_constant(frame, stated):
        _add_constant_baseline(numbers, stated)
    for name in ("weight", "average_weight"):
        if (ref := getattr(request, name)) is not None:
            numbers.add(name, read_number(frame, ref))
    columns = dict(extra or {})
    for metric in metrics:
        columns |= _add_needs(numbers, request, metric)

    segments = _segments(request, by)
    for name, cut in segments.items():
        if isinstance(cut, Bins | Period):
            columns |= {name: cut.read(frame), **cut.beside(name, frame)}
        else:
            columns[name] = frame.key(cut)
    case = named_keys(frame, "case", request.key)
    series, average = _average(request)
    are_series = bool(series) and _same_columns(frame, request.clusters, [c.label for c in series.values()])
    cluster = series if are_series else named_keys(frame, "cluster", request.clusters)
    columns |= case | series | cluster
    if request.time is not None:
        columns["time"] = _read_time(frame, request.time)
    if long:
        columns["model"] = model
    rows = _rows(request, models[0], numbers, columns, position=position or request.kept is not None)
    if request.kept is not None and not request.kept.all():
        kept = pl.lit(request.kept).gather(pl.col("row"))
        rows = rows.pipe(lambda part: part.filter(kept))

    cases = Cases(
        _with_origin(rows, numbers).pipe(numbers.prepare),
        Layout(
            tuple(models),
            model_keys=("model",) if long else (),
            weighted=request.weight is not None,
            baseline=baseline,
            rival=rival,
        ),
        by=tuple(segments),
        cluster=tuple(cluster),
        time=columns.get("time"),
        average=average,
        notices=_binned_on_y(request, segments),
        request=request,
        losses=request.losses,
        numbers=numbers,
        model=model,
        columns=columns,
        case=tuple(case) if long else (),
        series=tuple(series),
        missing="each" if pairwise else request.missing,
    )
    for name, cut in segments.items():
        if isinstance(cut, Bins | Period):
            once = long_layout.once_a_case(cases, name, *cut.beside(name, frame))
            key, column = cut.cut(name, columns[name], once)
            cases = replace(cases.with_columns(**{name: key}), columns={**cases.columns, name: column})
    cases = long_layout.aligned(cases, keys, {name: columns[name].label for name in agreeing})
    # Crossed quantiles spoil no sum, so only the audit can find them.
    return (
        audited(cases)
        if any(each.prediction.levels for each in (*models, *cases.layout.references))
        else cases
    )


def named_keys(frame: Frame, prefix: str, refs: Any) -> dict[str, Column]:
    return {f"{prefix}{i}": frame.key(ref) for i, ref in enumerate(frame.listed(refs))}


def _rows(
    request: Request, model: Model, numbers: Numbers, others: Mapping[str, Column], *, position: bool
) -> Rows:
    """A row for each case or, in long layout, for each model and case."""
    frame, pred, columns = request.frame, request.preds[0], {**numbers.columns, **others}
    if not is_stacked(pred):
        return frame.rows(columns, position=position)
    for level in model.prediction.levels:
        columns["stacked"] = columns.pop(f"{model.quantile(level)}_in")
    keys = {name: column for name, column in others.items() if re.fullmatch(r"model|case\d+", name)}
    same = {name: column.label for name, column in columns.items() if re.fullmatch(r"\w+_in|by\d+", name)}
    rows = frame.rows(columns | {"level": frame.value(pred.level)}, position=position)
    return unstacked(rows, model.prediction, keys, same)


def _rival(request: Request, against: Ref) -> Any:
    if is_stacked(against):
        raise ErrframeValueError(
            "With a row for each quantile, `against` is a value of the column in `model`."
        )
    return None if against is None else request.named_model(against)


def _own_models(request: Request, rival: Ref) -> list[Any]:
    if rival is None or request.model is not None:
        return request.preds
    label = name_of(request.frame, rival)
    others = [pred for pred in request.preds if name_of(request.frame, pred) != label]
    if not others:
        raise ErrframeValueError(f"There is no model to set against {label!r}. Name another one in `pred`.")
    return others


def _stated_baseline(request: Request, metrics: Sequence[Metric], *, pairwise: bool) -> Any:
    """The baseline to read, if any. Its gaps must not cost rows where it plays no part."""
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
    """A number is a label if there is one like it. Beside a column 0, the constant is written 0.0."""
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


def _add_needs(numbers: Numbers, request: Request, metric: Metric) -> dict[str, Column]:
    """Add the numbers that a metric reads, and return the other columns that it does."""
    frame, others = request.frame, {}
    if metric.needs_zero and numbers.are_times:
        raise needs_zero(metric.name, numbers.labels["y"])
    if metric.needs_zero and metric.goal is not None and request.score_on != "raw":
        raise ErrframeValueError(
            f"{metric.name} needs y to have a true zero, which its logs lack. Leave out `score_on`, or use "
            "'mae': on the log scale, that is a relative error already."
        )
    for scale in metric.scales:
        if scale.power and request.score_on != "raw":
            raise ErrframeValueError(
                f"{metric.name} divides by a scale in the unit of y, so it cannot be used with `score_on`."
            )
        if (
            isinstance(scale.column, str)
            and scale.column.startswith("naive_")
            and not frame.has(scale.column)
        ):
            raise ErrframeValueError(
                f"{metric.name} needs the column {scale.column!r}. Add it with with_naive_scale."
            )
        if scale.power or frame.kind(scale.column) == "number":
            numbers.add(scale.name, read_number(frame, scale.column, temporal=True), unit_power=scale.power)
        else:
            others[scale.name] = frame.value(scale.column)
    return others


def _average(request: Request) -> tuple[dict[str, Column], Average | None]:
    """The keys of the series, and how to average over them. A backtest averages its scaled metrics."""
    refs, scaled_only = request.average, False
    if refs is None and request.backtest is not None:
        refs, scaled_only = list(request.backtest.series), True
    series = named_keys(request.frame, "series", refs)
    return series, Average(tuple(series), request.average_weight is not None, scaled_only) if series else None


def _same_columns(frame: Frame, refs: Sequence[Any], others: Sequence[Any]) -> bool:
    return len(refs) == len(others) and all(map(frame.same, refs, others))


def _segments(request: Request, by: By) -> dict[str, Any]:
    frame = request.frame
    model = None if request.model is None else frame.label(request.model)
    segments, plain = [], set()
    for cut in frame.listed(by):
        if frame.has(cut):
            if frame.own(cut) in plain or frame.same(cut, model):
                continue
            plain.add(frame.own(cut))
        segments.append(cut)
    return {f"by{i}": cut for i, cut in enumerate(segments)}


def _binned_on_y(request: Request, segments: Mapping[str, Any]) -> tuple[str, ...]:
    frame = request.frame
    return tuple(
        f"Binning on y ({cut.column!r}) shows a bias even for a perfect model: the largest actuals "
        "are partly large by luck. Bin on the prediction instead."
        for cut in segments.values()
        if isinstance(cut, Bins) and frame.same(cut.column, frame.label(request.y))
    )


def _read_time(frame: Frame, ref: Ref) -> Column:
    """Categories count by their own order only if they were given one."""
    key, kind = frame.key(ref), frame.kind(ref)
    if kind == "category":
        own = key.restore(pl.Series(dtype=key.dtype)).dtype
        if (
            isinstance(own, pl.Enum)
            or getattr(own, "ordered", False)
            or frame.join_key(ref).spelled == "intervals"
        ):
            return key
        key = frame.value(ref)
    if key.dtype == pl.Categorical or "text" in (kind, kind_of(key.dtype)):
        raise ErrframeTypeError(
            f"`time` column {key.label!r} holds text, which may not sort in the order of time. "
            "Parse it as dates first."
        )
    return key


def _with_origin(rows: Rows, numbers: Numbers) -> Rows:
    if not numbers.are_times:
        return rows
    origin = 0
    if numbers.columns["y_in"].dtype != pl.Null:
        first = rows.reduce(lambda part: part.select(pl.col("y_in").dt.epoch("s").min()))
        origin = first.min().item() or 0
    return rows.pipe(lambda part: part.with_columns(origin=pl.lit(origin, pl.Int64)))
