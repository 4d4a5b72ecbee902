"""Review a forecast backtest: against seasonal naive, by horizon, ranked, and in total.

The series are the daily flights of six airlines from three airports, counted in the sample in examples/data.
"""

from datetime import date
from pathlib import Path

import polars as pl

import errframe as ef

flights = pl.read_parquet(Path(__file__).parent / "data" / "flights.parquet")
flights = flights.with_columns(pl.col("carrier", "origin").cast(pl.String))
flights = flights.filter(pl.col("carrier").is_in(["AA", "B6", "DL", "EV", "MQ", "UA"]))
series = ["carrier", "origin"]
history = (
    flights.select(series)
    .unique()
    .join(flights.select("date").unique(), how="cross")
    .join(flights.group_by(*series, "date").agg(flights=pl.len()), on=[*series, "date"], how="left")
    .with_columns(pl.col("flights").fill_null(0))
)

# Every week, forecast the next fourteen days from the eight weeks up to that day, the cutoff.
cutoffs = pl.date_range(date(2013, 7, 7), date(2013, 12, 15), "1w", eager=True).to_frame("cutoff")
days_ahead = (pl.col("date") - pl.col("cutoff")).dt.total_days()
recent, window = pl.col("flights").filter(days_ahead <= 0).mean(), [*series, "cutoff"]
cv = (
    history.join(cutoffs, how="cross")
    .filter(days_ahead.is_between(-55, 14))
    .with_columns(
        recent_mean=recent.over(window), weekday_mean=recent.over(*window, pl.col("date").dt.weekday())
    )
    .filter(days_ahead > 0)
)

# The review starts here. The baseline and the scales stop at each row's cutoff, as the models did.
bt = cv.err.backtest("flights", train=history, series=series, time="date", season=7)

with pl.Config(
    float_precision=2,
    tbl_rows=-1,
    tbl_cols=-1,
    tbl_hide_dataframe_shape=True,
    tbl_hide_column_data_types=True,
):
    print("Against seasonal naive: skill is the share of its error that a model removes")
    print(bt.summary())
    print("\nBy horizon, in days")
    print(bt.summary(by=ef.bins("horizon", edges=[3, 7])))
    print("\nWhich model wins, for an airline at an airport")
    print(bt.compare())
    print("\nAnd for all flights together, where the noise cancels and the weekly pattern stays")
    print(bt.total().compare())
