"""How often `find_segments` reports what is not there, and finds what is."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl

import errframe as ef

ROWS = 6000
Figure = tuple[str, float, float, float]
Noise = Callable[[np.random.Generator], tuple[pl.DataFrame, dict[str, Any]]]
Draw = Callable[[np.random.Generator, np.ndarray], np.ndarray]


def rows(runs: int) -> Iterator[Figure]:
    """What was simulated, the measured share, and the lowest and highest share allowed."""
    for seed, (what, noise) in enumerate(NOISE.items()):
        rng = np.random.default_rng(seed)
        share = sum(_finds_any(noise, rng) for _ in range(runs)) / runs
        yield f"find_segments: any finding on {what}", share, 0.0, 0.1
    for seed, (what, (noise, planted)) in enumerate(PLANTED.items(), len(NOISE)):
        rng = np.random.default_rng(seed)
        share = sum(_finds_first(noise, planted, rng) for _ in range(runs)) / runs
        yield f"find_segments: {what} comes first", share, 0.9, 1.0


def _frame(rng: np.random.Generator, resid: np.ndarray, group: np.ndarray | None = None) -> pl.DataFrame:
    """With groups, `city` and `size` belong to the group, so that its rows fall into segments together."""
    group = np.arange(ROWS) if group is None else group
    pred, groups = rng.normal(100, 20, ROWS), group.max() + 1
    age = np.where(rng.random(ROWS) < 0.06, np.nan, rng.normal(40, 10, ROWS))
    return pl.DataFrame(
        {
            "y": pred + resid,
            "pred": pred,
            "group": group,
            "city": rng.choice(list("abcde"), groups)[group],
            "size": rng.lognormal(size=groups)[group],
            "kind": rng.choice(list("stuvwxyz"), ROWS),
            "x": rng.random(ROWS),
            "age": pl.Series(age, nan_to_null=True),
        }
    )


def _normal(rng: np.random.Generator) -> tuple[pl.DataFrame, dict[str, Any]]:
    return _frame(rng, rng.normal(size=ROWS)), {}


def _clustered(rng: np.random.Generator) -> tuple[pl.DataFrame, dict[str, Any]]:
    group = rng.choice(100, ROWS, p=rng.dirichlet(np.full(100, 2.0)))
    return _frame(rng, rng.normal(size=100)[group] + rng.normal(0, 0.5, ROWS), group), {"cluster": "group"}


def _serial(rng: np.random.Generator) -> tuple[pl.DataFrame, dict[str, Any]]:
    period = np.arange(ROWS) // 20
    shock = np.convolve(rng.normal(size=400), 0.7 ** np.arange(50), "valid")
    df = _frame(rng, shock[period] + rng.normal(0, 0.5, ROWS), period)
    return df.with_columns(month=pl.col("group") // 30), {"time": "group"}


def _panel(rng: np.random.Generator) -> tuple[pl.DataFrame, dict[str, Any]]:
    """100 series share the shocks of 60 periods, as in a backtest."""
    series, period = np.divmod(np.arange(ROWS), 60)
    shock = np.convolve(rng.normal(size=109), 0.5 ** np.arange(50), "valid")
    df = _frame(rng, shock[period] + rng.normal(size=100)[series] / 2 + rng.normal(size=ROWS), series)
    return df.with_columns(t=period, week=period // 7, horizon=period % 15), {"cluster": "group", "time": "t"}


def _around_the_truth(draw: Draw, typical: float, **options: Any) -> Noise:
    """The prediction is the true mean. It follows `size` and `kind`, of which kind s is the smallest."""

    def noise(rng: np.random.Generator) -> tuple[pl.DataFrame, dict[str, Any]]:
        df = _frame(rng, np.zeros(ROWS))
        factor = df["kind"].replace_strict(
            list("stuvwxyz"), [0.3, 0.7, 1, 1, 1, 1.2, 1.5, 3], return_dtype=float
        )
        pred = typical * (df["size"] * factor).to_numpy()
        return df.with_columns(y=draw(rng, pred), pred=pred), options

    return noise


_PROPORTIONAL = _around_the_truth(lambda rng, mean: mean * rng.normal(1, 0.1, ROWS), 1000)

NOISE: dict[str, Noise] = {
    "normal noise": _normal,
    "t(2) noise": lambda rng: (_frame(rng, rng.standard_t(2, ROWS)), {}),
    "clustered noise": _clustered,
    "autocorrelated noise": _serial,
    "series that share their shocks": _panel,
    "flat noise around skewed predictions": _around_the_truth(lambda rng, mean: rng.normal(mean, 50), 1000),
    "proportional noise": _PROPORTIONAL,
    "gamma noise": _around_the_truth(lambda rng, mean: rng.gamma(2, mean / 2), 1000),
    "gamma noise, by RMSE": _around_the_truth(lambda rng, mean: rng.gamma(2, mean / 2), 1000, metric="rmse"),
    "Poisson noise": _around_the_truth(np.random.Generator.poisson, 3),
    "rare counts, by Poisson deviance": _around_the_truth(np.random.Generator.poisson, 0.1, metric="poisson"),
    "rare counts, by bias": _around_the_truth(np.random.Generator.poisson, 0.1, metric="bias"),
}
# Each is planted with 2.2 times the error.
PLANTED: dict[str, tuple[Noise, pl.Expr]] = {
    "a pair of conditions on 4% of rows": (_normal, (pl.col("city") == "c") & (pl.col("x") > 0.8)),
    "a numeric range": (_normal, pl.col("x").is_between(0.42, 0.53)),
    "a missing value": (_normal, pl.col("age").is_null()),
    "a kind with small predictions, in proportional noise": (_PROPORTIONAL, pl.col("kind") == "s"),
    "a middle range of sizes, in proportional noise": (_PROPORTIONAL, pl.col("size").is_between(0.8, 1.2)),
}


def _finds_any(noise: Noise, rng: np.random.Generator) -> bool:
    df, options = noise(rng)
    return not ef.err(df).find_segments("y", "pred", **options).table.is_empty()


def _finds_first(noise: Noise, planted: pl.Expr, rng: np.random.Generator) -> bool:
    """The first finding names the planted features and no other, and is mostly the planted rows."""
    df, options = noise(rng)
    resid = pl.col("y") - pl.col("pred")
    df = df.with_columns(y=pl.when(planted).then(pl.col("pred") + 2.2 * resid).otherwise("y"))
    found = ef.err(df).find_segments("y", "pred", **options)
    if found.table.is_empty():
        return False
    first = found.rows(0)
    shared = first.filter(planted).height
    named = set(found.table["segment"][0].split()) & set(df.columns)
    overlap = shared / (first.height + df.filter(planted).height - shared)
    return named == set(planted.meta.root_names()) and overlap > 0.5
