"""What a larger job may cost, as a multiple of a simpler one."""

import pandas as pd
import polars as pl

from benchmarks import data
from benchmarks.harness import Job, print_costs
from benchmarks.peers import FOUR


def options():
    df = data.predictions()
    e = df.err("y", "p")
    for name, metrics, most in [("default summary", None, 2), ("mae, rmse and bias", FOUR[:3], 1.7)]:
        yield Job(
            f"{name} by group, with intervals",
            lambda metrics=metrics: e.summary(by="key", metrics=metrics, ci=0.95),
            {"no intervals": lambda metrics=metrics: e.summary(by="key", metrics=metrics)},
            FOUR[:3],
            {"no intervals": most},
        )
    narrow = df.head(df.height // 10).to_pandas()
    wide = pd.concat([narrow, pd.DataFrame(1.0, narrow.index, range(200)).add_prefix("x")], axis=1)
    yield Job(
        "1 million pandas rows with 200 unused columns",
        lambda: wide.err.summary("y", "p", by="key"),
        {"without them": lambda: narrow.err.summary("y", "p", by="key")},
        FOUR,
        {"without them": 1.11},
    )


def whole_jobs():
    noise = data.with_features(data.predictions(), 8)
    features = [f"x{i}" for i in range(8)]
    for finding, df in {"on noise": noise, "with a weak segment": data.with_weak_segment(noise)}.items():
        e = df.with_columns(month=pl.int_range(pl.len()) % 2).err("y", "p")
        summary = {"default summary": lambda e=e: e.summary(by="key")}
        yield Job(
            f"report, 8 features, {finding}",
            lambda e=e: e.report(features=features).to_html(),
            summary,
            floors={"default summary": 25},
        )
        yield Job(
            f"find_segments, 8 features, {finding}",
            lambda e=e: e.find_segments(features=features),
            summary,
            floors={"default summary": 15},
        )
    yield Job(
        "explain_change, 8 features",
        lambda: e.explain_change(over="month", features=features),
        {"breakdown": lambda: e.breakdown(features=features)},
        floors={"breakdown": 2},
    )


def many_models():
    df = data.with_features(data.predictions(data.scaled(20_000, 1000), 200, models=400), 2)
    models = [name for name in df.columns if name.startswith("p")]
    calls = {
        "with `cluster` and intervals": lambda e: e.summary(cluster="key", ci=0.95),
        "in report": lambda e: e.report(features=["x0", "x1"]).to_html(),
    }
    for name, call in calls.items():
        yield Job(
            f"400 models of 20,000 rows, {name}",
            lambda call=call: call(df.err("y", models)),
            {"40 models": lambda call=call: call(df.err("y", models[:40]))},
            floors={"40 models": 15},
        )


def main():
    return print_costs(job for jobs in (options, whole_jobs, many_models) for job in jobs())
