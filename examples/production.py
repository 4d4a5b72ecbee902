"""Follow a model of flight times in production: watch its error, and ask why it changed.

Run it with `python examples/production.py`. `ridge` knows the distance and the airports, but not the season.
"""

from pathlib import Path

import polars as pl

import errframe as ef

flights = pl.read_parquet(Path(__file__).parent / "data" / "flights.parquet").drop_nulls("air_time")
features = ["carrier", "dest", "distance", "hour", "dep_delay"]
# Flights of one day share its weather, so they are not independent evidence.
e = ef.err(flights)("air_time", "ridge", unit="min", cluster="date")
months = ef.period("date", "1mo")

print("It misses by more at JFK than at LaGuardia. Is it worse there, or are the flights harder?")
print(e.explain_change(over="origin", before="LGA", after="JFK", features=features), end="\n\n")

print("How does it do through the year?")
with pl.Config(tbl_rows=12, float_precision=1):
    print(e.summary(by=months, metrics=["mae", "bias"]), end="\n\n")

print("It predicts too high in summer and too low in winter. On which flights?")
print(e.explain_change(over=months, before="2013-09", after="2013-12", metric="bias", features=features))
