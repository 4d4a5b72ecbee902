"""How often `explain_change` names a cause that is not there, and puts a planted one first."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl
from scipy.signal import lfilter

import errframe as ef

Figure = tuple[str, float, float, float]
Draw = Callable[[np.random.Generator], tuple[pl.DataFrame, dict[str, Any]]]

NULL_ROWS, PLANTED_ROWS = 2000, 10_000


def rows(runs: int) -> Iterator[Figure]:
    """What was simulated, the measured share, and the lowest and highest share allowed."""
    for seed, (what, draw) in enumerate((NO_CHANGE | NO_CAUSE).items()):
        changes = list(explained(draw, seed, runs))
        yield f"explain_change: a cause on {what}", _share(change.causes for change in changes), 0.0, 0.07
        if what in NO_CHANGE:
            clear = _share(change.overall["verdict"][0] != "unclear" for change in changes)
            yield f"explain_change: a clear change on {what}", clear, 0.0, 0.1
    for seed, (what, (draw, feature, kind)) in enumerate(PLANTED.items(), 100):
        first = _share(
            change.features["feature"][0] == feature
            and [(c.feature, c.kind) for c in change.causes[:1]] == [(feature, kind)]
            for change in explained(draw, seed, runs)
        )
        yield f"explain_change: {what} comes first among 10 features", first, 0.9, 1.0


def explained(draw: Draw, seed: int, runs: int) -> Iterator[Any]:
    rng = np.random.default_rng(seed)
    for _ in range(runs):
        frame, options = draw(rng)
        yield ef.err(frame).explain_change("y", "pred", over="side", **options)


def _share(outcomes: Iterator[object]) -> float:
    return float(np.mean([bool(outcome) for outcome in outcomes]))


def _frame(rng: np.random.Generator, before: int = NULL_ROWS, after: int | None = None) -> pl.DataFrame:
    """Ten features, of which some go together, and normal errors that are larger in rain and at high `x0`."""
    side = np.repeat([0, 1], [before, after or before])
    n = len(side)
    numbers = rng.normal(size=(5, n))
    numbers[1] += numbers[0]
    return pl.DataFrame(
        {
            "side": side,
            "pred": rng.uniform(50, 150, n),
            "noise": rng.normal(size=n),
            "chance": rng.random(n),
            "rain": rng.random(n) < 0.15,
            "region": rng.choice(list("abcdefgh"), n),
            "shop": (rng.zipf(1.5, n) % 40).astype(str),
            "weekday": rng.integers(0, 7, n),
            "gappy": np.where(rng.random(n) < 0.1, np.nan, rng.random(n)),
            **{f"x{i}": values for i, values in enumerate(numbers)},
        }
    )


def _scored(frame: pl.DataFrame, noise: Any = None, **options: Any) -> tuple[pl.DataFrame, dict[str, Any]]:
    spread = 5 * (1 + pl.col("rain")) * (pl.col("x0") / 4).exp()
    resid = spread * (pl.col("noise") if noise is None else noise)
    return frame.with_columns(y=pl.col("pred") + resid).drop("noise", "chance"), options


def _lognormal(rng: np.random.Generator, after: int = NULL_ROWS, **options: Any) -> Any:
    return _scored(_frame(rng, after=after), pl.col("noise").exp() - 1.6, **options)


def _counts(rng: np.random.Generator) -> Any:
    frame, _ = _scored(_frame(rng))
    counts = rng.poisson(0.05, frame.height) * rng.lognormal(0, 1, frame.height)
    return frame.with_columns(y=counts, pred=0.0), {}


def _days(rng: np.random.Generator, days: int, rho: float, dependence: str) -> Any:
    """The weather is the day's, and so is part of the error."""
    frame = _frame(rng)
    day = np.arange(frame.height) * 2 * days // frame.height
    shock, rain, warmth = lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=(3, 2 * days + 50)))[
        :, 50:
    ]
    frame = frame.with_columns(day=day, rain=rain[day] > 0.7, x2=warmth[day])
    return _scored(frame, pl.col("noise") * np.exp(0.4 * shock[day]), **{dependence: "day"})


def _same_stores(rng: np.random.Generator) -> Any:
    frame = _frame(rng)
    store = rng.integers(0, 40, frame.height)
    size = np.exp(rng.normal(0, 0.7, 40)[store] + rng.normal(0, 0.2, (2, 40))[frame["side"], store])
    return _scored(frame.with_columns(store=store, region=store % 8), pl.col("noise") * size, cluster="store")


_AFTER = pl.col("side") == 1
NO_CHANGE: dict[str, Draw] = {
    "normal errors": lambda rng: _scored(_frame(rng)),
    "lognormal errors, by rmse": lambda rng: _lognormal(rng, metric="rmse"),
    "lognormal errors, with 100 rows after": lambda rng: _lognormal(rng, after=100),
    "errors that are 95% zero": _counts,
    "skewed weights, by wape": lambda rng: _scored(
        _frame(rng).with_columns(w=(3 * pl.col("chance")).exp()), metric="wape", weight="w"
    ),
    "30 days a side, as clusters": lambda rng: _days(rng, 30, 0.0, "cluster"),
    "30 autocorrelated days a side": lambda rng: _days(rng, 30, 0.5, "time"),
    "7 days a side": lambda rng: _days(rng, 7, 0.0, "time"),
    "the same 40 stores on both sides": _same_stores,
}
NO_CAUSE: dict[str, Draw] = {
    "errors that all grow by 30%": lambda rng: _scored(
        _frame(rng), pl.col("noise") * (1 + 0.3 * pl.col("side"))
    ),
    "a shift in a feature that does not matter": lambda rng: _scored(
        _frame(rng).with_columns(pl.col("x3") + pl.col("side"))
    ),
}
PLANTED: dict[str, tuple[Draw, str, str]] = {
    "rain on 20% of rows, up from 15%,": (
        lambda rng: _scored(
            _frame(rng, PLANTED_ROWS).with_columns(rain=pl.col("chance") < 0.15 + 0.05 * pl.col("side"))
        ),
        "rain",
        "mix",
    ),
    "a number that shifts by a fifth of its spread": (
        lambda rng: _scored(
            _frame(rng, PLANTED_ROWS).with_columns(pl.col("x0", "x1") + 0.2 * pl.col("side"))
        ),
        "x0",
        "mix",
    ),
    "one region of 8 that is 40% worse": (
        lambda rng: _scored(
            _frame(rng, PLANTED_ROWS), pl.col("noise") * (1 + 0.4 * (_AFTER & (pl.col("region") == "c")))
        ),
        "region",
        "within",
    ),
}
