"""What an accessor remembers of the backtest that made it."""

import datetime as dt
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

SeasonLength = int | str | dt.timedelta


@dataclass(frozen=True, eq=False)
class Backtest:
    """The labels of a backtest's columns, and the history that its baseline and scales come from.

    Attributes:
        series: The columns that identify a series. Empty if there is only one series.
        pred: All its models, which stay models when an accessor is narrowed to one.
    """

    series: Sequence[Hashable]
    time: Hashable
    cutoff: Hashable
    horizon: Hashable
    train: Any
    season: SeasonLength | None = None
    skip_leading_zeros: bool = False
    baseline: Hashable = "baseline"
    pred: Any = None
