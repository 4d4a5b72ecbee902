"""How often a backtest's default test names a winner. Each run is one segment, with series of its own."""

import numpy as np
import polars as pl

import errframe  # noqa: F401
from benchmarks.calibration_grid import autoregressive

STEPS = 12


def wins(errors, spacing):
    """The share of runs with a winner. `errors` is indexed by model, run, series, window and step."""
    _, runs, count, _, _ = errors.shape
    run, series, window, step = np.indices(errors.shape[1:]).reshape(4, -1)
    cutoff = 1 + window * spacing
    keys = {"run": run, "unique_id": run * count + series, "cutoff": cutoff, "ds": cutoff + step + 1}
    cv = pl.DataFrame(keys | {"y": 0.0, "a": errors[0].ravel(), "b": errors[1].ravel()})
    # Each series' scale is 1 at every cutoff.
    series, time = np.indices((runs * count, 2)).reshape(2, -1)
    history = pl.DataFrame({"unique_id": series, "ds": time, "y": time})
    table = cv.err.backtest("y", "a", train=history).compare(against="b", by="run")
    return (table["p_raw"] < 0.05).fill_null(False).mean()


def by_time(values, windows, spacing):
    """Values for each period, as each window meets them."""
    return values[..., spacing * np.arange(windows)[:, None] + np.arange(STEPS)]


def equal_models(runs, rng):
    """Each setting's name, the errors of two models that are equally good, and the windows' spacing."""

    def noise(series, windows):
        return rng.normal(size=(2, runs, series, windows, STEPS))

    def shocks(series, windows, spacing, rho=0.0):
        periods = spacing * (windows - 1) + STEPS
        values = autoregressive(rng, (2 * runs * series, periods), rho).reshape(2, runs, series, periods)
        return by_time(values / values.std(), windows, spacing)

    suits = rng.lognormal(0, 0.5, (2, runs, 30, 1, 1))
    yield "30 series, each suiting one model", noise(30, 1) * suits, STEPS
    yield "30 series, each drifting from its forecast", noise(30, 1).cumsum(-1), STEPS
    yield "30 series with shared shocks", noise(30, 1) + shocks(1, 1, STEPS), STEPS
    yield "the same in 3 windows, with shocks that last", noise(30, 3) + shocks(1, 3, STEPS, 0.6), STEPS
    yield "one series in 40 overlapping windows", shocks(1, 40, 1).cumsum(-1), 1
    yield "the same, with the same miss in every window", shocks(1, 40, 1) + noise(1, 40) / 5, 1
    yield "10 series in 6 overlapping windows", shocks(10, 6, 1).cumsum(-1), 1
    yield "10 series in 3 overlapping windows, with shared shocks", noise(10, 3) + shocks(1, 3, 1), 1
    shared = shocks(10, 20, 1) + shocks(1, 20, 1)
    yield "10 series in 20 overlapping windows, with shared shocks", shared.cumsum(-1), 1
    for windows, spacing in [(20, 1), (6, 3), (4, STEPS)]:
        refits = rng.normal(size=(2, runs, 1, windows, 1))
        what = f"10 series that err together in each of {windows} windows, {spacing} apart"
        yield what, noise(10, windows) + refits, spacing


def rows(runs):
    rng = np.random.default_rng(0)
    for what, errors, spacing in equal_models(runs, rng):
        yield f"backtest, equal models have a winner: {what}", wins(errors, spacing), 0, 0.1
    for windows in (1, 3):
        errors = rng.normal(size=(2, runs // windows, 100, windows, STEPS))
        errors[0] *= 0.8
        what = f"backtest, a model 20% better is found: 100 series, {windows} × {STEPS} steps"
        yield what, wins(errors, STEPS), 0.8, 1.0
    for growth, errors, least in [
        (
            "growing with the horizon",
            rng.normal(size=(2, runs, 100, 1, STEPS)) * np.sqrt(1 + np.arange(STEPS)),
            0.8,
        ),
        ("being independent random walks", rng.normal(size=(2, runs, 100, 1, STEPS)).cumsum(-1), None),
    ]:
        errors[0] *= 0.8
        yield f"the same in one window, the errors {growth}", wins(errors, STEPS), least, 1.0
