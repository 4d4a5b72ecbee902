"""The naive forecasts, and the scales that their errors in the history give."""

from __future__ import annotations

from functools import cached_property
from typing import cast

import polars as pl

from errframe._methods.baselines.frequency import infer_frequency
from errframe._methods.baselines.history import History, only_where
from errframe._methods.baselines.lags import Lags, require_pairs
from errframe._methods.baselines.learning import looked_up
from errframe._methods.baselines.panel import OnHistories
from errframe._methods.baselines.seasons import Season

SCALES = ("naive_mae", "naive_mse")


def checked_season(season: Season | None, on_histories: OnHistories, *, for_scale: bool) -> Season | None:
    """The season as it is meant on this history, which it must fit."""
    if season is None:
        return None
    if season.keeps_day:
        season = season.at(infer_frequency(on_histories, season.calendar.timeline))
    require_pairs(on_histories, season, for_scale=for_scale)
    return season


def last_visible(time: pl.Series, cutoff: pl.Series | None) -> pl.Series:
    """The last time that a forecast may see. Whatever the cutoff, that is before the time that it is for."""
    before = time - 1
    return before if cutoff is None else only_where(time.is_not_null(), cutoff.clip(upper_bound=before))


def naive(
    history: History, season: Season | None, series: pl.Series, time: pl.Series, latest: pl.Series
) -> pl.Series:
    """The value at `latest` or, with a season, the last up to there that is whole seasons before `time`."""
    if season is not None:
        latest = Lags.of(history, season).seasons_back(series, time, latest)
    return history.y.gather(latest)


def drift(history: History, series: pl.Series, time: pl.Series, latest: pl.Series) -> pl.Series:
    """The line through the first observation and the one at `latest`. One observation makes no line."""
    first = history.starts.gather(series)
    latest = only_where(latest > first, latest)
    y, then = history.y.gather(latest), history.time.gather(latest)
    slope = (y - history.y.gather(first)) / (then - history.time.gather(first))
    return y + slope * (time - then)


class Scales:
    """The mean absolute and squared error of the naive forecast, from a series' start to any point in it.

    Running sums within each series serve every cutoff, and hold no trace of later values.
    """

    def __init__(self, history: History, season: Season | None, *, skip_leading_zeros: bool) -> None:
        y = _from_first_nonzero(history) if skip_leading_zeros else history.y
        errors = y - (history.shifted(y, 1) if season is None else Lags.of(history, season).lagged(y))
        self._history, self._errors = history, errors.to_frame("error")

    def at(self, series: pl.Series, latest: pl.Series) -> pl.DataFrame:
        ends = (self._history.starts + self._history.lengths - 1).gather(series)
        # Where every row sees its whole series, totals serve, and cost half of what running sums do.
        sums = (
            self._totals[only_where(latest == ends, series)]
            if (latest == ends).all()
            else self._running[latest]
        )
        return sums.select(
            pl.when(pl.col("pairs") > 0).then(pl.col(name) / pl.col("pairs")).alias(name) for name in SCALES
        )

    @cached_property
    def _totals(self) -> pl.DataFrame:
        return self._history.totals(self._losses)

    @cached_property
    def _running(self) -> pl.DataFrame:
        return self._history.running_sums(self._losses)

    @property
    def _losses(self) -> pl.DataFrame:
        error = pl.col("error").fill_null(0.0)
        pairs = pl.col("error").is_not_null().cast(pl.UInt32)
        return self._errors.select(naive_mae=error.abs(), naive_mse=error * error, pairs=pairs)


def _from_first_nonzero(history: History) -> pl.Series:
    """The values, with null for each series' leading zeros."""
    is_nonzero = history.y != 0
    seen = is_nonzero.cum_sum()
    in_earlier_series = (seen - is_nonzero.cast(seen.dtype)).gather(history.starts)
    return only_where(seen > in_earlier_series.gather(history.series), history.y)


def has_earlier_history(on_histories: OnHistories, scored: pl.DataFrame) -> bool:
    """Whether any series has an observation before its `first` scored time."""

    def count(history: History) -> pl.DataFrame:
        starts = pl.DataFrame([*history.names, history.time.gather(history.starts).alias("start")])
        first = looked_up(starts, scored, history.names.columns)["first"]
        return pl.DataFrame({"series": [(starts["start"] < first).sum()]})

    return bool(on_histories(count)["series"].sum())


def last_before(on_histories: OnHistories, times: pl.Series) -> int | None:
    """The last time in any series' history that is before all of these."""
    if (first := times.min()) is None:
        return None
    found = on_histories(lambda history: history.time.to_frame("time").filter(pl.col("time") < first).max())
    return cast("int | None", found["time"].max())
