"""with_naive_scale: the in-sample errors of the naive forecast, which mase and rmsse divide by."""

from typing import Any

import polars as pl

from errframe._frames.frame import Ref
from errframe._input.request import Refs, Request
from errframe._methods.baselines.actuals import add_actuals
from errframe._methods.baselines.evidence import Evidence, Predict, looked_up
from errframe._methods.baselines.history import History, add_series, latest, seasons_back
from errframe._methods.baselines.seasons import Season, SeasonLength, read_season
from errframe._methods.baselines.timeline import add_times
from errframe.exceptions import ErrframeTypeError, counted, warn

_ERROR = pl.col("error")
_LOSSES = {"naive_mae": _ERROR.abs(), "naive_mse": _ERROR * _ERROR}


def with_naive_scale(
    request: Request, *, train: object, by: Refs, season: SeasonLength | None, cutoff: Ref
) -> Any:
    if train is None:
        raise ErrframeTypeError("with_naive_scale needs `train`, the frame with each series' history.")
    evidence = Evidence(request, train)
    add_actuals(evidence)
    # The frame needs no times. If it has them, days are counted on its clock, as a baseline's are.
    frame = request.frame
    has_times = frame.has(request.time) and frame.kind(request.time) in ("number", "duration", "time")
    timeline = add_times(evidence, cutoff, of_rows=has_times)
    period = None if season is None else read_season(season, timeline)
    history_of = add_series(evidence, by, cutoff, period)

    def fit(known: pl.DataFrame) -> Predict:
        history = history_of(known)
        errors = _errors(history, period)
        if cutoff is None:
            return _whole_history(history, errors)
        # Running means within each series serve every cutoff, and hold no trace of later values.
        running = {name: (loss.cum_sum() / loss.cum_count()).over("series") for name, loss in _LOSSES.items()}
        so_far = errors.drop_nulls("error").select("series", "time", **running)
        return lambda rows: latest(rows.select(series=history.series_of(rows), limit="cutoff"), so_far)

    return evidence.extended(fit, {name: name for name in _LOSSES}, streams=cutoff is None)


def _whole_history(history: History, errors: pl.DataFrame) -> Predict:
    losses = {name: loss.mean() for name, loss in _LOSSES.items()}
    means = errors.group_by("series").agg(last=pl.max("time"), **losses)

    def scales(rows: pl.DataFrame) -> pl.DataFrame:
        found = looked_up(history.series_of(rows).to_frame(), means, ["series"])
        if "time" in rows and (seen := int((rows["time"] <= found["last"]).sum())):
            warn(
                f"`train` reaches the time of {counted(seen)} of this frame, so their scale has seen them. "
                "Unless you mean to score in sample, pass `cutoff`, or end `train` earlier."
            )
        return found

    return scales


def _errors(history: History, season: Season | None) -> pl.DataFrame:
    """Add each observation's `error` against the one before it, or exactly one season before it."""
    observed, y = history.observed, pl.col("y")
    lag = 1 if season is None else _rows_in(season, history)
    if season is None or lag:
        earlier = pl.when(pl.col("series") == pl.col("series").shift(lag)).then(y.shift(lag))
        return observed.with_columns(error=y - earlier)
    found = seasons_back(history, season, observed.with_columns(limit="time"))
    return observed.with_columns(error=y - pl.when(found["seasons"] == 1).then(found["y"]))


def _rows_in(season: Season, history: History) -> int:
    """The rows that one season spans in evenly spaced history, which needs no search. Otherwise 0."""
    if season.counts != "ticks" or history.step is None or season.length % history.step:
        return 0
    return min(season.length // history.step, history.observed.height)
