"""The past of each series, and what it says at a given moment."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from errframe._frames.frame import Ref
from errframe._input.segments import Bins, Period
from errframe._methods.baselines.evidence import Evidence, looked_up
from errframe._methods.baselines.seasons import Season
from errframe.exceptions import ErrframeTypeError

_SERIES, _TIME = pl.col("series"), pl.col("time")


@dataclass(frozen=True)
class History:
    """Observed values in order.

    Attributes:
        observed: `series`, `time` and `y`, without gaps or repeats, sorted by series and time.
        names: The keys in `by` of each `series`.
        step: The time between one observation and the next, if it is always the same.
    """

    observed: pl.DataFrame
    names: pl.DataFrame
    by: Sequence[str]
    step: int | None

    def series_of(self, rows: pl.DataFrame) -> pl.Series:
        """Each row's series, or null if it has no history."""
        return looked_up(rows, self.names, self.by)["series"]


def add_series(
    evidence: Evidence, by: Any, cutoff: Ref, season: Season | None
) -> Callable[[pl.DataFrame], History]:
    """Read the keys of the series. Returns the way from the known rows to their history."""
    refs, known = evidence.without_model(by), evidence.known
    if any(isinstance(ref, Bins | Period) for ref in refs):
        raise ErrframeTypeError("Here `by` names the columns that identify a series, not bins or periods.")
    keys = [evidence.add_key(f"by{i}", ref) for i, ref in enumerate(refs)]
    # A backtest holds one observation once for each model, and once for each cutoff before it.
    apart = [known.add_key("model", evidence.request.model)] if evidence.is_long else []
    if cutoff is not None and (not known.is_train or known.frame.has(cutoff)):
        apart.append(known.add_key("window", cutoff))
    advice = (
        "A series has one value at each time: name all the columns that identify a series in `by`, "
        "or combine the repeats."
    )

    def history(rows: pl.DataFrame) -> History:
        rows = rows.drop_nulls("time") if rows["time"].has_nulls() else rows
        observed, names = _runs(rows, keys)
        least, most = _steps(observed)
        if least <= 0 or (keys and names.n_unique(keys) < names.height):
            rows = _sorted(rows, keys)
            observed, names = _runs(rows, keys)
            least, most = _steps(observed)
        if least == 0:
            observed, names = _runs(known.once_each(rows, [*keys, "time"], apart, ["y"], advice), keys)
        if least == 0 or observed["y"].is_nan().any():
            observed = observed.filter(pl.col("y").is_not_nan())
            least, most = _steps(observed)
        if season is not None:
            season.require_fit(least)
        return History(observed, names, keys, least if least == most else None)

    return history


def latest(rows: pl.DataFrame, values: pl.DataFrame, same: Sequence[str] = ()) -> pl.DataFrame:
    """For each row, in order, the last of its series' `values` whose `time` is not after its `limit`."""
    by = ["series", *same]
    asked = rows.select(*by, "limit").with_row_index("row").sort("limit")
    # Null keys and limits match nothing.
    found = asked.join_asof(values, left_on="limit", right_on="time", by=by, check_sortedness=False)
    return found.sort("row").drop("row", "limit", *by)


def seasons_back(history: History, season: Season, rows: pl.DataFrame) -> pl.DataFrame:
    """For each row, the latest `y` up to its `limit` that is whole `seasons` before its `time`."""
    asked = season.asking(rows).with_columns(limit=pl.col("limit").clip(upper_bound=_TIME - season.margin))
    values = season.answering(history.observed).select("series", *season.phase, "time", "position", "y")
    found = latest(asked, values, season.phase)
    return found.select("y", seasons=(asked["position"] - found["position"]) // season.length)


def starts_series() -> pl.Expr:
    return _SERIES.ne_missing(_SERIES.shift())


def _runs(rows: pl.DataFrame, keys: Sequence[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Number the runs of equal keys, which are the series if the rows are in order."""
    first, *rest = [pl.col(key).rle_id() for key in keys] or [pl.zeros(pl.len(), pl.UInt32)]
    rows = rows.with_columns(series=sum(rest, first))
    return rows.select("series", "time", "y"), rows.select(*keys, "series").filter(starts_series())


def _steps(observed: pl.DataFrame) -> tuple[int, int]:
    """The least and the most time from one row of a series to its next."""
    steps = observed.select(_TIME.diff().filter(~starts_series()))["time"]
    return (int(steps.min()), int(steps.max())) if len(steps) else (1, 1)  # type: ignore[arg-type]


def _sorted(rows: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    # Any order of the series will do, and integers sort much faster than text.
    series = [pl.col("row").first().over(keys)] if keys else []
    return rows.with_row_index("row").sort(*series, "time")
