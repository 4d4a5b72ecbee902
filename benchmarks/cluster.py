"""Dask: two worker processes of one thread each, reading Parquet."""

import tempfile
from pathlib import Path

import dask.dataframe as dd
import numpy as np
from distributed import Client, LocalCluster

import errframe.dask  # noqa: F401
from benchmarks import data
from benchmarks.harness import Job, print_races
from benchmarks.peers import FOUR


def by_hand(ddf):
    r = ddf["y"] - ddf["p"]
    columns = ddf.assign(mae=r.abs(), mse=r * r, bias=r, square=ddf["y"] ** 2)
    table = columns.groupby("key")[["mae", "mse", "bias", "y", "square"]].mean().compute()
    return table.assign(rmse=np.sqrt(table["mse"]), r2=1 - table["mse"] / (table["square"] - table["y"] ** 2))


def jobs():
    loopback = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    settings = {"host": "127.0.0.1", "scheduler_kwargs": loopback, "env": {"POLARS_MAX_THREADS": "1"}}
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        Client(cluster),
    ):
        for i, part in enumerate(data.predictions(2 * data.LARGE).iter_slices(data.LARGE // 5)):
            part.write_parquet(Path(folder, f"{i}.parquet"))
        ddf = dd.read_parquet(folder, split_row_groups=False)
        yield Job(
            "four metrics by group, 20 million rows in 10 files",
            lambda: ddf.err.summary("y", "p", by="key", metrics=FOUR),
            {"Dask by hand": lambda: by_hand(ddf)},
            FOUR,
        )


def main():
    return print_races(jobs())
