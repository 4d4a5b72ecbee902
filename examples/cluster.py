"""The same calls on a Dask cluster. Needs the `dask` extra."""

from pathlib import Path

import dask.dataframe as dd
from distributed import Client, LocalCluster

import errframe.dask  # noqa: F401

FLIGHTS = Path(__file__).parent / "data" / "flights.parquet"

if __name__ == "__main__":
    loopback = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    # Each worker starts a whole polars thread pool, so give it one task at a time.
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", scheduler_kwargs=loopback)
    with cluster, Client(cluster):
        flights = dd.read_parquet(FLIGHTS).repartition(npartitions=4)
        e = flights.err("air_time", ["ridge", "gbm"], unit="min")
        print(e.summary(by="origin", metrics=["mae", "p90", "skill"]).round(2))
        print(e.compare(against="ridge", cluster="date").round(3))
