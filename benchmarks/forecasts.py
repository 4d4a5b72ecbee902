"""Forecasts and quantiles, beside utilsforecast."""

from functools import partial

import numpy as np
import polars as pl
from scipy.stats import norm
from utilsforecast import losses
from utilsforecast.evaluation import evaluate

import errframe as ef
from benchmarks import data, peers
from benchmarks.harness import Job, print_races
from benchmarks.peers import FOUR


def series():
    test = data.panel(data.scaled(30_000), 100, models=10)
    models = test.columns[3:]
    for library, frame, floor in [("polars", test, 1.5), ("pandas", test.to_pandas(), 2)]:
        yield Job(
            f"10 models over 30,000 series, on {library}",
            lambda frame=frame: frame.err.summary("y", models, by="key", metrics=FOUR[:3]),
            {"utilsforecast": lambda frame=frame: peers.utilsforecast_scores(frame, models)},
            FOUR[:3],
            {"utilsforecast": floor},
            ("key", "model"),
        )
    count = data.scaled(10_000)
    train, future = data.panel(count, 1000), data.panel(count, 28, models=1, start=1000)

    def mase():
        scaled = future.err.with_naive_scale("y", train=train, time="t", by="key", season=7)
        return scaled.err.summary("y", "p", by="key", metrics="mase")

    def theirs():
        return losses.mase(future, ["p"], 7, train, id_col="key", time_col="t").rename({"p": "mase"})

    yield Job(
        "MASE from 10 million rows of history",
        mase,
        {"utilsforecast": theirs},
        ("mase",),
        {"utilsforecast": 1},
    )


def backtests():
    cv, history = data.backtest(data.scaled(20_000))
    models = [name for name in cv.columns if name.startswith("m") and "-" not in name]
    scaled = [partial(loss, seasonality=7) for loss in (losses.mase, losses.rmsse, losses.scaled_mqloss)]
    metrics = [*scaled, losses.wape, losses.bias, losses.coverage]

    def theirs(cv, history):
        table = evaluate(cv, metrics, models, history, level=[80], agg_fn="mean")
        return lambda: (
            peers.by_model(table, models, ["cutoff"]).group_by("model").agg(pl.mean("mase", "rmsse"))
        )

    for library, frames in {"polars": (cv, history), "pandas": (cv.to_pandas(), history.to_pandas())}.items():
        yield Job(
            f"backtest of 20,000 series, 3 windows and 4 models with intervals, on {library}",
            lambda frames=frames: frames[0].err.backtest(train=frames[1], season=7).summary(),
            {"utilsforecast": partial(theirs, *frames)},
            ("mase",),
            {"utilsforecast": 5},
            ("model",),
        )


def quantiles():
    levels = np.arange(1, 10) / 10
    columns = {level: f"q{i}" for i, level in enumerate(levels.tolist())}
    df = data.predictions().with_columns(
        (pl.col("p") + 6 * norm.ppf(level)).alias(name) for level, name in columns.items()
    )

    def theirs():
        table = losses.mqloss(df, {"crps": list(columns.values())}, levels, id_col="key")
        return table.with_columns(crps=2 * pl.col("crps"))

    yield Job(
        "crps of 9 quantiles by group",
        lambda: df.err.summary("y", ef.quantiles(columns), by="key", metrics="crps"),
        {"utilsforecast": theirs},
        ("crps",),
        {"utilsforecast": 3},
    )


def main():
    return print_races(job for jobs in (series, backtests, quantiles) for job in jobs())
