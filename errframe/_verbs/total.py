"""total: the actuals and predictions summed over groups of rows, as a problem of its own."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from errframe._frames import wrap
from errframe._frames.frame import Column, free_label, without_nan
from errframe._frames.rows import COUNT, Rows, distinct, grouped, totals
from errframe._frames.table import Item, Table
from errframe._input.audit import audited
from errframe._input.backtest import Backtest
from errframe._input.cases import Cases
from errframe._input.long_layout import with_model_column
from errframe._input.models import Model
from errframe._input.names import as_read
from errframe._input.numbers import needs_zero
from errframe._input.quantile_models import Quantiles, is_stacked, name_of, point_of
from errframe._input.reading import read_cases
from errframe._input.request import Request
from errframe._input.segments import By
from errframe._methods.baselines.actuals import like_actuals, prediction_dtype
from errframe._methods.baselines.learning import Learning, Outputs, looked_up
from errframe._methods.baselines.panel import Panel
from errframe._verbs.backtest import Problem, backtest
from errframe.exceptions import ErrframeTypeError, ErrframeValueError, counted, listed
from errframe.metrics import skill


def total(request: Request, by: By) -> Problem:
    if request.backtest is not None:
        return _of_backtest(_with_groups(request, request.backtest, by), request.backtest, by)
    cases = _read(request, by)
    return _problem(cases, _sums(cases))


def _read(request: Request, by: By, extra: Mapping[str, Column] | None = None) -> Cases:
    """The cases that all models cover, on y's own scale. Quantiles do not add, so only points are read."""
    frame, record = request.frame, request.backtest
    points = [_point(request, model) for model in request.preds]
    plain = replace(
        request,
        pred=points if frame.is_list(request.pred) else points[0],
        weight=None,
        cluster=None,
        time=None,
        average=None,
        average_weight=request.average_weight if record else None,
        # A rate differs from row to row, so it must be applied before the sum.
        to=None if request.rate is None else request.to,
        score_on="raw",
        missing="raise" if request.missing == "raise" else "drop",
    )
    is_learned_anew = record is not None and not request.states_baseline
    cases = read_cases(plain, by=by, metrics=[] if is_learned_anew else [skill], extra=extra)
    if cases.numbers.are_times:
        raise needs_zero("total", frame.label(request.y))
    cases = audited(replace(cases, request=replace(request, pred=plain.pred)))
    counts = cases.layout.counts(cases.layout.models[0])
    return cases if counts is None else cases.filter(counts)


def _point(request: Request, model: Any) -> Any:
    if is_stacked(model) or not isinstance(model, Quantiles):
        return model
    return Quantiles({}, point=point_of(model), name=name_of(request.frame, model))


def _summed(cases: Cases) -> dict[Hashable, str]:
    """The columns to sum, by the label that each sum gets."""
    layout, y = cases.layout, cases.numbers.labels["y"]
    if any(model.name == y for model in layout.models):
        raise ErrframeValueError(f"The totals would have two columns {y!r}. Give the model another name.")
    columns = {y: "y"} | {model.name: model.point for model in layout.models}
    if isinstance(layout.baseline, Model) and layout.baseline.key is None:
        columns.setdefault(_baseline_label(cases, layout.baseline), layout.baseline.point)
    return columns


def _baseline_label(cases: Cases, baseline: Model) -> Hashable:
    """The label of the summed baseline. A constant has none, and an expression may have borrowed y's."""
    request = cases.request
    if baseline.point in cases.numbers.labels and not isinstance(request.baseline, pl.Expr):
        return baseline.name
    return free_label("baseline", request.frame.names)


def _sums(cases: Cases, **more: pl.Expr) -> pl.DataFrame:
    sums = {name: pl.col(name).sum() for name in _summed(cases).values()} | more
    table = totals(cases.rows, cases.keys, **sums, rows=COUNT).filter(pl.col("rows") > 0)
    return table.sort(cases.keys, nulls_last=True) if cases.keys else table


