"""The door: a request's columns are checked, read and renamed here, once."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import pandas as pd
import polars as pl

from errframe._frames.frame import Column, Frame, Ref
from errframe._frames.rows import Rows
from errframe._input import long_layout
from errframe._input.cases import Cases, Layout
from errframe._input.numbers import Numbers, needs_zero, read_number, read_numbers
from errframe._input.request import Request
from errframe._input.segments import Bins, By, Period
from errframe.exceptions import ErrframeTypeError, ErrframeValueError, warn
from errframe.metrics import Metric


def read_cases(
    request: Request,
    *,
    by: By = None,
    metrics: Sequence[Metric] = (),
    against: Ref = None,
    extra: Mapping[str, Column] | None = None,
    agreeing: Sequence[str] = (),
    position: bool = False,
) -> Cases:
    """Read what a verb needs.

    Args:
        metrics: Those that will be measured, for the columns that they read and the input they refuse.
        against: The rival: a model's name in long layout, else a column.
        extra: More columns, by internal name.
        agreeing: Those of `extra` that must, like y, be the same for all models of one case.
        position: Add `row`, each row's position in the frame.
    """
    frame, long = request.frame, request.model is not None
    preds = _own_models(request, None if long else against)
    model = frame.key(request.model) if long else _wide_models([frame.label(pred) for pred in preds])
    paired = long_layout.named_models(request, model, against) if long else {}

    refs = {"y": request.y} | {f"pred{i}": pred for i, pred in enumerate(preds)}
    if against is not None and "rival" not in paired:
        refs["rival"] = against
    given_baseline = request.baseline is not None and "baseline" not in paired
    if given_baseline and not _is_constant(frame, request.baseline):
        refs["baseline"] = request.baseline
    numbers = read_numbers(request, refs)
    if given_baseline and "baseline" not in refs:
        _add_constant_baseline(numbers, request.baseline)
    if request.weight is not None:
        numbers.add("weight", read_number(frame, request.weight))
    for metric in metrics:
        _add_needs(numbers, request, metric)

    segments = _segments(request, by)
    keys = {
        name: cut.read(frame) if isinstance(cut, Bins | Period) else frame.key(cut)
        for name, cut in segments.items()
    }
    case = named_keys(frame, "case", request.key)
    cluster = named_keys(frame, "cluster", request.cluster)
    time = {} if request.time is None else {"time": _read_time(frame, request.time)}
    columns = {**numbers.columns, **keys, **case, **cluster, **time, **({"model": model} if long else {})}
    rows = frame.rows({**columns, **(extra or {})}, position=position or request.kept is not None)
    if request.kept is not None and not request.kept.all():
        kept = pl.lit(request.kept).gather(pl.col("row"))
        rows = rows.pipe(lambda part: part.filter(kept))

    cases = Cases(
        request,
        _with_origin(rows, numbers).pipe(numbers.prepare),
        Layout(
            tuple(f"pred{i}" for i in range(len(preds))),
            long=long,
            weighted=request.weight is not None,
            has_baseline=request.baseline is not None,
            has_rival=against is not None,
        ),
        numbers,
        model,
        keys,
        case,
        tuple(cluster),
        time.get("time"),
        against if long or against is None else frame.label(against),
    )
    for name, cut in segments.items():
        if isinstance(cut, Bins | Period):
            key, column = cut.cut(name, keys[name], long_layout.once_a_case(cases, name))
            cases = cases.segmented({**cases.by, name: column}, **{name: key})
    if not long:
        return cases
    shared = {name: (extra or {})[name].label for name in agreeing}
    return long_layout.aligned(cases, paired, shared)


def named_keys(frame: Frame, prefix: str, refs: Any) -> dict[str, Column]:
    return {f"{prefix}{i}": frame.key(ref) for i, ref in enumerate(frame.listed(refs))}


def _own_models(request: Request, rival: Ref) -> list[Any]:
    if rival is None:
        return request.preds
    label = request.frame.label(rival)
    others = [pred for pred in request.preds if request.frame.label(pred) != label]
    if not others:
        raise ErrframeValueError(f"There is no model to set against {label!r}. Name another one in `pred`.")
    return others


def _wide_models(labels: list[Hashable]) -> Column:
    if all(isinstance(label, str) for label in labels):
        return Column("model", pl.UInt32(), None, pl.Series(labels).gather)
    return Column("model", pl.UInt32(), None, lambda positions: pd.Series(labels).iloc[positions.to_numpy()])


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


def _add_needs(numbers: Numbers, request: Request, metric: Metric) -> None:
    if metric.needs_zero and numbers.are_times:
        raise needs_zero(metric.name, numbers.labels["y"])
    for scale in metric.scales:
        if request.score_on != "raw":
            raise ErrframeValueError(
                f"{metric.name} divides by a scale in the unit of y, so it cannot be used with `score_on`."
            )
        if (
            isinstance(scale.column, str)
            and scale.column.startswith("naive_")
            and not request.frame.has(scale.column)
        ):
            raise ErrframeValueError(
                f"{metric.name} needs the column {scale.column!r}. Add it with with_naive_scale."
            )
        numbers.add(
            scale.name, read_number(request.frame, scale.column, temporal=True), unit_power=scale.power
        )


def _segments(request: Request, by: By) -> dict[str, Any]:
    frame = request.frame
    model = None if request.model is None else frame.label(request.model)
    segments, plain = [], set()
    for cut in frame.listed(by):
        if isinstance(cut, Bins) and frame.same(cut.column, frame.label(request.y)):
            warn(
                f"Binning on y ({cut.column!r}) shows a bias even for a perfect model: the largest actuals "
                "are partly large by luck. Bin on the prediction instead."
            )
        if frame.has(cut):
            if frame.own(cut) in plain or frame.same(cut, model):
                continue
            plain.add(frame.own(cut))
        segments.append(cut)
    return {f"by{i}": cut for i, cut in enumerate(segments)}


def _read_time(frame: Frame, ref: Ref) -> Column:
    if frame.kind(ref) == "text":
        raise ErrframeTypeError(
            f"`time` column {frame.label(ref)!r} holds text, which may not sort in the order of time. "
            "Parse it as dates first."
        )
    return frame.key(ref)


def _with_origin(rows: Rows, numbers: Numbers) -> Rows:
    if not numbers.are_times:
        return rows
    origin = 0
    if numbers.columns["y_in"].dtype != pl.Null:
        first = rows.reduce(lambda part: part.select(pl.col("y_in").dt.epoch("s").min()))
        origin = first.min().item() or 0
    return rows.pipe(lambda part: part.with_columns(origin=pl.lit(origin, pl.Int64)))
