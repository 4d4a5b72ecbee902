"""Find the observation that is whole seasons before a time. Such times have the same phase."""

from __future__ import annotations

from functools import cached_property

import polars as pl

from errframe._methods.baselines.frequency import refuse_written_dates
from errframe._methods.baselines.history import History, last_up_to, only_where, value_range
from errframe._methods.baselines.panel import OnHistories
from errframe._methods.baselines.seasons import Season
from errframe.exceptions import ErrframeValueError

_DATE = pl.col("date").dt
# The day of the month, which is negative if it is the last.
_DAY = pl.when(_DATE.day() == _DATE.days_in_month()).then(-_DATE.day()).otherwise(_DATE.day()).cast(pl.Int64)


class Lags:
    """One history at one season. Evenly spaced series need only arithmetic, and others a binary search."""

    def __init__(self, history: History, season: Season) -> None:
        self.history, self.season = history, season
        self.position = season.calendar.position(history.time)
        is_ticks = season.calendar.counts == "ticks"
        self.step, most = history.step_range if is_ticks else value_range(history.steps(self.position))
        self.is_even = 0 < self.step == most and season.length % self.step == 0 and not season.keeps_day

    @classmethod
    def of(cls, history: History, season: Season) -> Lags:
        if season not in history.lags:
            history.lags[season] = cls(history, season)
        lags: Lags = history.lags[season]
        return lags

    def seasons_back(self, series: pl.Series, time: pl.Series, latest: pl.Series) -> pl.Series:
        """The position of the last observation up to `latest` that is one or more seasons before `time`."""
        position, length = self.season.calendar.position(time), self.season.length
        if self.is_even:
            ahead = position - self.position.gather(latest)
            back = (-(-ahead // length)).clip(lower_bound=1) * length - ahead
            found = only_where(back % self.step == 0, latest - back // self.step)
        else:
            found = self._search(time, position, latest)
        return only_where(found >= self.history.starts.gather(series), found)

    def lagged(self, values: pl.Series) -> pl.Series:
        """For each observation, the value of the one exactly a season earlier, or null."""
        if self.is_even:
            return self.history.shifted(values, self.season.length // self.step)
        return values.gather(self._one_season_back)

    def count_pairs(self) -> pl.DataFrame:
        """How many observations have one a season earlier, and how many come late enough to have one."""
        history, length = self.history, self.season.length
        if self.is_even:
            pairs = possible = int((history.lengths - length // self.step).clip(lower_bound=0).sum())
        else:
            since_start = self.position - self.position.gather(history.starts).gather(history.series)
            pairs, possible = self._one_season_back.count(), int((since_start >= length).sum())
        steps = len(history) - len(history.starts)
        counts = {"pairs": pairs, "possible": possible, "steps": steps, "least": history.step_range[0]}
        return pl.DataFrame(counts).filter(pl.col("steps") > 0)

    @cached_property
    def _one_season_back(self) -> pl.Series:
        history = self.history
        found = self.seasons_back(history.series, history.time, history.previous())
        return only_where(self.position - self.position.gather(found) == self.season.length, found)

    def _search(self, time: pl.Series, position: pl.Series, latest: pl.Series) -> pl.Series:
        phases, index = self._index
        size = max(len(self.history), 1)
        phase = self._phase(time, position, self._days(time))
        rank = last_up_to(phases, phase)
        rank = only_where(phases.gather(rank) == phase, rank)
        entry = last_up_to(index, rank * size + latest)
        # Step back from a match at the same position: an hour that the clock repeats, or the same month.
        entry -= (self.position.gather(index.gather(entry) % size) >= position).cast(pl.Int64)
        found = index.gather(only_where(entry >= 0, entry))
        return only_where(found // size == rank, found % size)

    @cached_property
    def _index(self) -> tuple[pl.Series, pl.Series]:
        """The distinct phases, and the observations by phase: the phase's rank × their count + position."""
        history = self.history
        rows = pl.DataFrame({"time": history.time, "position": self.position}).with_row_index("row")
        if (days := self._days(history.time)) is not None:
            opens_month = history.steps(self.position).ne_missing(0) | (history.steps(days) == 0)
            rows = rows.with_columns(day=days, opens=opens_month).join(_matching_days(), on=["day", "opens"])
        phase = self._phase(rows["time"], rows["position"], rows.get_column("asked", default=None))
        phases = phase.unique().sort()
        return phases, (last_up_to(phases, phase) * len(history) + rows["row"]).sort()

    def _days(self, time: pl.Series) -> pl.Series | None:
        return self.season.calendar.timeline.of_dates(time, _DAY) if self.season.keeps_day else None

    def _phase(self, time: pl.Series, position: pl.Series, days: pl.Series | None) -> pl.Series:
        phase, timeline = position % self.season.length, self.season.calendar.timeline
        if days is None:
            return phase
        return (phase * 64 + days + 32) * timeline.day + timeline.clock(time) % timeline.day


def require_pairs(on_histories: OnHistories, season: Season, *, for_scale: bool) -> None:
    """Refuse a season that does not fit the history. A forecast, unlike a scale, needs only one season."""
    counts = on_histories(lambda history: Lags.of(history, season).count_pairs())
    if counts.is_empty():
        return
    pairs, possible, steps = counts.select("pairs", "possible", "steps").sum().row(0)
    timeline, given = season.calendar.timeline, f"season={season.given!r}"
    is_duration = season.calendar.counts == "ticks" and timeline.kind != "number"
    if is_duration and 100 * season.length < counts.select(pl.min("least")).item():
        raise ErrframeValueError(
            f"{given} is far shorter than any step between the times of {timeline.label!r}. "
            "Minutes are 'm', and months are 'mo'."
        )
    # A few scattered observations may lack pairs by chance.
    if steps >= 7 and possible >= 3 and 10 * pairs < possible:
        advice = "Give a season that is a whole number of their steps."
        if timeline.kind == "number":
            advice += " If they stand for dates, as 202301 does for a month, parse them as dates."
        raise ErrframeValueError(
            f"{given} does not fit the times of {timeline.label!r}: {pairs:,} of {possible:,} observations "
            f"have another exactly one season earlier. {advice}"
        )
    if season.length % 100:
        refuse_written_dates(on_histories, timeline)
    if for_scale and steps >= 10 and not pairs:
        raise ErrframeValueError(
            f"No series has more than one season of history at {given}, so none has a scale. "
            "Give a longer history or a shorter season, or leave `season` out."
        )


def _matching_days() -> pl.DataFrame:
    """Which observed `day` matches each `asked` day of a later month, given that months differ in length."""
    days = pl.DataFrame({"day": [*range(1, 31), *range(-31, -27)]})
    day, asked = pl.col("day"), pl.col("asked")
    # 31 March looks back to 28 February.
    too_short = (day < 0) & (asked.abs() > day.abs())
    # 30 April looks back to 31 March if nothing in March came before, as in a series of month ends.
    month_ends = (asked < 0) & (asked.abs() < day.abs()) & pl.col("opens")
    return (
        days.join(days.select(asked="day"), how="cross")
        .join(pl.DataFrame({"opens": [False, True]}), how="cross")
        .filter((asked.abs() == day.abs()) | too_short | month_ends)
    )
