"""with_naive_scale: the in-sample errors of the naive forecast, which mase and rmsse divide by."""

from collections.abc import Callable

import polars as pl

from errframe._frames.frame import Ref
from errframe._input.backtest import SeasonLength
from errframe._input.request import Refs, Request
from errframe._methods.baselines.actuals import add_actuals
from errframe._methods.baselines.history import History
from errframe._methods.baselines.learning import Extended, Learning, Outputs, Predict, looked_up
from errframe._methods.baselines.naive import SCALES, Scales, checked_season, has_earlier_history
from errframe._methods.baselines.panel import OnHistories, Panel
from errframe._methods.baselines.seasons import read_season
from errframe._methods.baselines.timeline import add_times, read_cutoff
from errframe.exceptions import ErrframeTypeError


def with_naive_scale(
    request: Request,
    *,
    train: object,
    by: Refs,
    season: SeasonLength | None,
    cutoff: Ref,
    skip_leading_zeros: bool,
) -> Extended:
    if train is None:
        raise ErrframeTypeError("with_naive_scale needs `train`, the frame with each series' history.")
    learning = Learning(request, train)
    add_actuals(learning)
    cutoff = read_cutoff(learning, cutoff)
    has_cutoff, has_times = cutoff is not None, _has_times(learning, cutoff)
    timeline = add_times(learning, cutoff, of_target=has_times)
    stated = None if season is None else read_season(season, timeline)
    panel = Panel(learning, by, cutoff)
    keys = panel.keys

    def method(on_histories: OnHistories) -> Callable[[History], Predict]:
        period = checked_season(stated, on_histories, for_scale=True)
        # If no history precedes the scored period, these are fitted values, so the scale uses all of it.
        stops_early = has_times and not has_cutoff and has_earlier_history(on_histories, panel.scored)
        scored = panel.scored if stops_early else None

        def learn(history: History) -> Predict:
            scales = Scales(history, period, skip_leading_zeros=skip_leading_zeros)

            def predict(rows: pl.DataFrame) -> pl.DataFrame:
                series = history.series_of(rows)
                if has_cutoff:
                    latest = history.latest(series, rows["cutoff"])
                elif scored is not None:
                    latest = history.latest(series, looked_up(rows, scored, keys)["first"] - 1)
                else:
                    latest = (history.starts + history.lengths - 1).gather(series)
                return scales.at(series, latest)

            return predict

        return learn

    return panel.extended(method, Outputs({name: name for name in SCALES}))


def _has_times(learning: Learning, cutoff: Ref) -> bool:
    """Whether the target has times. They are optional, and give the scored period and the time zone."""
    frame, time = learning.target.frame, learning.request.time
    if isinstance(time, pl.Expr):
        return all(map(frame.has, time.meta.root_names()))
    return frame.has(time) and (cutoff is None or frame.kind(time) in ("number", "duration", "time"))
