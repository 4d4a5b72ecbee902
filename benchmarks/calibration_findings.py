"""How often `diagnose` and `find_segments` report what is not there, and find what is."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl

import errframe as ef

ROWS = 6000
Figure = tuple[str, float, float, float]
Noise = Callable[[np.random.Generator], tuple[pl.DataFrame, dict[str, Any]]]

# Each is planted with 2.2 times the error.
PLANTED = {
    "a pair of conditions on 4% of rows": (pl.col("city") == "c") & (pl.col("x") > 0.8),
    "a numeric range": pl.col("x").is_between(0.42, 0.53),
    "a missing value": pl.col("age").is_null(),
}


def rows(runs: int) -> Iterator[Figure]:
    """What was simulated, the measured share, and the lowest and highest share allowed."""
    for n in (10, 100, 5000):
        yield f"diagnose: a finding on healthy errors, n = {n:,}", _healthy_findings(n, runs), 0.0, 0.07
    # A true share of 5% stays under this in 99 of 100 simulations.
    most = 0.05 + 2.33 * math.sqrt(0.05 * 0.95 / runs)
    for seed, (what, noise) in enumerate(NOISE.items()):
        rng = np.random.default_rng(seed)
        yield f"find_segments: any finding on {what}", _share(_finds_any, noise, rng, runs), 0.0, most
    for seed, (what, planted) in enumerate(PLANTED.items(), len(NOISE)):
        rng = np.random.default_rng(seed)
        yield f"find_segments: {what} comes first", _share(_finds_first, planted, rng, runs), 0.9, 1.0


def _share(trial: Callable[..., bool], subject: object, rng: np.random.Generator, runs: int) -> float:
    return sum(trial(subject, rng) for _ in range(runs)) / runs


def _healthy_findings(n: int, runs: int) -> float:
    rng = np.random.default_rng(n)
    size = n * runs * (20 if n < 1000 else 2)
    pred = rng.normal(100, 20, size)
    df = pl.DataFrame({"y": pred + rng.normal(0, 5, size), "pred": pred, "segment": np.arange(size) // n})
    return float((ef.err(df).diagnose("y", "pred", by="segment")["finding"] != "ok").to_numpy().mean())


def _frame(rng: np.random.Generator, resid: np.ndarray, group: np.ndarray | None = None) -> pl.DataFrame:
    """With groups, `city` and `size` belong to the group, so that its rows fall into segments together."""
    group = np.arange(ROWS) if group is None else group
    pred, groups = rng.normal(100, 20, ROWS), group.max() + 1
    return pl.DataFrame(
        {
            "y": pred + resid,
            "pred": pred,
            "group": group,
            "city": rng.choice(list("abcde"), groups)[group],
            "size": rng.lognormal(size=groups)[group],
            "kind": rng.choice(list("stuvwxyz"), ROWS),
            "x": rng.random(ROWS),
            "age": pl.Series(np.where(rng.random(ROWS) < 0.06, np.nan, rng.normal(40, 10, ROWS))).fill_nan(
                None
            ),
        }
    )


def _clustered(rng: np.random.Generator) -> tuple[pl.DataFrame, dict[str, Any]]:
    group = rng.choice(100, ROWS, p=rng.dirichlet(np.full(100, 2.0)))
    return _frame(rng, rng.normal(size=100)[group] + rng.normal(0, 0.5, ROWS), group), {"cluster": "group"}


def _serial(rng: np.random.Generator) -> tuple[pl.DataFrame, dict[str, Any]]:
    period = np.arange(ROWS) // 20
    shock = np.convolve(rng.normal(size=400), 0.7 ** np.arange(50), "valid")
    df = _frame(rng, shock[period] + rng.normal(0, 0.5, ROWS), period)
    return df.with_columns(month=pl.col("group") // 30), {"time": "group"}


NOISE: dict[str, Noise] = {
    "normal noise": lambda rng: (_frame(rng, rng.normal(size=ROWS)), {}),
    "t(2) noise": lambda rng: (_frame(rng, rng.standard_t(2, ROWS)), {}),
    "clustered noise": _clustered,
    "autocorrelated noise": _serial,
}


def _finds_any(noise: Noise, rng: np.random.Generator) -> bool:
    df, options = noise(rng)
    return not ef.err(df).find_segments("y", "pred", **options).table.is_empty()


def _finds_first(planted: pl.Expr, rng: np.random.Generator) -> bool:
    """The first finding names the planted features and no other, and is mostly the planted rows."""
    resid = pl.col("y") - pl.col("pred")
    df = _frame(rng, rng.normal(size=ROWS))
    df = df.with_columns(y=pl.when(planted).then(pl.col("pred") + 2.2 * resid).otherwise("y"))
    found = ef.err(df).find_segments("y", "pred")
    if found.table.is_empty():
        return False
    first = found.rows(0)
    shared = first.filter(planted).height
    named = set(found.table["segment"][0].split()) & set(df.columns)
    overlap = shared / (first.height + df.filter(planted).height - shared)
    return named == set(planted.meta.root_names()) and overlap > 0.5
