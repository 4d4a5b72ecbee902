"""Check a request's columns, and read them under internal names. Every verb that scores starts here."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from errframe._frames.frame import Column, Frame, Ref, is_ordered_category, kind_of
from errframe._frames.rows import Rows
from errframe._input import long_layout
from errframe._input.audit import audited
from errframe._input.cases import Cases
from errframe._input.lineup import read_lineup
from errframe._input.names import as_read
from errframe._input.numbers import Numbers, needs_zero, read_number
from errframe._input.quantile_models import is_stacked
from errframe._input.request import Request
from errframe._input.sample import Average
from errframe._input.segments import Bins, By, Period
from errframe._input.stacked import read_stacked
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
    frame = request.frame
    layout, numbers, model = read_lineup(request, metrics, against, pairwise=pairwise)
    for name in ("weight", "average_weight"):
        if (ref := getattr(request, name)) is not None:
            numbers.add(name, read_number(frame, ref))
    columns = dict(extra or {})
    for metric in metrics:
        columns |= _add_needs(numbers, request, metric)

    segments = _segments(request, by)
    for name, cut in segments.items():
        if isinstance(cut, Bins | Period):
            columns |= {name: cut.read(frame), **cut.extra_columns(name, frame)}
        else:
            columns[name] = frame.key(cut)
    case = named_keys(frame, "case", request.key)
    series, average = _average(request)
    are_series = bool(series) and frame.all_same(request.clusters, [c.label for c in series.values()])
    cluster = series if are_series else named_keys(frame, "cluster", request.clusters)
    columns |= case | series | cluster
    if request.time is not None:
        columns["time"] = _read_time(frame, request.time)
        record = request.backtest
        if record is not None and record.cutoff is not None and frame.same(request.time, record.time):
            columns["cutoff"] = frame.key(record.cutoff)
    columns |= dict.fromkeys(layout.model_keys, model)
    if is_stacked(request.preds[0]):
        same = [*numbers.columns, *segments]
        keys = [*layout.model_keys, *case]
        rows = read_stacked(
            request, layout.models[0], numbers.columns | columns, keys, same, position=position
        )
    else:
        rows = frame.rows(numbers.columns | columns, position=position)

    cases = Cases(
        _with_origin(rows, numbers).pipe(numbers.prepare),
        layout,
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
        case=tuple(case) if layout.model_keys else (),
        series=tuple(series),
        missing="each" if pairwise else request.missing,
    )
    for name, cut in segments.items():
        if isinstance(cut, Bins | Period):
            once = long_layout.once_a_case(cases, name, *cut.extra_columns(name, frame))
            key, column = cut.cut(name, columns[name], once)
            cases = replace(cases.with_columns(**{name: key}), columns={**cases.columns, name: column})
    cases = long_layout.aligned(cases, {name: columns[name].label for name in agreeing})
    # Crossed quantiles spoil no sum, so only the audit can find them.
    has_quantiles = any(each.prediction.levels for each in (*layout.models, *layout.references))
    return audited(cases) if has_quantiles else cases


def named_keys(frame: Frame, prefix: str, refs: Any) -> dict[str, Column]:
    return {f"{prefix}{i}": frame.key(ref) for i, ref in enumerate(frame.listed(refs))}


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


def _segments(request: Request, by: By) -> dict[str, Any]:
    frame = request.frame
    segments, plain = [], set()
    for cut in frame.listed(by):
        if frame.has(cut):
            if frame.own(cut) in plain or request.is_model(cut):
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
    """A key that sorts in the order of time. Unordered categories are read by value, and text is refused."""
    key, kind = frame.key(ref), frame.kind(ref)
    if kind == "category":
        own = key.restore(pl.Series(dtype=key.dtype)).dtype
        if is_ordered_category(own) or frame.join_key(ref).text_for == "intervals":
            return key
        key = frame.value(ref)
    if key.dtype == pl.Categorical or "text" in (kind, kind_of(key.dtype)):
        raise ErrframeTypeError(
            f"`time` column {key.label!r} holds text, which may not sort in the order of time. "
            "Parse it as dates first."
        )
    return key


def _with_origin(rows: Rows, numbers: Numbers) -> Rows:
    """Add `origin`, the earliest actual, if y holds times. Seconds since then keep their precision."""
    if not numbers.are_times:
        return rows
    origin = 0
    if numbers.y_dtype != pl.Null:
        first = rows.reduce(lambda part: part.select(pl.col(as_read("y")).dt.epoch("s").min()))
        origin = first.min().item() or 0
    return rows.pipe(lambda part: part.with_columns(origin=pl.lit(origin, pl.Int64)))
