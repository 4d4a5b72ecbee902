"""How often `check` and `compare` raise a false alarm over many segments, and catch a bad one."""

import math
import warnings

import numpy as np
import polars as pl

import errframe as ef


def blames_a_segment(frame, **options):
    try:
        with warnings.catch_warnings(action="ignore", category=ef.ErrframeWarning):
            frame.err.check("y", "new", against="old", by="g", **options)
    except ef.CheckFailed as failure:
        return "worse" in failure.table.filter(scope="segment")["status"]
    return False


def has_a_verdict(frame, **options):
    return (frame.err.compare("y", "new", against="old", by="g", **options)["verdict"] != "unclear").any()


def items(rng, rate, new, old):
    """500 items with 7 to 60 days of Poisson sales."""
    item = np.repeat(np.arange(500), rng.integers(7, 61, 500))
    return pl.DataFrame({"y": rng.poisson(rate, len(item)), "new": new, "old": old, "g": item})


def counts(runs, rng):
    for metric, rate, new in [("mae", 0.3, 0.34), ("rmse", 0.05, 0.1), ("mae", 4, 4.3), ("mse", 4, 4.42)]:
        share = np.mean([blames_a_segment(items(rng, rate, new, rate), metric=metric) for _ in range(runs)])
        yield f"check fails 500 items within tolerance: {metric}, {rate} sales a day", share, 0.0, 0.05
    for metric, rate, new, old in [("mae", math.log(2), 0.8, 0.6), ("rmse", 0.2, 0.25, 0.15)]:
        share = np.mean([has_a_verdict(items(rng, rate, new, old), metric=metric) for _ in range(runs)])
        yield f"compare tells equal models apart in any of them: {metric}, {rate:.1f} a day", share, 0.0, 0.05


def segments(rng, count, size, worse):
    """Two models whose errors are correlated by 0.7. The new one's are larger in the first segment."""
    segment = np.repeat(np.arange(count), size)
    old, own = rng.normal(size=(2, len(segment)))
    new = (0.7 * old + math.sqrt(0.51) * own) * np.where(segment == 0, worse, 1)
    return pl.DataFrame({"y": 0.0, "new": new, "old": old, "g": segment, "t": np.arange(len(segment)) % 7})


def one_bad_segment(runs, rng):
    def share(count, size, worse, **options):
        return np.mean([blames_a_segment(segments(rng, count, size, worse), **options) for _ in range(runs)])

    yield "check fails equal models: 46 segments of 360 rows", share(46, 360, 1), 0.0, 0.05
    yield "check catches one of them that is 30% worse", share(46, 360, 1.3), 0.9, 1.0
    for what, options in [
        ("that is one cluster", {"cluster": "g"}),
        ("over 7 periods", {"time": "t"}),
        ("by medae", {"metric": "medae"}),
    ]:
        yield f"check catches a segment 4 times worse, {what}", share(20, 200, 4, **options), 0.9, 1.0


CLAIMS = [counts, one_bad_segment]


def rows(runs, claims=CLAIMS):
    """(what, measured share, lowest allowed, highest allowed) for each claim."""
    for claim in claims:
        yield from claim(runs, np.random.default_rng(CLAIMS.index(claim)))
