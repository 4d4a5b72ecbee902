"""backtest: a frame of forecasts with its baseline, scales and horizon, and the arguments that score it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import polars as pl

from errframe._frames.frame import Frame, Ref
from errframe._frames.rows import COUNT, totals
from errframe._input.backtest import Backtest, SeasonLength
from errframe._input.forecast_columns import model_arguments
from errframe._input.request import Refs, Request
from errframe._methods.baselines.actuals import add_actuals, like_actuals
from errframe._methods.baselines.frequency import require_frequency
from errframe._methods.baselines.history import History
from errframe._methods.baselines.lags import require_pairs
from errframe._methods.baselines.learning import Extended, Learning, Outputs, Predict, looked_up
from errframe._methods.baselines.naive import (
    SCALES,
    Scales,
    has_earlier_history,
    last_before,
    last_visible,
    naive,
)
from errframe._methods.baselines.panel import OnHistories, Panel
from errframe._methods.baselines.seasons import is_count, read_season, season_of_steps
from errframe._methods.baselines.timeline import add_times
from errframe.exceptions import ErrframeTypeError, ErrframeValueError, counted, suggestion


class Problem(NamedTuple):
    """A new frame, the arguments for its accessor to remember, and what to warn of."""

    native: Any
    arguments: dict[str, Any]
    notices: Sequence[str]


def backtest(
    request: Request,
    *,
    train: object,
    series: Refs,
    cutoff: Ref,
    season: SeasonLength | None,
    skip_leading_zeros: bool,
) -> Problem:
    frame = request.frame
    if train is None:
        raise ErrframeTypeError("backtest needs `train`, the frame with each series' history.")
    keys = [_label(frame, "series", ref) for ref in frame.listed(_if_present(frame, series, "unique_id"))]
    keys = request.without_model(keys)
    time, cutoff = _label(frame, "time", request.time), _if_present(frame, cutoff, "cutoff")
    windows = [] if cutoff is None else [_label(frame, "cutoff", cutoff)]
    frame.label(request.y)
    arguments = model_arguments(request, [*keys, *windows], time)

    added = _with_columns(request, train, keys, cutoff, season, skip_leading_zeros)
    baseline, horizon = added.labels["baseline"], added.labels["horizon"]
    arguments["backtest"] = Backtest(
        keys, time, cutoff, horizon, train, season, skip_leading_zeros, baseline, arguments["pred"]
    )
    if not request.states_baseline:
        arguments["baseline"] = baseline
    if not request.states_cluster:
        arguments["cluster"] = keys or None
    return Problem(added.native, arguments, added.notices)


def _if_present(frame: Frame, ref: Any, usual: str) -> Any:
    """None if the default column is absent. A name that the user chose is kept, and must exist."""
    return None if isinstance(ref, str) and ref == usual and not frame.has(ref) else ref


def _label(frame: Frame, argument: str, ref: Any) -> Hashable:
    if ref is None or isinstance(ref, pl.Expr):
        raise ErrframeTypeError(f"In a backtest, `{argument}` is the name of a column.")
    if isinstance(ref, str) and not frame.has(ref):
        raise ErrframeValueError(
            f"There is no column {ref!r} for `{argument}`. {suggestion(ref, frame.names)}"
        )
    return frame.label(ref)


def _with_columns(
    request: Request,
    train: object,
    series: list[Hashable],
    cutoff: Ref,
    season: SeasonLength | None,
    skip_leading_zeros: bool,
) -> Extended:
    """The history is read and put in order once, for the baseline, the scales and the horizon."""
    learning = Learning(request, train)
    dtype = add_actuals(learning)
    timeline = add_times(learning, cutoff)
    stated = None if season is None or is_count(season) else read_season(season, timeline)
    panel = Panel(learning, series, cutoff, argument="series")
    keys = panel.keys
    if cutoff is None and request.has_one_row_a_case:
        _refuse_several_windows(learning, keys)

    def method(on_histories: OnHistories) -> Callable[[History], Predict]:
        frequency = require_frequency(on_histories, timeline)
        period = season_of_steps(season, frequency) if is_count(season) else stated and stated.at(frequency)
        if period is not None:
            require_pairs(on_histories, period, for_scale=True)
        scored = panel.scored if cutoff is None else None
        if scored is not None and scored.height and not has_earlier_history(on_histories, scored):
            raise ErrframeValueError(
                "`train` has no time before those that are scored, so it gives no baseline. Pass the history "
                "that the models learned from or, for several windows, a `cutoff` column."
            )
        start = None if scored is None else last_before(on_histories, scored["first"])

        def learn(history: History) -> Predict:
            scales = Scales(history, period, skip_leading_zeros=skip_leading_zeros)

            def predict(rows: pl.DataFrame) -> pl.DataFrame:
                own, time = history.series_of(rows), rows["time"]
                if scored is None:
                    known = history.latest(own, rows["cutoff"])
                    horizon = frequency.steps(rows["cutoff"], time)
                else:
                    first = looked_up(rows, scored, keys)["first"]
                    known = history.latest(own, first - 1)
                    # A gap at the end of one series' history does not move the cutoff that the others share.
                    horizon = frequency.steps(history.time.gather(known).clip(start), time)
                    if known.has_nulls():
                        horizon = horizon.fill_null(frequency.steps(first, time) + 1)
                visible = known
                if not (horizon > 0).all(ignore_nulls=False):
                    visible = history.latest(own, last_visible(time, history.time.gather(known)))
                baseline = like_actuals(naive(history, period, own, time, visible), dtype)
                return scales.at(own, known).with_columns(baseline=baseline, horizon=horizon)

            return predict

        return learn

    labels: dict[str, Hashable] = {name: name for name in ("baseline", *SCALES, "horizon")}
    # The scaled metrics find their columns by name, so older ones must not stay.
    replacing: Sequence[str] = SCALES
    if (earlier := request.backtest) is not None:
        labels |= {"baseline": earlier.baseline, "horizon": earlier.horizon}
        replacing = list(labels)
    return panel.extended(method, Outputs(labels, {"baseline": dtype, "horizon": pl.Int64()}, replacing))


def _refuse_several_windows(learning: Learning, keys: list[str]) -> None:
    """Refuse overlapping windows that lack a cutoff. Read as one, they would get the wrong horizons."""
    cases = learning.target.keys([*keys, "time"]).pipe(lambda part: part.drop_nulls("time"))
    repeats = COUNT - pl.struct(pl.all()).n_unique()
    if count := totals(cases.repartition([*keys, "time"]), [], repeats=repeats).item():
        raise ErrframeValueError(
            f"A series and time is repeated in {counted(count)} of the frame. Name the column that tells "
            "them apart: in `cutoff` for overlapping windows, in `series`, or in `model` for the long layout."
        )
