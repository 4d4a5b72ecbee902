"""How often intervals cover on the hard cases that the grid lacks. Each run is one segment of a frame."""

import math

import numpy as np

import errframe as ef
from benchmarks.calibration_grid import autoregressive, runs_of


def covers(frame, metric, truth, **options):
    table = frame.err.summary("y", "pred", by="run", metrics=metric, ci=0.95, tidy=True, **options)
    return ((table["low"] <= truth) & (truth <= table["high"])).fill_null(False).mean()


def shares(runs, rng):
    frame = runs_of(y=rng.random((runs, 20)), pred=0.0)
    yield "a share of 95% is covered: 20 rows", covers(frame, ef.metrics.within(0.95), 0.95), 0.93, 1.0
    missed = rng.random((runs, 20, 10)) < rng.beta(0.2, 3.8, (runs, 20, 1))
    frame = runs_of(y=missed * 1.0, pred=0.0, c=np.arange(20)[:, None])
    share = covers(frame, ef.metrics.within(0.5), 0.95, cluster="c")
    yield "the same: 20 clusters, whose misses come together", share, 0.93, 1.0


def growing_errors(runs, rng):
    pred = rng.lognormal(0, 1, (runs, 200))
    frame = runs_of(y=pred * rng.normal(1, 0.3, pred.shape), pred=pred)
    share = covers(frame, "r2", 1 - 0.09 * math.e / (1.09 * math.e - 1))
    yield "r2 covers: 200 rows, errors in proportion to a lognormal prediction", share, 0.89, 1.0


def clusters(runs, rng):
    y = rng.lognormal(0, 1, (runs, 20, 1)) * rng.laplace(size=(runs, 20, 10))
    share = covers(runs_of(y=y, pred=0.0, c=np.arange(20)[:, None]), "mae", math.exp(0.5), cluster="c")
    yield "mae covers: 20 clusters of unlike scale", share, 0.91, 1.0
    cluster = np.repeat(np.arange(20), [190] + [10] * 19)
    y = rng.normal(size=(runs, 20))[:, cluster] + rng.normal(size=(runs, len(cluster)))
    share = covers(runs_of(y=y, pred=0.0, c=cluster), "mae", 2 / math.sqrt(math.pi), cluster="c")
    yield "mae covers: 20 clusters, one with half the rows", share, 0.92, 1.0


def drift(runs, rng):
    for periods, rho, least in [(365, 0.97, 0.88), (28, 0.8, 0.88), (7, 0.5, 0.85)]:
        frame = runs_of(y=autoregressive(rng, (runs, periods), rho), pred=0.0, t=np.arange(periods))
        yield (
            f"bias covers: {periods} periods, autocorrelation {rho}",
            covers(frame, "bias", 0, time="t"),
            least,
            1.0,
        )


def shared_periods(runs, rng):
    for periods, least in [(28, 0.91), (3, 0.88)]:
        y = sum(rng.normal(size=(runs, *shape)) for shape in [(1, periods), (15, 1), (15, periods)])
        frame = runs_of(y=y, pred=0.0, series=np.arange(15)[:, None], t=np.arange(periods))
        share = covers(frame, "bias", 0, average="series", time="t")
        yield f"bias covers: the average of 15 series that share {periods} periods", share, least, 1.0


CLAIMS = [shares, growing_errors, clusters, drift, shared_periods]


def rows(runs, claims=CLAIMS):
    """(what, measured share, lowest allowed, highest allowed) for each claim."""
    for claim in claims:
        yield from claim(runs, np.random.default_rng(CLAIMS.index(claim)))
