"""The step between observations, found from the history: so many ticks, days, open days or months."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

import polars as pl

from errframe._methods.baselines.history import History
from errframe._methods.baselines.panel import OnHistories
from errframe._methods.baselines.timeline import Timeline
from errframe.exceptions import ErrframeValueError

_DATE = pl.col("date").dt
_WEEKEND = {5, 6, 7}  # Friday to Sunday: the days that are closed somewhere


@dataclass(frozen=True)
class Calendar:
    """A way to number times: by ticks that have passed, by the local clock, by months or by open days."""

    timeline: Timeline
    counts: Literal["ticks", "clock", "months", "open days"] = "ticks"
    open_days: tuple[int, ...] = ()

    @classmethod
    def of_days(cls, timeline: Timeline) -> Calendar:
        """A calendar on which all days are equally long."""
        return cls(timeline, "clock" if timeline.changes_clocks else "ticks")

    def position(self, times: pl.Series) -> pl.Series:
        if self.counts == "months":
            return self.timeline.of_dates(times, _DATE.year().cast(pl.Int64) * 12 + _DATE.month())
        if self.counts == "open days":
            week = (_DATE.epoch("d").cast(pl.Int64) - _DATE.weekday()) // 7
            passed = pl.sum_horizontal(_DATE.weekday() >= day for day in self.open_days)
            return self.timeline.of_dates(times, week * len(self.open_days) + passed)
        return self.timeline.clock(times) if self.counts == "clock" else times


@dataclass(frozen=True)
class Frequency:
    """A step of `size` on a calendar. It is not exact if some observations come a little early or late."""

    calendar: Calendar
    size: int
    is_exact: bool = True

    @property
    def is_weekly(self) -> bool:
        timeline = self.calendar.timeline
        return self.calendar.counts in ("ticks", "clock") and self.size % (7 * timeline.day) == 0

    def steps(self, start: pl.Series, end: pl.Series) -> pl.Series:
        """The steps from `start` to `end`. A start between two observations counts as the earlier one."""
        distance = self.calendar.position(end) - self.calendar.position(start)
        steps = (distance + (self.size - 1 if self.is_exact else self.size // 2)) // self.size
        return steps + ((steps == 0) & (end > start)).cast(pl.Int64)


def infer_frequency(on_histories: OnHistories, timeline: Timeline) -> Frequency | None:
    """The frequency that all series share, or None if no series has two observations."""
    counts = on_histories(_count_steps)
    if counts.is_empty():
        return None
    longest = counts.select(pl.max("longest")).item()
    steps = counts.group_by("step").agg(pl.sum("count")).sort("step")
    usual, day = _median(steps), timeline.day
    if timeline.kind != "time" or usual < day * 23 // 24:
        return _fitted(steps, Calendar(timeline))
    if timeline.changes_clocks:
        days = (pl.col("step") + day // 2) // day * day
        is_days = (pl.col("step") - days).abs() <= day // 24
        steps = steps.with_columns(step=pl.when(is_days & (days > 0)).then(days).otherwise("step"))
    fixed = _fitted(steps, Calendar.of_days(timeline))
    # Four-weekly or six-weekly data keeps its step for longer than any monthly stamp does.
    keeps_its_step = fixed.is_exact and fixed.size == _median(steps) and longest > 3
    if usual >= 25 * day and not (keeps_its_step and fixed.size < 85 * day and fixed.size != 31 * day):
        months = Calendar(timeline, "months")
        sizes = on_histories(lambda history: _distinct(history.steps(months.position(history.time))))["value"]
        if sizes.min() != 0:
            return Frequency(months, math.gcd(*sizes))
    if fixed.size == day and steps["step"].n_unique() > 1 and longest >= 10:
        weekdays = on_histories(lambda history: _distinct(timeline.of_dates(history.time, _DATE.weekday())))
        closed = set(range(1, 8)) - set(weekdays["value"])
        if closed and closed <= _WEEKEND:
            return Frequency(Calendar(timeline, "open days", tuple(sorted(set(weekdays["value"])))), 1)
    return fixed


def require_frequency(on_histories: OnHistories, timeline: Timeline) -> Frequency:
    """As `infer_frequency`, but refuses a history that has no frequency."""
    if (frequency := infer_frequency(on_histories, timeline)) is None:
        raise ErrframeValueError(
            "No series in `train` has two observations, so it gives no scale and no step to count horizons "
            "in. Pass the history that the models learned from."
        )
    refuse_written_dates(on_histories, timeline)
    return frequency


def refuse_written_dates(on_histories: OnHistories, timeline: Timeline) -> None:
    """Between their jumps they pass for a count, so no lack of pairs would show them."""
    if timeline.kind != "number":
        return
    for form, fits in on_histories(_like_dates).to_dict().items():
        if fits.all():
            raise ErrframeValueError(
                f"Column {timeline.label!r} holds {form}, whose steps are uneven. Parse them as dates."
            )


def _like_dates(history: History) -> pl.DataFrame:
    time = history.time

    def ends_within(digits: pl.Series, most: int) -> bool:
        return (digits % 100).is_between(1, most).all()

    is_short = time.head(1).is_between(1900_01, 2199_53).all()
    is_long = time.head(1).is_between(1900_01_01, 2199_12_31).all()
    forms = {
        "months written like 202301": is_short and ends_within(time, 12),
        "weeks written like 202352": is_short and ends_within(time, 53),
        "days written like 20230131": is_long and ends_within(time, 31) and ends_within(time // 100, 12),
    }
    return pl.DataFrame([forms])


def _count_steps(history: History) -> pl.DataFrame:
    least, most = history.step_range
    if least == most:
        counts = pl.DataFrame({"step": [least], "count": [len(history) - len(history.starts)]})
    else:
        counts = history.steps(history.time).drop_nulls().alias("step").value_counts().cast(pl.Int64)
    longest = pl.lit(history.lengths.max(), pl.Int64)
    return counts.filter(pl.col("count") > 0).with_columns(longest=longest)


def _distinct(values: pl.Series) -> pl.DataFrame:
    return values.drop_nulls().unique().to_frame("value")


def _median(steps: pl.DataFrame) -> int:
    step: int = steps.filter(2 * pl.col("count").cum_sum() >= pl.col("count").sum())["step"][0]
    return step


def _fitted(steps: pl.DataFrame, calendar: Calendar) -> Frequency:
    """The largest step that divides all others, unless a few stray times would make that tiny."""
    divisor, usual = math.gcd(*steps["step"]), _median(steps)
    ratio = pl.col("step") / usual
    fits = (ratio.round() >= 1) & ((ratio - ratio.round()).abs() <= 0.15)
    share = steps.select(pl.col("count").filter(fits).sum() / pl.col("count").sum()).item()
    if 5 * divisor <= usual and share >= 0.9:
        return Frequency(calendar, usual, is_exact=False)
    return Frequency(calendar, divisor)
