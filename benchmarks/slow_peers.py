"""Peers that take minutes."""

import polars as pl
from fairlearn.metrics import MetricFrame
from sklearn.metrics import mean_absolute_error
from sliceline import Slicefinder

from benchmarks import data
from benchmarks.harness import Job, print_races
from benchmarks.peers import R


def jobs():
    df = data.predictions(data.scaled(100_000, 500), 20).to_pandas()

    def bootstrap():
        arrays = {"y_true": df["y"], "y_pred": df["p"], "sensitive_features": df["key"]}
        return MetricFrame(
            metrics={"mae": mean_absolute_error}, **arrays, n_boot=1000, ci_quantiles=[0.025, 0.975]
        ).by_group

    yield Job(
        "intervals for 20 groups of 100,000 pandas rows",
        lambda: df.err.summary("y", "p", by="key", metrics="mae", ci=0.95),
        {"fairlearn, 1,000 resamples": bootstrap},
        ("mae",),
        {"fairlearn, 1,000 resamples": 1000},
    )
    wide = data.with_features(data.predictions(data.LARGE // 10).drop("key"))
    # sliceline takes only categories, so its numbers are cut into fifths before the clock starts.
    features = wide.drop("y", "p")
    codes = features.select(
        (
            pl.col(name).rank("dense") if dtype == pl.String else (pl.col(name).rank() * 5 / pl.len()).ceil()
        ).cast(pl.Int32)
        for name, dtype in features.schema.items()
    ).to_numpy()
    errors = wide.select(R.abs()).to_series().to_numpy()
    yield Job(
        "search all pairs of 12 features, 1 million rows",
        lambda: wide.err.find_segments("y", "p"),
        {
            "sliceline": lambda: Slicefinder(alpha=0.95, k=10, max_l=2, min_sup=30, verbose=False).fit(
                codes, errors
            )
        },
        floors={"sliceline": 100},
    )


def main():
    return print_races(jobs())
