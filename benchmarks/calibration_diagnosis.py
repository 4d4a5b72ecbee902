"""How often `diagnose` blames a true model, and how often it names a planted fault."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import polars as pl
from scipy import stats

import errframe as ef

Figure = tuple[str, float, float, float]
# From a size for each row: the actuals, their true mean and their true median.
Family = Callable[[np.random.Generator, np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]

BLAMING = ["totals row", "wrong scale", "curve", "slope", "offset", "no skill", "one row"]
SIZES = (30, 200, 2000)

FAMILIES: dict[str, Family] = {
    "normal": lambda rng, size: (10 * size + rng.normal(0, 5, len(size)), 10 * size, 10 * size),
    "lognormal": lambda rng, size: (size * rng.lognormal(0, 1, len(size)), size * np.exp(0.5), size),
    "gamma": lambda rng, size: (rng.gamma(2, size), 2 * size, size * stats.gamma.median(2)),
    "Poisson": lambda rng, size: (rng.poisson(3 * size), 3 * size, stats.poisson.median(3 * size)),
    "rare Poisson": lambda rng, size: (rng.poisson(size / 5), size / 5, stats.poisson.median(size / 5)),
    "zero-inflated": lambda rng, size: (
        (rng.random(len(size)) < 0.6) * rng.gamma(2, size),
        1.2 * size,
        size * stats.gamma.ppf(1 / 6, 2),
    ),
}
# Each gives the actuals and the predictions, from a signal and its noise.
FAULTS: dict[str, Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]] = {
    "ok": lambda signal, noise: (signal + noise, signal),
    "offset": lambda signal, noise: (signal + noise, signal - 4),
    "slope": lambda signal, noise: (signal + noise, 100 + 0.8 * (signal - 100)),
    "curve": lambda signal, noise: (signal + ((signal - 100) ** 2 - 833) / 150 + noise, signal),
    "wrong scale": lambda signal, noise: (signal + noise, signal / 60),
    "mixed scales": lambda signal, noise: (signal + noise * np.exp((signal - 100) / 30), signal),
}


def rows(runs: int) -> Iterator[Figure]:
    """What was simulated, the measured share, and the lowest and highest share allowed."""
    for n in SIZES:
        yield f"diagnose: any finding on normal errors, n = {n:,}", 1 - named("ok", n, runs), 0.0, 0.07
    for name in FAMILIES:
        for centre, metrics in (("mean", (None, "rmse")), ("median", (None, "mae"))):
            worst = max(blamed(name, centre, n, runs, metric) for n in SIZES for metric in metrics)
            yield f"diagnose: blames the true {centre} of {name} data, at worst", worst, 0.0, 0.07
    for n in SIZES:
        yield f"diagnose: faults true intervals, n = {n:,}", 1 - intervals("ok", n, runs), 0.0, 0.07
    for fault in ("too narrow", "too wide", "off centre"):
        yield f"diagnose: names a planted `{fault}`, n = 200", intervals(fault, 200, runs), 0.9, 1.0
    for fault in list(FAULTS)[1:]:
        yield f"diagnose: names a planted `{fault}`, n = 200", named(fault, 200, runs), 0.9, 1.0


def blamed(family: str, centre: str, n: int, runs: int, metric: str | None = None) -> float:
    """The share of runs in which a finding blames the family's true mean or median."""
    rng = np.random.default_rng(n)
    y, mean, median = FAMILIES[family](rng, rng.lognormal(0, 0.7, n * runs))
    return _share(BLAMING, y, mean if centre == "mean" else median, n, metric)


def named(fault: str, n: int, runs: int) -> float:
    rng = np.random.default_rng(n)
    return _share([fault], *FAULTS[fault](rng.uniform(50, 150, n * runs), rng.normal(0, 5, n * runs)), n)


def intervals(finding: str, n: int, runs: int) -> float:
    """The share of runs in which an 80% interval, made to deserve this finding, gets it."""
    rng = np.random.default_rng(n)
    spread = rng.lognormal(0, 0.7, n * runs)
    half = stats.norm.ppf(0.9) * spread * {"too narrow": 0.65, "too wide": 1.5}.get(finding, 1)
    middle = 0.6 * spread if finding == "off centre" else 0
    df = pl.DataFrame(
        {
            "y": rng.normal(0, spread),
            "low": middle - half,
            "high": middle + half,
            "run": np.arange(n * runs) // n,
        }
    )
    found = ef.err(df).diagnose("y", ef.interval("low", "high", level=0.8), by="run")["finding"]
    return float((found == finding).to_numpy().mean())


def _share(
    findings: Sequence[str], y: np.ndarray, pred: np.ndarray, n: int, metric: str | None = None
) -> float:
    df = pl.DataFrame({"y": y, "pred": pred, "run": np.arange(len(y)) // n})
    found = ef.err(df).diagnose("y", "pred", by="run", metric=metric)["finding"]
    return float(found.is_in(findings).to_numpy().mean())
