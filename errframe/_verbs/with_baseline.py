"""with_baseline: a prediction that takes no skill, and has not seen the row that it predicts."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cache
from typing import Any

import polars as pl

from errframe._frames.frame import Ref
from errframe._frames.rows import LocalRows
from errframe._input.request import Request
from errframe._input.segments import Bins, By, Period
from errframe._methods.baselines.actuals import add_actuals, like_actuals
from errframe._methods.baselines.centres import centres
from errframe._methods.baselines.evidence import Evidence, Predict, column_name, looked_up, refuse_unused
from errframe._methods.baselines.history import History, add_series, latest, seasons_back, starts_series
from errframe._methods.baselines.seasons import SeasonLength, read_season
from errframe._methods.baselines.timeline import add_times
from errframe.exceptions import ErrframeTypeError, ErrframeValueError, one_of

_CENTRES = ("mean", "median")
_FORECASTS = ("naive", "seasonal_naive", "drift")

# From the known rows to a function that gives each of the frame's rows its baseline.
Fit = Callable[[pl.DataFrame], Callable[[pl.DataFrame], pl.Series]]


def unused_option(method: str, **of_forecasts: object) -> str:
    """The shared option that this method has no use for. What only forecasts take is refused for others."""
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
) -> Any:
    evidence = Evidence(request, train)
    dtype = add_actuals(evidence)
    if method in _CENTRES:
        evidence.add_weight(required=weight_required)
        learn = _centre(evidence, method, by, fold if train is None else None)
    else:
        refuse_unused(method, fold=fold, season=None if method == "seasonal_naive" else season)
        learn = _forecast(evidence, method, by, season, cutoff)

    def fit(known: pl.DataFrame) -> Predict:
        baseline = learn(known)
        return lambda rows: like_actuals(baseline(rows), dtype).to_frame("baseline")

    streams = method in _CENTRES and train is not None
    return evidence.extended(fit, {column_name(name): "baseline"}, dtype, streams=streams)


def _centre(evidence: Evidence, statistic: str, by: By, fold: Ref) -> Fit:
    groups = {f"by{i}": ref for i, ref in enumerate(evidence.without_model(by))}
    cuts = {name: ref for name, ref in groups.items() if isinstance(ref, Bins | Period)}
    for name, ref in groups.items():
        evidence.add_key(name, ref, cuts[name].read if name in cuts else None)
    frame, y = evidence.request.frame, evidence.request.y
    if any(frame.same(cut.column, y) for cut in cuts.values()):
        raise ErrframeValueError("Binning on y would show each row its own actual. Bin on a feature instead.")
    folds = [] if fold is None else [evidence.add_key("fold", fold)]
    once_a_case = _once_a_case(evidence, [*groups, *folds])

    def fit(known: pl.DataFrame) -> Callable[[pl.DataFrame], pl.Series]:
        known = once_a_case(known)
        columns = {name: replace(evidence.known.columns[name], dtype=known[name].dtype) for name in cuts}
        keys = {
            name: cut.cut(name, columns[name], LocalRows(known.lazy(), 0))[0] for name, cut in cuts.items()
        }
        known = known.with_columns(**keys)

        @cache
        def table(*level: str) -> pl.DataFrame:
            return centres(known, pl.col("y"), statistic, level, folds)

        def baseline(rows: pl.DataFrame) -> pl.Series:
            rows = rows.with_columns(**keys)
            own = looked_up(rows, table(*groups), [*groups, *folds])["centre"]
            # A group that is not seen falls back on the overall value, which is out of fold too.
            return own.fill_null(looked_up(rows, table(), folds)["centre"]) if own.has_nulls() else own

        return baseline

    return fit


def _once_a_case(evidence: Evidence, keys: list[str]) -> Callable[[pl.DataFrame], pl.DataFrame]:
    """The known rows as the wide layout would have them."""
    request, known = evidence.request, evidence.known
    if not evidence.is_long:
        return lambda rows: rows
    case = [known.add_key(f"case{i}", ref) for i, ref in enumerate(request.frame.listed(request.key))]
    if not case:
        raise ErrframeValueError(
            "The long layout needs `key`, the column or columns that identify one case, so that each "
            "actual counts once."
        )
    model = known.add_key("model", request.model)
    advice = "Each model has one row for a case, with the same actual, weight, group and fold: check `key`."
    return lambda rows: known.once_each(rows, case, [model], [*known.numbers.labels, *keys], advice)


def _forecast(evidence: Evidence, method: str, by: By, season: SeasonLength | None, cutoff: Ref) -> Fit:
    timeline = add_times(evidence, cutoff, of_rows=True)
    if method == "seasonal_naive" and season is None:
        raise ErrframeTypeError(
            "method='seasonal_naive' needs `season`: a distance in time, such as 24 for whole-number times "
            "or '7d' for dates."
        )
    period = None if season is None else read_season(season, timeline)
    history_of = add_series(evidence, by, cutoff, period)
    # Whatever the cutoff, a forecast never sees the row's own time.
    limit = pl.col("time") - 1
    if cutoff is not None:
        limit = pl.when(limit.is_not_null()).then(pl.col("cutoff").clip(upper_bound=limit))

    def fit(known: pl.DataFrame) -> Callable[[pl.DataFrame], pl.Series]:
        history = history_of(known)

        def baseline(rows: pl.DataFrame) -> pl.Series:
            asked = rows.select("time", series=history.series_of(rows), limit=limit)
            if period is not None:
                return seasons_back(history, period, asked)["y"]
            return _drift(history, asked) if method == "drift" else latest(asked, history.observed)["y"]

        return baseline

    return fit


def _drift(history: History, rows: pl.DataFrame) -> pl.Series:
    """The line through the first and the latest observation. One observation makes no line."""

    def since_first(name: str) -> pl.Expr:
        return pl.col(name) - pl.when(starts_series()).then(name).forward_fill()

    slope = pl.when(~starts_series()).then(since_first("y") / since_first("time"))
    last = latest(rows, history.observed.with_columns(slope=slope))
    return last["y"] + last["slope"] * (rows["time"] - last["time"])
