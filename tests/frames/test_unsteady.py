"""A query may give its rows in another order, and its floats with other last bits, on each pass."""

import itertools
import multiprocessing
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import errframe as ef
from errframe._frames import rows
from tests.backends import close_to, columns, polars_shuffled

RNG = np.random.default_rng(0)
GROUP = RNG.integers(0, 5, 3_000)
DATA = pl.DataFrame({"key": GROUP / 7, "y": RNG.random(3_000) + 10 * GROUP, "p": RNG.random(3_000)})
METRICS = ["mae", "skill", "medae"]


def changing(df, change):
    """A query whose nth run has the columns that `change(n)` gives."""
    runs = itertools.count()
    return df.lazy().map_batches(
        lambda batch: batch.with_columns(change(next(runs))), projection_pushdown=False
    )


@pytest.mark.parametrize("too_large_to_cache", [False, True])
@pytest.mark.parametrize("by", ["key", ef.bins("key", 5)], ids=["key", "bins"])
def test_a_key_whose_last_bits_drift(monkeypatch, by, too_large_to_cache):
    if too_large_to_cache:
        monkeypatch.setattr(rows, "_MOST_CACHED_VALUES", 100)
    query = changing(DATA, lambda run: pl.col("key") * (1 + run * 2e-16))
    found, expected = (df.err.summary("y", "p", by=by, metrics=METRICS) for df in (query, DATA))
    assert columns(found) == close_to(expected)


@pytest.mark.parametrize("metric", ["skill", "medae"])
@pytest.mark.parametrize(
    "step", [lambda key, run: key + run, lambda key, run: key // (run + 1)], ids=["new", "merged"]
)
def test_keys_that_really_change_are_refused(metric, step):
    query = changing(DATA.with_columns(key=GROUP), lambda run: step(pl.col("key"), run))
    with pytest.raises(ef.ErrframeError, match="collect"):
        query.err.summary("y", "p", by="key", metrics=metric)


@pytest.mark.parametrize("shift", ["shuffled", "misses last"])
def test_tied_misses_in_shifting_order(shift):
    n = 60_000
    df = pl.DataFrame({"id": range(n), "g": RNG.integers(0, 50, n), "y": (RNG.random(n) < 0.03) * 1, "p": 0})
    runs = itertools.count()
    query = (
        polars_shuffled(df)
        if shift == "shuffled"
        else df.lazy().map_batches(lambda batch: batch.sort("y", descending=next(runs) < 2))
    )
    found = query.err.worst("y", "p", by="g", n=2)
    assert found.select("g", "resid").rows() == [(g, 1) for g in range(50) for _ in range(2)]
    assert found.select(df.columns).equals(df[found["id"]])


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_child_raises_only_if_polars_would_hang():
    script = """
import multiprocessing, pandas, errframe
df = pandas.DataFrame({"y": [1.0, 2], "p": 0.0, "g": [1, 2]})
def job():
    try:
        print(len(df.err.summary("y", "p", by="g")), flush=True)
    except errframe.ErrframeError as error:
        print("spawn" in str(error), flush=True)
for _ in range(2):
    child = multiprocessing.get_context("fork").Process(target=job, daemon=True)
    child.start()
    child.join(20)
    job()
"""
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert ran.stdout.split() == ["2", "2", "True", "2"]


def test_a_forked_child_neither_reads_a_search_nor_draws_a_report(monkeypatch):
    report = pl.DataFrame({"y": [1, 2], "p": 0}).err.report("y", "p")
    from_search = pytest.importorskip("errframe.sklearn").from_search
    monkeypatch.setattr("errframe._frames.forks._lost_its_threads", True)
    for call in (report.to_html, lambda: from_search(None, [], [])):
        with pytest.raises(ef.ErrframeError, match="spawn"):
            call()


SCORED = pl.DataFrame({"id": range(900), "g": RNG.choice(["a", "b", "c"], 900), "x": RNG.normal(size=900)})
SCORED = SCORED.with_columns(month=pl.col("id") % 2, y=pl.Series(RNG.gamma(9, 1, 900))).with_columns(
    p=pl.col("y") + pl.Series(RNG.normal(size=900)) * (1 + 3 * (pl.col("g") == "a")),
    old=pl.col("y") + pl.Series(RNG.normal(size=900)),
)
VERBS = {
    "summary": lambda e: e.summary(by=ef.bins("x", 3), metrics=METRICS, cluster="g", ci=0.95),
    "ranking": lambda e: e.compare("y", ["p", "old"], by="g"),
    "worst": lambda e: e.worst(by="g", n=2, metric="rmse").select("g", "id", "loss"),
    "diagnose": lambda e: e.diagnose(by="g"),
    "breakdown": lambda e: e.breakdown(features=["g", "x"]),
    "find_segments": lambda e: e.find_segments(features=["g", "x"]).table,
    "explain_change": lambda e: e.explain_change(over="month", features=["g", "x"]).table,
    "total": lambda e: e.total("g").summary(),
    "with_baseline": lambda e: e.with_baseline(by="g", fold="month").err.summary("y", "p"),
}


@pytest.mark.parametrize("verb", VERBS)
def test_the_order_of_the_rows_changes_no_result(monkeypatch, verb):
    monkeypatch.setattr(rows, "_MOST_CACHED_VALUES", 100)
    found, expected = (VERBS[verb](df.err("y", "p")) for df in (polars_shuffled(SCORED), SCORED))
    assert columns(found) == close_to(expected)
