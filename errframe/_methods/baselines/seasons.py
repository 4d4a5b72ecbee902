"""What `season` means on the user's times: a length on a calendar."""

from __future__ import annotations

import datetime as dt
import re
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from errframe._methods.baselines.frequency import Calendar, Frequency
from errframe._methods.baselines.timeline import Timeline
from errframe.exceptions import ErrframeTypeError, ErrframeValueError

_DAY = 86_400 * 10**9
_NANOSECONDS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9, "m": 60 * 10**9, "h": 3_600 * 10**9}
_DAYS = {"d": 1, "w": 7}
_MONTHS = {"mo": 1, "q": 3, "y": 12}
_PART = r"(\d+)(ns|us|ms|mo|s|m|h|d|w|q|y)"


@dataclass(frozen=True)
class Season:
    """A length on a calendar.

    Attributes:
        given: The season as the user wrote it.
        keeps_day: The calendar counts months, and the day of the month and the time of day must match too.
    """

    calendar: Calendar
    length: int
    given: object
    keeps_day: bool = False

    def __post_init__(self) -> None:
        if not 0 < self.length < 2**62:
            label = self.calendar.timeline.label
            raise ErrframeValueError(
                f"`season` must be above zero and fit the times of {label!r}, not {self.given!r}."
            )

    def at(self, frequency: Frequency | None) -> Season:
        """A season of months, as it is meant on data of this frequency."""
        if frequency is None or not self.keeps_day:
            return self
        if frequency.calendar.counts == "months":
            return Season(self.calendar, self.length, self.given)
        if frequency.is_weekly and self.length % 3 == 0:
            weeks = self.length // 3 * 13
            return Season(frequency.calendar, weeks * 7 * self.calendar.timeline.day, self.given)
        return self


def is_count(season: object) -> bool:
    return isinstance(season, Integral) and not isinstance(season, bool)


def season_of_steps(count: Any, frequency: Frequency) -> Season:
    return Season(frequency.calendar, int(count) * frequency.size, count)


def read_season(season: Any, timeline: Timeline) -> Season:
    """A season that is a distance in time."""
    if is_count(season) and timeline.kind not in ("time", "duration"):
        return Season(Calendar(timeline), int(season), season)
    if timeline.kind == "number":
        raise ErrframeTypeError(
            f"Column {timeline.label!r} holds numbers, so `season` must be a whole number such as 24, "
            f"not {season!r}."
        )
    parts = _parts(season, timeline)
    months, days, nanoseconds = (
        sum(count * sizes.get(word, 0) for count, word in parts) for sizes in (_MONTHS, _DAYS, _NANOSECONDS)
    )
    tick = 10**9 // timeline.second
    if months and not (days or nanoseconds or timeline.kind == "duration"):
        return Season(Calendar(timeline, "months"), months, season, keeps_day=True)
    if months or nanoseconds % (_DAY if timeline.dates_only else tick):
        raise ErrframeValueError(
            f"season={season!r} is no fixed number of steps of {timeline.label!r}, which holds "
            f"{timeline.dtype.base_type()} values. Give it in one unit that fits, such as '7d'."
        )
    calendar = Calendar.of_days(timeline) if days else Calendar(timeline)
    return Season(calendar, (days * _DAY + nanoseconds) // tick, season)


def _parts(season: object, timeline: Timeline) -> list[tuple[int, str]]:
    if isinstance(season, dt.timedelta):
        # A pandas Timedelta has nanoseconds as well.
        rest = (season.seconds * 10**6 + season.microseconds) * 1000 + getattr(season, "nanoseconds", 0)
        return [(season.days * _DAY + rest, "ns") if rest else (season.days, "d")]
    if isinstance(season, str) and re.fullmatch(f"({_PART})+", season):
        return [(int(count), word) for count, word in re.findall(_PART, season)]
    message = (
        f"Column {timeline.label!r} holds dates or times, so `season` must be a duration such as '24h', "
        f"'7d', '1mo' or '1y', not {season!r}."
    )
    if isinstance(season, str):
        raise ErrframeValueError(message)
    raise ErrframeTypeError(f"{message} It is never a count of rows." if is_count(season) else message)
