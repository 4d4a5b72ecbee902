"""Seeded inputs."""

import os

import numpy as np
import polars as pl

import errframe as ef


def scaled(count, least=20):
    """A count of rows or series, made smaller for a trial run."""
    return max(count // int(os.environ.get("BENCHMARK_SHRINK", "1")), min(count, least))


LARGE = scaled(10_000_000)
RANGE = ef.interval("low", "high", level=0.8, point="p")


def labels(codes, prefix="store"):
    return pl.Series([f"{prefix}_{i:06d}" for i in range(codes.max() + 1)]).gather(codes)


def predictions(rows=LARGE, groups=1000, models=1, seed=0):
    """`y`, the predictions `p`, `p1`, … and a string `key`. Levels and errors differ between groups."""
    rng = np.random.default_rng(seed)
    group = rng.integers(0, groups, rows)
    level = rng.lognormal(4, 0.3, groups)[group]
    y = level * rng.lognormal(0, 0.25, rows)
    preds = {f"p{i or ''}": y + level * rng.normal(0, 0.1, rows) for i in range(models)}
    return pl.DataFrame({"key": labels(group), "y": y, **preds})


def with_features(frame, count=12, seed=1):
    """Half of the features are numbers, and half are categories."""
    rng = np.random.default_rng(seed)
    return frame.with_columns(
        (
            labels(rng.integers(0, 3 + i, frame.height), "level")
            if i % 2
            else pl.Series(rng.normal(size=frame.height))
        ).alias(f"x{i}")
        for i in range(count)
    )


def with_weak_segment(frame):
    """Misses are three times as large in a twentieth of the rows, which two features pick out."""
    is_weak = (pl.col("x0") > 0.84) & (pl.col("x1") == "level_000001")
    return frame.with_columns(p=pl.when(is_weak).then(3 * pl.col("p") - 2 * pl.col("y")).otherwise("p"))


def with_range(frame):
    """The columns of `RANGE`."""
    return frame.with_columns(low=pl.col("p") - 7, high=pl.col("p") + 7)


def backtest(series, length=200, windows=3, steps=14, models=4):
    """Forecasts with 80% intervals and their history, under the names that statsforecast gives them."""
    history = panel(series, length).rename({"key": "unique_id", "t": "ds"})
    ds, first = pl.col("ds"), length - windows * steps
    cv = history.filter(ds >= first).with_columns(cutoff=ds - (ds - first) % steps - 1)
    rng = np.random.default_rng(7)
    for i in range(models):
        point = pl.col("y") + pl.Series(rng.normal(0, 10 + i, cv.height))
        cv = cv.with_columns(**{f"m{i}": point, f"m{i}-lo-80": point - 14, f"m{i}-hi-80": point + 14})
    return cv, history


def panel(series, length, models=0, start=0, seed=2):
    """Sorted series: `key`, the whole-number time `t`, `y` and the predictions `p`, `p1`, …"""
    rng = np.random.default_rng(seed)
    y = rng.gamma(5, 10, series * length)
    preds = {f"p{i or ''}": y + rng.normal(0, 5, len(y)) for i in range(models)}
    time = np.tile(np.arange(start, start + length), series)
    return pl.DataFrame({"key": labels(np.repeat(np.arange(series), length)), "t": time, "y": y, **preds})


def candidates(count, rows, seed=3):
    """Out-of-fold predictions in long layout. The middle `alpha` is best."""
    rng = np.random.default_rng(seed)
    alpha, row = np.repeat(np.arange(count) / count, rows), np.tile(np.arange(rows), count)
    y = rng.normal(size=rows)[row]
    p = y + rng.normal(size=len(y)) + 4 * (alpha - 0.5)
    return pl.DataFrame({"alpha": alpha, "row": row, "fold": row % 5, "y": y, "p": p})
