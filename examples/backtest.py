"""Review a forecast backtest: by horizon, by series, weighted by volume, against seasonal naive.

The series are the daily flights of six airlines, counted in the sample in examples/data.
"""

from datetime import date
from pathlib import Path

import polars as pl

import errframe as ef

flights = pl.read_parquet(Path(__file__).parent / "data" / "flights.parquet")
carriers = pl.DataFrame({"carrier": ["AA", "B6", "DL", "EV", "MQ", "UA"]})
counts = flights.group_by(pl.col("carrier").cast(pl.String), "date").agg(flights=pl.len())
history = (
    carriers.join(flights.select("date").unique(), how="cross")
    .join(counts, on=["carrier", "date"], how="left")
    .with_columns(pl.col("flights").fill_null(0), weekday=pl.col("date").dt.weekday())
)

# Every week, forecast the next fourteen days from the eight weeks up to that day, the cutoff.
cutoffs = pl.date_range(date(2013, 7, 7), date(2013, 12, 15), "1w", eager=True).to_frame("cutoff")
windows = history.join(cutoffs, how="cross").with_columns(
    horizon=(pl.col("date") - pl.col("cutoff")).dt.total_days()
)
past = windows.filter(pl.col("horizon").is_between(-55, 0))
future = windows.filter(pl.col("horizon").is_between(1, 14))


def mean_of_past(*keys: str) -> pl.DataFrame:
    keys = ("carrier", "cutoff", *keys)
    return future.join(past.group_by(keys).agg(forecast=pl.col("flights").mean()), on=keys)


volume = past.group_by("carrier", "cutoff").agg(volume=pl.col("flights").sum())
backtest = pl.concat(
    [
        mean_of_past().with_columns(model=pl.lit("recent mean")),
        mean_of_past("weekday").with_columns(model=pl.lit("weekday mean")),
    ]
).join(volume, on=["carrier", "cutoff"])
backtest = backtest.sort("model", "carrier", "cutoff", "date")

# The review starts here. The baseline and the scale stop at each row's cutoff, as the models did.
known = {"train": history, "by": "carrier", "season": "7d", "cutoff": "cutoff"}
backtest = backtest.err.with_baseline("flights", "seasonal_naive", time="date", **known)
backtest = backtest.err.with_naive_scale("flights", time="date", **known)
review = backtest.err(
    "flights", "forecast", model="model", key=["carrier", "cutoff", "date"], baseline="baseline"
)
metrics = ["mae", "bias", "mase", "rmsse", "skill"]

with pl.Config(
    float_precision=2,
    tbl_rows=-1,
    tbl_cols=-1,
    tbl_hide_dataframe_shape=True,
    tbl_hide_column_data_types=True,
):
    print("Against seasonal naive: skill is the share of its error that a model removes")
    print(review.summary(metrics=metrics))
    print("\nBy horizon, in days")
    print(review.summary(by=ef.bins("horizon", edges=[3, 7]), metrics=metrics))
    print("\nBy airline")
    print(review.summary(by="carrier", metrics=metrics))
    print("\nWeighted by volume")
    print(review.summary(weight="volume", metrics=metrics))
    print("\nThe worst forecasts")
    print(review.worst(n=2, show=["carrier", "date", "horizon"]))
