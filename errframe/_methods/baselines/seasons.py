"""A season as a distance in time. Two times are whole seasons apart if they have the same phase."""

from __future__ import annotations

import datetime as dt
import re
from dataclasses import dataclass
from numbers import Integral
from typing import Literal

import pandas as pd
import polars as pl

from errframe._methods.baselines.timeline import Timeline
from errframe.exceptions import ErrframeTypeError, ErrframeValueError

SeasonLength = int | str | dt.timedelta

_DAY = 86_400 * 10**9
_NANOSECONDS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9, "m": 60 * 10**9, "h": 3_600 * 10**9}
_DAYS = {"d": 1, "w": 7}
_MONTHS = {"mo": 1, "q": 3, "y": 12}
_PART = r"(\d+)(ns|us|ms|mo|s|m|h|d|w|q|y)"


@dataclass(frozen=True)
class Season:
    """`length` ticks that have passed, ticks on the local clock, or calendar months."""

    length: int
    counts: Literal["ticks", "clock", "months"]
    timeline: Timeline

    @property
    def phase(self) -> list[str]:
        """The columns that `asking` and `answering` add, besides `position`, which `length` is counted on."""
        return ["phase", "time_of_day", "day"] if self.counts == "months" else ["phase"]

    @property
    def margin(self) -> int:
        """A match is at least this much earlier: the hour that a clock repeats is no season before itself."""
        return self.length if self.counts == "ticks" else 12 * 3_600 * self.timeline.second

    def require_fit(self, least_step: int) -> None:
        """Every earlier time is whole seasons back if the season is tiny, as "12m" is for months."""
        if self.counts == "ticks" and self.timeline.kind != "number" and 100 * self.length < least_step:
            raise ErrframeValueError(
                f"`season` is far shorter than any step between the times of {self.timeline.time.label!r}. "
                "Minutes are 'm', and months are 'mo'."
            )

    def asking(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Add the phase that each row's `time` looks for. The last day of a month is negative."""
        position = pl.col("time")
        if self.counts != "ticks":
            rows = rows.with_columns(local=self.timeline.local(position))
            position = pl.col("local").to_physical()
        if self.counts == "months":
            local = pl.col("local").dt
            day = local.day().cast(pl.Int64)
            position = local.year().cast(pl.Int64) * 12 + local.month()
            rows = rows.with_columns(
                time_of_day=local.time().to_physical(),
                day=pl.when(day == local.days_in_month()).then(-day).otherwise(day),
            )
        return rows.with_columns(position=position, phase=position % self.length)

    def answering(self, observed: pl.DataFrame) -> pl.DataFrame:
        """Each observation, in order, once for each phase that it answers for."""
        observed = self.asking(observed)
        if self.counts != "months":
            return observed
        opens = pl.col("day") == pl.col("day").first().over("series", "position")
        matches = observed.with_columns(opens=opens).join(
            _matching_days(), on=["day", "opens"], maintain_order="left"
        )
        return matches.with_columns(day="asked")


def _matching_days() -> pl.DataFrame:
    """Which observed days answer for which days of a later month, although months differ in length."""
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


def read_season(season: object, timeline: Timeline) -> Season:
    label, dtype = timeline.time.label, timeline.time.dtype
    is_count = isinstance(season, Integral) and not isinstance(season, bool)
    if timeline.kind == "number" or (dtype == pl.Null and is_count):
        if not is_count:
            raise ErrframeTypeError(
                f"Column {label!r} holds numbers, so `season` must be a whole number such as 24, "
                f"not {season!r}."
            )
        found = Season(int(season), "ticks", timeline)  # type: ignore[call-overload]
    else:
        found = _calendar_season(season, timeline)
    if not 0 < found.length < 2**62:
        raise ErrframeValueError(
            f"`season` must be above zero and fit the times of {label!r}, not {season!r}."
        )
    return found


def _calendar_season(season: object, timeline: Timeline) -> Season:
    label = timeline.time.label
    if isinstance(season, dt.timedelta):
        rest = pd.Timedelta(season - dt.timedelta(days=season.days)).value
        parts = [(season.days * _DAY + rest, "ns") if rest else (season.days, "d")]
    elif isinstance(season, str) and re.fullmatch(f"({_PART})+", season):
        parts = [(int(count), word) for count, word in re.findall(_PART, season)]
    else:
        raise (ErrframeValueError if isinstance(season, str) else ErrframeTypeError)(
            f"Column {label!r} holds dates or times, so `season` must be a duration such as '24h', '7d', "
            f"'1mo' or '1y', not {season!r}.{' It is never a count of rows.' * isinstance(season, Integral)}"
        )
    months, days, nanoseconds = (
        sum(count * sizes.get(word, 0) for count, word in parts) for sizes in (_MONTHS, _DAYS, _NANOSECONDS)
    )
    tick = 10**9 // timeline.second
    if months and not (days or nanoseconds or timeline.kind == "duration"):
        return Season(months, "months", timeline)
    if months or nanoseconds % (_DAY if timeline.dates_only else tick):
        raise ErrframeValueError(
            f"season={season!r} is no fixed number of steps of {label!r}, which holds "
            f"{timeline.time.dtype.base_type()} values. Give it in one unit that fits, such as '7d'."
        )
    on_clock = days and timeline.zone not in (None, "UTC")
    return Season((days * _DAY + nanoseconds) // tick, "clock" if on_clock else "ticks", timeline)
