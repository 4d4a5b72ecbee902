"""What is particular to Dask. The specification tests run on it too."""

import itertools
import os
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import errframe as ef
from tests.backends import close_to, columns

dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")
pytest.importorskip("errframe.dask")

METRICS = ["mae", "rmse", "r2", "skill", "medae", "p90"]


@pytest.fixture(autouse=True)
def synchronous():
    with dask.config.set(scheduler="synchronous"):
        yield


def part(seed, rows=500):
    rng = np.random.default_rng(seed)
    y = rng.normal(10, 3, rows)
    frame = pd.DataFrame({"g": rng.integers(0, 7, rows), "y": y, "p": y + rng.normal(size=rows)})
    return frame.set_axis(range(seed * rows, (seed + 1) * rows))


def whole(parts):
    return pd.concat(map(part, range(parts)))


def test_a_tree_of_merges_gives_the_exact_result():
    table = dd.from_map(part, range(20)).err.summary("y", "p", by="g", metrics=METRICS, ci=0.95)
    assert columns(table) == close_to(whole(20).err.summary("y", "p", by="g", metrics=METRICS, ci=0.95))


def test_worst_keeps_index_labels():
    df = whole(4).set_axis([f"r{i:04d}" for i in range(2000)])
    assert list(dd.from_pandas(df, npartitions=4).err.worst("y", "p").index) == list(
        df.err.worst("y", "p").index
    )


def test_a_parquet_dataset_with_text_keys_and_an_index_as_key(tmp_path):
    df = whole(3).assign(g=lambda frame: "shop " + frame["g"].astype(str))
    dd.from_pandas(df, npartitions=3).to_parquet(tmp_path)
    ddf = dd.read_parquet(tmp_path)
    expected = close_to(df.err.summary("y", "p", by="g"))
    assert columns(ddf.err.summary("y", "p", by="g")) == expected
    assert columns(ddf.set_index("g").err.summary("y", "p", by="g")) == expected


def test_adding_columns_computes_nothing():
    def never(_):
        raise AssertionError("computed")

    result = dd.from_map(never, [0], meta=part(0).head(0)).err.with_residuals("y", "p")
    assert list(result.columns) == ["g", "y", "p", "resid", "abs_resid"]


def test_a_wrong_meta_is_refused_rather_than_rounded():
    ddf = dd.from_map(part, range(2), meta=part(0).head(0).astype({"y": int}), enforce_metadata=False)
    with pytest.raises(ef.ErrframeError, match=r"'y'.*meta"):
        ddf.err.summary("y", "p")


def test_worst_finds_rows_that_move_between_runs():
    rng = np.random.default_rng(0)
    ddf = dd.from_map(
        lambda seed: part(seed).sample(frac=1, random_state=rng), range(2), meta=part(0).head(0)
    )
    found, expected = (df.err.worst("y", "p").drop(columns="row") for df in (ddf, whole(2)))
    pd.testing.assert_frame_equal(found, expected)


def test_worst_refuses_rows_that_change_between_runs():
    seeds = itertools.count()
    ddf = dd.from_map(lambda _: part(next(seeds)), range(2), meta=part(0).head(0))
    with pytest.raises(ef.ErrframeError, match="persist"):
        ddf.err.worst("y", "p")


def test_worst_after_a_filter_that_fuses_partitions_by_the_columns_read(tmp_path):
    df = whole(12).assign(a=1.0, b=2.0, note=lambda frame: frame.index.astype(str))
    dd.from_pandas(df, npartitions=12).to_parquet(tmp_path)
    ddf = dd.read_parquet(tmp_path)
    found, expected = (each[each.g > 1].err.worst("y", "p", by="g", n=2) for each in (ddf, df))
    assert columns(found) == close_to(expected)


def test_features_come_from_the_right_rows_after_a_shuffle():
    notes = pd.DataFrame({"id": range(500)} | {name: [f"{name}{i}" for i in range(500)] for name in "abc"})
    features = dd.from_pandas(notes, npartitions=5).shuffle("a")
    found = part(0).assign(id=range(500)).err.worst("y", "p", features=features, on="id")
    assert list(found["b"]) == [f"b{i}" for i in found["id"]]


def test_columns_added_after_a_shuffle_keep_the_rows_and_divisions():
    df = whole(4).assign(t=range(2000))
    ddf = dd.from_pandas(df, npartitions=4)
    found, expected = (each.err.with_baseline("y", "naive", by="g", time="t") for each in (ddf, df))
    assert found.divisions == ddf.divisions
    pd.testing.assert_frame_equal(found.compute(), expected)


def test_a_cluster_gives_the_same_result_when_a_worker_restarts(tmp_path):
    def held(seed):
        """Leaves its process id, and holds the last partition back until the test lets it go."""
        Path(tmp_path, str(os.getpid())).touch()
        while seed == 7 and not Path(tmp_path, "go").exists():
            Path(tmp_path, "waiting").touch()
            time.sleep(0.02)
        rng = np.random.default_rng(seed)
        y = rng.normal(10, 3, 500)
        return pd.DataFrame({"g": rng.integers(0, 7, 500), "y": y, "p": y + rng.normal(size=500)})

    def restart_one(client):
        while not (tmp_path / "waiting").exists():
            time.sleep(0.02)
        busy = next(worker for worker, tasks in client.processing().items() if tasks)
        try:
            restarted.update(client.restart_workers([busy]))
        finally:
            (tmp_path / "go").touch()

    loopback = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    settings = {"host": "127.0.0.1", "scheduler_kwargs": loopback, "local_directory": tmp_path / "dask"}
    restarted = {}
    with (
        dask.config.set(scheduler=None),
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **settings) as cluster,
        distributed.Client(cluster) as client,
    ):
        thread = threading.Thread(target=restart_one, args=[client], daemon=True)
        thread.start()
        table = dd.from_map(held, range(8), meta=part(0).head(0)).err.summary(
            "y", "p", by="g", metrics=METRICS
        )
        thread.join()
    assert list(restarted.values()) == ["OK"]
    assert not (tmp_path / str(os.getpid())).exists(), "rows were read on the client"
    assert columns(table) == close_to(whole(8).err.summary("y", "p", by="g", metrics=METRICS))
