"""How often intervals cover and tests fire, where the truth is known. Each run is one segment of a frame."""

import math
import warnings

import numpy as np
import polars as pl
from scipy import signal, stats

import errframe as ef

ERRORS = {"normal": stats.norm(), "Laplace": stats.laplace(), "t(5)": stats.t(5)}


def runs_of(y, pred, **columns):
    """A frame from arrays that have one row for each run."""
    run = np.arange(len(y))[:, None]
    arrays = {"run": run, "y": y, "pred": pred, **columns}
    return pl.DataFrame({name: np.broadcast_to(array, y.shape).ravel() for name, array in arrays.items()})


def coverage(frame, truth, **options):
    table = frame.err.summary("y", "pred", by="run", metrics=list(truth), ci=0.95, **options)
    for metric, value in truth.items():
        yield metric, ((table[f"{metric}_low"] <= value) & (table[f"{metric}_high"] >= value)).mean()


def small_samples(runs, rng):
    for name, errors in ERRORS.items():
        frame = runs_of(errors.rvs((runs, 30), random_state=rng), 0.0)
        truth = {"mae": errors.expect(abs), "bias": 0.0, "rmse": errors.std()}
        for metric, share in coverage(frame, truth):
            yield f"{metric} covers: n = 30, {name} errors", share, 0.90 if metric == "rmse" else 0.92, 0.97


def weights(runs, rng):
    frame = runs_of(rng.normal(size=(runs, 200)), 0.0, volume=np.ceil(rng.lognormal(3, 1, (runs, 200))))
    truth = {"mae": math.sqrt(2 / math.pi), "bias": 0.0}
    for metric, share in coverage(frame, truth, weight="volume"):
        yield f"{metric} covers: n = 200, lognormal volume weights", share, 0.92, 1.0


def clusters(runs, rng):
    for name, sizes in {"equal": [19] * 20, "one with half the rows": [190] + [10] * 19}.items():
        cluster = np.repeat(np.arange(20), sizes)
        y = rng.normal(size=(runs, 20))[:, cluster] + rng.normal(size=(runs, len(cluster)))
        truth = {"mae": 2 / math.sqrt(math.pi), "bias": 0.0}
        for metric, share in coverage(runs_of(y, 0.0, cluster=cluster), truth, cluster="cluster"):
            yield f"{metric} covers: 20 clusters, {name}", share, 0.92, 1.0


def skewed_target(runs, rng):
    # y = signal · noise, both lognormal, with the noise's mean at one. The prediction is the signal.
    a, b = 0.5, 0.3
    pred = rng.lognormal(0, a, (runs, 2000))
    y = pred * rng.lognormal(-(b**2) / 2, b, pred.shape)
    mean = math.exp(a**2 / 2)
    mae, base_mae = (2 * mean * math.erf(sigma / math.sqrt(8)) for sigma in (b, math.hypot(a, b)))
    r2 = 1 - math.exp(a**2) * math.expm1(b**2) / math.expm1(a**2 + b**2)
    truth = {"r2": r2, "skill": 1 - mae / base_mae, "base_mae": base_mae, "wape": mae / mean}
    for metric, share in coverage(runs_of(y, pred), truth):
        yield f"{metric} covers: n = 2,000, lognormal y", share, 0.92, 0.97


def autocorrelation(runs, rng):
    shocks = rng.normal(size=(runs, 300)) * math.sqrt(1 - 0.7**2)
    lead = signal.lfilter([1], [1, -0.7], shocks)[:, 100:]
    # The difference of the two absolute errors is then itself autocorrelated by 0.7.
    frame = runs_of(np.zeros_like(lead), 10 + lead, rival=10 - lead, t=np.arange(200))
    table = frame.err.compare("y", "pred", against="rival", by="run", time="t")
    yield (
        "compare rejects equal models: 200 periods, autocorrelation 0.7",
        (table["p_raw"] < 0.05).mean(),
        0.0,
        0.09,
    )


def gate(runs, rng):
    segment = np.repeat(np.arange(46), 360)

    def fails(worse_by, correlation):
        old, own = rng.normal(size=(2, len(segment)))
        new = (correlation * old + math.sqrt(1 - correlation**2) * own) * np.where(segment, 1, 1 + worse_by)
        frame = pl.DataFrame({"y": 0.0, "new": new, "old": old, "segment": segment})
        try:
            with warnings.catch_warnings(action="ignore", category=ef.ErrframeWarning):
                frame.err.check("y", "new", against="old", by="segment")
        except ef.CheckFailed:
            return True
        return False

    def share(worse_by, correlation):
        return float(np.mean([fails(worse_by, correlation) for _ in range(max(runs // 10, 20))]))

    yield (
        "check fails equal models: 46 segments of 360 rows, errors correlated by 0.7",
        share(0, 0.7),
        0.0,
        0.05,
    )
    yield "check fails equal models: the same, independent errors", share(0, 0), 0.0, 0.05
    yield "check catches one segment that is 30% worse: errors correlated by 0.7", share(0.3, 0.7), 0.90, 1.0
    yield "check catches it: independent errors", share(0.3, 0), None, None


def very_heavy_tails(runs, rng):
    for metric, share in coverage(runs_of(rng.standard_t(3, (runs, 30)), 0.0), {"mse": 3.0}):
        yield f"{metric} covers: n = 30, t(3) errors", share, None, None


CLAIMS = [small_samples, very_heavy_tails, weights, clusters, skewed_target, autocorrelation, gate]


def rows(runs, claims=CLAIMS):
    """(what, measured share, lowest allowed, highest allowed) for each claim. Known limits have no bounds."""
    for claim in claims:
        yield from claim(runs, np.random.default_rng(CLAIMS.index(claim)))
