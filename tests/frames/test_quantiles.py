"""Quantiles of many rows are found from counts in cells. They must be NumPy's, whatever the values' shape."""

import numpy as np
import polars as pl
import pytest

import errframe as ef
from errframe._engine import quantiles
from errframe._frames import order_statistics
from tests.backends import columns

N = 12_000
RNG = np.random.default_rng(0)
SHAPES = {
    "skewed": RNG.lognormal(0, 3, N),
    "zero-heavy": np.where(RNG.random(N) < 0.5, 0, RNG.poisson(2, N)) * 1.0,
    "two values, half and half": np.arange(N) // 7 % 2 * 1e100,
    "far from zero": 1e9 + RNG.random(N) * 1e-3,
    "sorted": np.sort(RNG.exponential(size=N)),
}
GROUPS = np.minimum(RNG.geometric(0.6, N), 4) * (np.arange(N) > 0)
WEIGHTS = RNG.integers(0, 4, N) * np.where(RNG.random(N) < 0.001, 100, 1) + (np.arange(N) == 0)


@pytest.fixture(autouse=True)
def as_if_large(monkeypatch):
    """So small a sample often misses, and so little room takes several rounds."""
    for module in (quantiles, order_statistics):
        monkeypatch.setattr(module, "SMALL", 100)
    for name, value in {"_SAMPLE": 200, "_CELLS": 64, "_MOST_FETCHED": 500}.items():
        monkeypatch.setattr(order_statistics, name, value)


def exact(values, weights, q):
    return np.quantile(np.repeat(values, weights), q, method="averaged_inverted_cdf")


@pytest.mark.parametrize(
    ("shape", "weighted"), [*((shape, False) for shape in SHAPES), ("skewed", True), ("zero-heavy", True)]
)
def test_percentiles_by_group_are_exact(frame, shape, weighted):
    y, weights = SHAPES[shape], WEIGHTS if weighted else np.ones(N, int)
    df = frame({"y": y, "p": np.zeros(N), "g": GROUPS, "w": weights})
    table = columns(
        df.err.summary("y", "p", by="g", weight="w" if weighted else None, metrics=["medae", "p99"])
    )
    for name, q in (("medae", 0.5), ("p99", 0.99)):
        expected = [exact(y[g == GROUPS], weights[g == GROUPS], q) for g in range(5)]
        assert table[name] == pytest.approx(expected, rel=1e-15)


def test_gaps_and_a_group_without_values():
    y = np.where((GROUPS == 2) | (np.arange(N) % 3 == 1), np.nan, SHAPES["skewed"])
    found = pl.LazyFrame({"y": y, "p": 0.0, "g": GROUPS}).err.summary("y", "p", by="g", metrics="medae")
    assert found["medae"].to_list() == [None if g == 2 else np.nanmedian(y[g == GROUPS]) for g in range(5)]


def test_very_many_groups_are_taken_in_slices(monkeypatch):
    monkeypatch.setattr(quantiles, "_MOST_HELD", 5_000)
    y = SHAPES["skewed"]
    df = pl.LazyFrame({"y": y, "p": 0.0, "g": np.arange(N) // 4})
    found = df.err.summary("y", "p", by="g", metrics="medae")["medae"]
    assert found.to_numpy() == pytest.approx(np.median(y.reshape(-1, 4), axis=1))


@pytest.mark.parametrize("shape", ["skewed", "zero-heavy"])
@pytest.mark.parametrize("weight", [None, "w"])
def test_the_edges_of_bins_are_exact(frame, shape, weight):
    x, levels = SHAPES[shape], np.arange(1, 7) / 7
    edges = np.unique(np.quantile(x, levels) if weight is None else exact(x, WEIGHTS, levels))
    df = frame({"x": x, "y": np.ones(N), "p": np.zeros(N), "w": WEIGHTS})
    found = columns(df.err.summary("y", "p", by=ef.bins("x", 7, weight=weight), metrics="mae"))
    assert found["n"] == [count for count in np.bincount(np.searchsorted(edges, x)) if count]
