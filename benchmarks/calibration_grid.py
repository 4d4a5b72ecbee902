"""Coverage over every metric × shape of error × dependence × size. Each run is one segment of a frame.

A standard normal `z` carries the dependence, and a shape turns it into an actual. So a shape's true
metrics are the same under every dependence.
"""

import math
from functools import cache
from itertools import product

import numpy as np
import polars as pl
from scipy import signal, special, stats

import errframe as ef

WITHIN = ef.metrics.within(1.5)
METRICS = ["mae", "rmse", "bias", "r2", "skill", "wape", "corr", "ratio", "medae", "p90", WITHIN]
COMPARED = ["mae", "rmse", "medae"]
# Rows, as clusters × rows of a cluster. With both kinds of dependence, a cluster has one row in each period.
SIZES = {30: (6, 5), 200: (20, 10), 1000: (50, 20)}
DEPENDENCE = {
    "independent": {},
    "weights": {"weight": "w"},
    "clusters": {"cluster": "c"},
    "periods": {"time": "t"},
    "both": {"cluster": "c", "time": "t"},
}
_Z = np.linspace(-7, 7, 2801)
_T3 = stats.t(3).ppf(special.ndtr(_Z))


def _counts(z, size):
    rate, u = 2 * size, special.ndtr(z)
    chance = np.exp(-rate)
    below, y = chance.copy(), np.zeros_like(z)
    for count in range(1, 25):
        y += u > below
        chance = chance * rate / count
        below += chance
    return y, rate


def _zero_heavy(z, size):
    # A fifth of the rows have an exponential amount.
    return 5 * size * np.maximum(math.log(0.2) - special.log_ndtr(-z), 0), size


# Each takes z and a lognormal size of the row, and gives the actual and the prediction.
SHAPES = {
    "normal": lambda z, size: (10 + 4 * np.log(size) + z, 10 + 4 * np.log(size)),
    "t(3)": lambda z, size: (10 + 4 * np.log(size) + np.interp(z, _Z, _T3), 10 + 4 * np.log(size)),
    "lognormal": lambda z, size: (10 + 4 * np.log(size) + np.exp(z) - 1, 10 + 4 * np.log(size)),
    "growing": lambda z, size: (3 * size**1.5 * np.exp(0.3 * z - 0.045), 3 * size**1.5),
    "counts": _counts,
    "zero-heavy": _zero_heavy,
}


def runs_of(**arrays):
    """A frame from arrays whose first axis is the run."""
    arrays = dict(zip(arrays, np.broadcast_arrays(*arrays.values()), strict=True))
    shape = next(iter(arrays.values())).shape
    run = np.repeat(np.arange(shape[0]), math.prod(shape[1:]))
    return pl.DataFrame({"run": run} | {name: array.ravel() for name, array in arrays.items()})


def autoregressive(rng, shape, rho):
    """Standard normal series along the last axis."""
    shocks = rng.normal(size=shape)
    shocks[..., 1:] *= math.sqrt(1 - rho**2)
    return signal.lfilter([1], [1, -rho], shocks)


def _latent(rng, dependence, shape):
    runs, clusters, each = shape
    own, shared = rng.normal(size=shape), rng.normal(size=(runs, clusters, 1))
    if dependence == "clusters":
        return math.sqrt(0.7) * own + math.sqrt(0.3) * shared
    if dependence == "periods":
        return autoregressive(rng, (runs, clusters * each), 0.7).reshape(shape)
    if dependence == "both":
        return math.sqrt(0.6) * own + math.sqrt(0.2) * (shared + autoregressive(rng, (runs, 1, each), 0.3))
    return own


@cache
def _truth(shape):
    # Evenly spread quantiles stand for the population far better than as many random draws.
    position = np.arange(1_000_000) + 0.5
    z, size = special.ndtri(position / len(position)), special.ndtri(position * (math.sqrt(5) - 1) / 2 % 1)
    y, pred = SHAPES[shape](z, np.exp(0.5 * size))
    table = pl.DataFrame({"y": y, "pred": pred}).err.summary("y", "pred", metrics=METRICS, tidy=True)
    return table.select("metric", truth="value")


def _cell(rng, runs, shape, dependence, size):
    # The largest size would take most of the time, and holds the fewest surprises.
    layout, options = (runs // 2 if size > 200 else runs, *SIZES[size]), DEPENDENCE[dependence]
    y, pred = SHAPES[shape](_latent(rng, dependence, layout), rng.lognormal(0, 0.5, layout))
    # Two models that are equally good, each wrong in its own way.
    new, old = (pred + 0.5 * _latent(rng, dependence, layout) for _ in range(2))
    cluster, within = np.indices(layout[1:])
    period = within if dependence == "both" else cluster * layout[2] + within
    frame = runs_of(y=y, pred=pred, new=new, old=old, c=cluster, t=period, w=rng.lognormal(0, 0.75, layout))
    e = frame.err("y", **options)
    table = e.summary(pred="pred", by="run", metrics=METRICS, ci=0.95, tidy=True).join(
        _truth(shape), "metric"
    )
    covered = pl.col("truth").is_between("low", "high")
    yield from table.group_by("metric", maintain_order=True).agg(covered.mean()).iter_rows()
    for metric in COMPARED:
        p = e.compare(pred="new", against="old", by="run", metric=metric)["p_raw"]
        yield f"difference in {metric}", (p >= 0.05).mean()


def grid(runs, shapes=SHAPES, dependences=DEPENDENCE, sizes=SIZES):
    """The share of the intervals given that cover the truth. Null where none is given."""
    rows = []
    for seed, cell in enumerate(product(shapes, dependences, sizes)):
        rows += [(metric, *cell, share) for metric, share in _cell(np.random.default_rng(seed), runs, *cell)]
    return pl.DataFrame(rows, schema=["metric", "shape", "dependence", "rows", "covers"], orient="row")


def summary(cells):
    """A Markdown table: each metric's median and worst cell, at the smallest size and above it."""
    yield "| metric | 200 and 1,000 rows: median | worst | 30 rows: median | worst |"
    yield "|---|--:|---|--:|---|"
    for (metric,), own in cells.partition_by("metric", as_dict=True).items():
        parts = [own.filter(pl.col("rows") > 30), own.filter(rows=30)]
        yield f"| {metric} | {' | '.join(_median_and_worst(part.drop_nulls()) for part in parts)} |"


def _median_and_worst(cells):
    if cells.is_empty():
        return "none given | "
    worst = cells.sort("covers", maintain_order=True).row(0, named=True)
    return f"{cells['covers'].median():.0%} | {worst['covers']:.0%}: {worst['shape']}, {worst['dependence']}"


def claims(cells):
    """(what, measured share, lowest allowed, highest allowed), as the other parts give them."""
    covers = cells.filter(pl.col("rows") > 30)["covers"].drop_nulls()
    yield "the grid from 200 rows: cells that cover 90% or more", (covers >= 0.9).mean(), 0.97, 1.0
    yield "the grid from 200 rows: the worst cell", covers.min(), 0.85, 1.0