def _problem(cases: Cases, sums: pl.DataFrame, more: Sequence[Item] = ()) -> Problem:
    """The sums as a frame, and those of the request's arguments that still apply to it."""
    request, layout, frame = cases.request, cases.layout, cases.request.frame
    keys = [
        Item(column.label, column.restore(sums[name]), True) for name, column in cases.segment_columns.items()
    ]
    labels, summed = [item.label for item in keys], _summed(cases)
    if clash := [label for label in labels if label in summed or labels.count(label) > 1]:
        raise ErrframeValueError(f"The totals would have two columns {clash[0]!r}. Leave one out of `by`.")
    dtype = prediction_dtype(cases.numbers.y_dtype)
    values = [Item(label, like_actuals(sums[name], dtype), True) for label, name in summed.items()]
    names = [model.name for model in layout.models]
    arguments: dict[str, Any] = {
        "y": cases.numbers.labels["y"],
        "pred": names if frame.is_list(request.pred) else names[0],
        "metric": request.metric,
        "unit": cases.numbers.unit,
        "to": request.to if request.rate is None else None,
        "score_on": request.score_on,
    }
    if isinstance(layout.baseline, Model):
        arguments["baseline"] = (
            _baseline_label(cases, layout.baseline) if layout.baseline.key is None else layout.baseline.name
        )
    elif request.states_baseline:
        arguments["baseline"] = request.baseline
    keys, of_layout = with_model_column(cases, sums, keys)
    arguments |= of_layout
    for option in ("cluster", "time", "average"):
        refs = frame.listed(getattr(request, option))
        if refs and all(any(frame.same(ref, label) for label in labels) for ref in refs):
            arguments[option] = getattr(request, option)
    stated = {name: value for name, value in arguments.items() if value is not None}
    return Problem(Table(frame, [*keys, *values, *more]).native(), stated, cases.notices)


def _with_groups(request: Request, record: Backtest, by: By) -> Request:
    """The frame with those `by` columns that only the history has, as is usual after cross_validation."""
    frame, history = request.frame, wrap(record.train)
    labels = {
        f"group{i}": history.label(ref)
        for i, ref in enumerate(frame.listed(by))
        if history.has(ref) and not frame.has(ref)
    }
    if not labels:
        return request
    learning = Learning(request, record.train)
    keys = [learning.add_key(f"by{i}", label) for i, label in enumerate(record.series)]
    for name, label in labels.items():
        learning.train.reader.add(name, history.value(label))
    groups = distinct(learning.train.keys([*keys, *labels]), *keys, *labels)
    if groups.height > (groups.select(keys).n_unique() if keys else 1):
        raise ErrframeValueError(
            f"In a backtest, `by` names the new series, but in `train` {listed(map(repr, labels.values()))} "
            "varies within a series."
        )
    added = learning.row_by_row(lambda rows: looked_up(rows, groups, keys), Outputs(labels, groups.schema))
    return replace(request, frame=wrap(added.native))


