"""with_baseline: a prediction that takes no skill, and has not seen the row that it predicts."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial

import polars as pl

from errframe._frames.frame import Ref
from errframe._frames.rows import LocalRows, Rows
from errframe._input.backtest import SeasonLength
from errframe._input.request import Request
from errframe._input.segments import Bins, By, Period
from errframe._methods.baselines.actuals import add_actuals, like_actuals
from errframe._methods.baselines.centres import Centres, leave_one_out, weighted
from errframe._methods.baselines.history import History
from errframe._methods.baselines.learning import (
    Extended,
    Learning,
    Outputs,
    Predict,
    column_name,
    refuse_unused,
)
from errframe._methods.baselines.naive import checked_season, drift, last_visible, naive
from errframe._methods.baselines.panel import OnHistories, Panel
from errframe._methods.baselines.seasons import read_season
from errframe._methods.baselines.timeline import add_times, read_cutoff
from errframe.exceptions import ErrframeTypeError, ErrframeValueError, one_of

_CENTRES = ("mean", "median")
_FORECASTS = ("naive", "seasonal_naive", "drift")


def unused_option(method: str, **of_forecasts: object) -> str:
    """The shared option that this method ignores. A mean or median also refuses a forecast's arguments."""
    one_of("method", method, _CENTRES + _FORECASTS)
    if method in _CENTRES:
        refuse_unused(method, "Leave it out, or pass 'naive', 'seasonal_naive' or 'drift'.", **of_forecasts)
    return "time" if method in _CENTRES else "weight"


def with_baseline(
    request: Request,
    method: str,
    *,
    by: By,
    train: object,
    fold: Ref,
    season: SeasonLength | None,
    cutoff: Ref,
    name: Hashable,
    weight_required: bool,
) -> Extended:
    learning = Learning(request, train)
    outputs = Outputs({"baseline": column_name(name)}, {"baseline": add_actuals(learning)})
    if method in _CENTRES:
        weight = learning.add_weight(required=weight_required)
        return _centre(learning, outputs, method, by, fold if train is None else None, weight)
    refuse_unused(method, fold=fold, season=None if method == "seasonal_naive" else season)
    return _forecast(learning, outputs, method, by, season, read_cutoff(learning, cutoff))


def _as_output(values: pl.Series, outputs: Outputs) -> pl.DataFrame:
    return like_actuals(values, outputs.schema["baseline"]).to_frame("baseline")


def _centre(
    learning: Learning, outputs: Outputs, statistic: str, by: By, fold: Ref, weight: pl.Expr | None
) -> Extended:
    refs = {f"by{i}": ref for i, ref in enumerate(learning.request.without_model(by))}
    cuts = {name: ref for name, ref in refs.items() if isinstance(ref, Bins | Period)}
    groups = [
        learning.add_key(name, ref, cuts[name].read if name in cuts else None) for name, ref in refs.items()
    ]
    if any(learning.request.frame.same(cut.column, learning.request.y) for cut in cuts.values()):
        raise ErrframeValueError("Binning on y would show each row its own actual. Bin on a feature instead.")
    with learning.train.reader.naming_train():
        for name, cut in cuts.items():
            for weight_name, column in cut.extra_columns(name, learning.train.frame).items():
                learning.train.reader.add(weight_name, column)
    folds = [] if fold is None else [learning.add_key("fold", fold)]
    case, once_a_case = learning.add_cases([*groups, *folds])
    learning.check_keys([name for name in groups if name not in cuts])
    columns, values = learning.train.reader.columns, weighted(pl.col("y"), weight)
    is_held_out = learning.has_train or bool(folds)

    def levels(train: Rows) -> dict[str, pl.Expr]:
        """Each row's bin or period, with edges that come from the training rows."""
        return {
            name: cut.cut(name, replace(columns[name], dtype=train.schema[name]), train)[0]
            for name, cut in cuts.items()
        }

    def fit(train: Rows) -> Predict:
        train = once_a_case(train)
        keys = levels(train)
        train = train.pipe(lambda part: part.with_columns(**keys, **values))
        centres = Centres(train, statistic, groups, folds if is_held_out else case)
        return lambda rows: _as_output(centres.of_group_or_all(rows.with_columns(**keys)), outputs)

    def from_other_rows(rows: pl.DataFrame, _: pl.DataFrame) -> pl.DataFrame:
        if case:
            return fit(LocalRows.of(rows))(rows)
        rows = rows.with_columns(**levels(LocalRows.of(rows)), **values)
        return _as_output(leave_one_out(rows, statistic, groups), outputs)

    if is_held_out:
        return learning.by_statistics(fit, outputs)
    return learning.by_groups([], from_other_rows, outputs)


def _forecast(
    learning: Learning, outputs: Outputs, name: str, by: By, season: SeasonLength | None, cutoff: Ref
) -> Extended:
    timeline = add_times(learning, cutoff)
    if name == "seasonal_naive" and season is None:
        raise ErrframeTypeError(
            "method='seasonal_naive' needs `season`: a distance in time, such as 24 for whole-number times "
            "or '7d' for dates."
        )
    stated = None if season is None else read_season(season, timeline)
    is_one_step_ahead = cutoff is None and not learning.has_train

    def method(on_histories: OnHistories) -> Callable[[History], Predict]:
        period = checked_season(stated, on_histories, for_scale=False)

        def predict(history: History, rows: pl.DataFrame) -> pl.DataFrame:
            forecast = partial(drift, history) if name == "drift" else partial(naive, history, period)
            if is_one_step_ahead and len(history) == rows.height:
                # The rows are the observations themselves, so none needs to be looked up.
                values = history.in_source_order(forecast(history.series, history.time, history.previous()))
            else:
                series, limit = (
                    history.series_of(rows),
                    last_visible(rows["time"], rows.get_column("cutoff", default=None)),
                )
                values = forecast(series, rows["time"], history.latest(series, limit))
            return _as_output(values, outputs)

        return lambda history: partial(predict, history)

    return Panel(learning, by, cutoff).extended(method, outputs)