def _of_backtest(request: Request, record: Backtest, by: By) -> Problem:
    frame = request.frame
    if request.rate is not None:
        raise ErrframeTypeError(
            "The history has no rate to convert by, so it cannot be summed alike. Convert both frames first."
        )
    when = [label for label in (record.cutoff, record.time) if label is not None]
    groups = [ref for ref in frame.listed(by) if not any(frame.same(ref, label) for label in when)]
    panel, _, dtype = Panel.of_backtest(request, record)
    reader = panel.learning.target.reader
    extra = {as_read(key): reader.columns[key] for key in panel.keys} | {"own": frame.value(record.baseline)}
    cases = _read(request, [*groups, *when], extra)
    group = list(cases.by[: -len(when)])
    members = _members(cases, group, {f"member {key}": reader.values[key] for key in panel.keys})

    own = without_nan(pl.col("own"), extra["own"].dtype)
    sums = _sums(cases, own=own.sum(), owned=own.count())
    each = grouped(
        members.lazy(), group, [pl.col("^average_weight$").sum(), COUNT.alias("members")]
    ).collect()
    of_group = looked_up(sums, each, group)
    if (sums["rows"] > of_group["members"]).any():
        raise ErrframeValueError(
            "A series has several rows for one cutoff and time, which a total would count twice. "
            "Remove the repeats."
        )
    weights = []
    if request.average_weight is not None:
        weights.append(Item(frame.label(request.average_weight), of_group["average_weight"], True))
    summed = _problem(cases, sums, weights)

    past = _summed_history(panel.observations(), members, panel.keys, group)
    columns = [cases.columns[name] for name in group]
    history = [
        Item(column.label, column.restore(past[name])) for name, column in zip(group, columns, strict=True)
    ]
    time = panel.learning.train.reader.columns["time"]
    history.append(Item(record.time, time.restore(past[as_read("time")])))
    history.append(Item(summed.arguments["y"], like_actuals(past["y"], dtype)))

    arguments: dict[str, Any] = summed.arguments | {"time": record.time}
    if not request.states_cluster:
        arguments.pop("cluster", None)
    anew = backtest(
        Request(wrap(summed.native), **arguments),
        train=Table(frame, history).native(),
        series=[column.label for column in columns],
        cutoff=record.cutoff,
        season=record.season,
        skip_leading_zeros=record.skip_leading_zeros,
    )
    if (is_partial := sums["rows"] < of_group["members"]).any():
        anew = _with_partial_baselines(anew, sums, is_partial)
    if weights:
        arguments["average_weight"] = weights[0].label
    return Problem(anew.native, arguments | anew.arguments, [*summed.notices, *anew.notices])


def _with_partial_baselines(problem: Problem, sums: pl.DataFrame, is_partial: pl.Series) -> Problem:
    """A total that lacks some series gets the sum of the others' baselines: that of all would be too high."""
    frame, label = wrap(problem.native), problem.arguments["backtest"].baseline
    learned = Item(label, frame.series(label)).plain
    own = pl.when(pl.col("owned") > 0).then(pl.col("own").cast(learned.dtype))
    baseline = sums.select(pl.when(is_partial).then(own).otherwise(learned)).to_series()
    items = [(name, baseline if name == label else values) for name, values in frame.items()]
    notice = (
        f"Some of their series are not scored in {counted(int(is_partial.sum()), 'total')}. "
        "The actuals, forecasts and baseline there are sums of the rest."
    )
    return Problem(frame.table(items), problem.arguments, [notice, *problem.notices])


def _members(cases: Cases, group: list[str], series: Mapping[str, pl.Expr]) -> pl.DataFrame:
    """Each scored series with its group, and with its weight if it has one."""
    weight = ["average_weight"] if "average_weight" in cases.numbers.labels else []
    members = distinct(cases.rows, *group, *weight, **series, scored=pl.col("y").is_not_null())
    if members.select(*series, "scored").is_duplicated().any():
        raise ErrframeValueError(
            "In a backtest, `by` names the new series, so it must not vary within a series, and nor may "
            "`average_weight`. For sums over time, total the frame itself: bt.frame.err(y, pred).total(by)."
        )
    return members


def _summed_history(
    observations: Rows, members: pl.DataFrame, keys: list[str], group: list[str]
) -> pl.DataFrame:
    """The history of the scored series, summed for each group and time. Missing values add nothing."""
    series = {f"member {key}": key for key in keys}
    groups = members.lazy().select(*series, *group, "scored")

    def with_group(part: pl.LazyFrame) -> pl.LazyFrame:
        part = part.select(as_read("time"), "y", **series, scored=pl.col("y").is_not_nan())
        return part.join(groups, on=[*series, "scored"], nulls_equal=True)

    return totals(observations.pipe(with_group), [*group, as_read("time")], y=pl.col("y").sum()).sort(
        *group, as_read("time")
    )
