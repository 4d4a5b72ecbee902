"""The main jobs, each with the least ratio that we accept."""

import numpy as np
import pandas as pd
import polars as pl
from utilsforecast import losses

import errframe as ef
from benchmarks import data, peers
from benchmarks.harness import Job
from benchmarks.peers import DEFAULT, FOUR, SQL_FOUR, R


def by_group():
    df = data.predictions().with_columns(t=0)
    yield Job(
        "mae, rmse, bias and r2 by group",
        lambda: df.err.summary("y", "p", by="key", metrics=FOUR),
        {
            "utilsforecast (no r2)": lambda: peers.utilsforecast_scores(df, ["p"]),
            "polars-ds": lambda: peers.polars_ds_four(df),
            "DuckDB": peers.duck_four(df),
            "polars by hand": lambda: peers.polars_four(df),
        },
        FOUR[:3],
        {"utilsforecast (no r2)": 5, "polars-ds": 5, "DuckDB": 1.4, "polars by hand": 0.8},
    )

    def default(frame, **options):
        return lambda: frame.err.summary("y", "p", by="key", **options)

    yield Job(
        "default summary by group", default(df), {"DuckDB": peers.duck_default(df)}, DEFAULT, {"DuckDB": 2}
    )
    for name, metrics in {"the same": None, "mae, rmse and bias": FOUR[:3]}.items():
        yield Job(
            f"{name} with intervals",
            default(df, metrics=metrics, ci=0.95),
            {"no intervals": default(df, metrics=metrics)},
            FOUR[:3],
            {"no intervals": 1 / 1.7},
        )
    pdf = df.to_pandas()
    yield Job(
        "default summary by group, on pandas",
        default(pdf),
        {"pandas": lambda: peers.pandas_default(pdf)},
        DEFAULT,
        {"pandas": 1.8},
    )
    small = data.predictions(2000, 20).to_pandas()
    yield Job(
        "the same on 2,000 pandas rows",
        default(small),
        {"pandas": lambda: peers.pandas_default(small)},
        DEFAULT,
        {"pandas": 0.8},
    )
    narrow = pdf.head(1_000_000)
    wide = pd.concat([narrow, pd.DataFrame(np.ones((len(narrow), 200))).add_prefix("x")], axis=1)
    yield Job(
        "1 million pandas rows with 200 unused columns",
        default(wide),
        {"without them": default(narrow)},
        DEFAULT,
        {"without them": 0.9},
    )
    yield Job(
        "four metrics without groups, on pandas",
        lambda: pdf.err.summary("y", "p", metrics=FOUR),
        {"scikit-learn": lambda: peers.sklearn_four(pdf)},
        FOUR,
        {"scikit-learn": 4},
    )
    yield Job(
        "10 worst rows, on pandas",
        lambda: pdf.err.worst("y", "p"),
        {"nlargest": lambda: peers.pandas_worst(pdf)},
        ("resid",),
        {"nlargest": 3},
    )


def against_duckdb():
    df = data.predictions()

    def job(name, ours, query, agree, floor, frame=df):
        return Job(name, ours, {"DuckDB": peers.duck(frame, query)}, agree, {"DuckDB": floor})

    top = """select *, y - p resid, (y - p) * (y - p) / rss rss_share from (
        select key, sum((y - p) * (y - p)) rss,
        unnest(max_by({'row': rowid, 'y': y, 'p': p}, abs(y - p), 3), recursive := true) from t group by key)
        order by key"""
    yield job(
        "3 worst rows of each group",
        lambda: df.err.worst("y", "p", n=3, by="key"),
        top,
        ("row", "rss_share"),
        1,
    )
    inner = [i / 10 for i in range(1, 10)]
    decile = " + ".join(f"(p > (select e[{i + 1}] from edges))::int" for i in range(9))
    deciles = f"""with edges as materialized (select quantile_cont(p, {inner}) e from t)
        select {decile} bin, {SQL_FOUR} from t group by bin"""
    yield job(
        "four metrics by decile",
        lambda: df.err.summary("y", "p", by=ef.bins("p"), metrics=FOUR),
        deciles,
        FOUR,
        2.5,
    )
    quantiles = f"""select *, q[1] medae from (
        select key, {SQL_FOUR}, quantile_cont(abs(y - p), [0.5, 0.9]) q from t group by key) order by key"""
    yield job(
        "four metrics with a median and p90",
        lambda: df.err.summary("y", "p", by="key", metrics=[*FOUR, "medae", "p90"]),
        quantiles,
        (*FOUR, "medae"),
        1,
    )
    many = data.predictions(groups=300_000)
    query = f"select key, {SQL_FOUR} from t group by key order by key"
    yield job(
        "four metrics by 300,000 groups",
        lambda: many.err.summary("y", "p", by="key", metrics=FOUR),
        query,
        FOUR,
        1,
        many,
    )


def forecasts():
    test = data.panel(30_000, 100, models=10)
    models = test.columns[3:]
    for library, frame, floor in [("polars", test, 1.5), ("pandas", test.to_pandas(), 2)]:
        yield Job(
            f"10 models over 30,000 series, on {library}",
            lambda frame=frame: frame.err.summary("y", models, by="key", metrics=FOUR[:3]),
            {"utilsforecast": lambda frame=frame: peers.utilsforecast_scores(frame, models)},
            FOUR[:3],
            {"utilsforecast": floor},
        )
    train, future = data.panel(10_000, 1000), data.panel(10_000, 28, models=1, start=1000)

    def mase():
        scaled = future.err.with_naive_scale("y", train=train, time="t", by="key", season=7)
        return scaled.err.summary("y", "p", by="key", metrics="mase")

    def theirs():
        return {"mase": losses.mase(future, ["p"], 7, train, id_col="key", time_col="t")["p"]}

    yield Job(
        "MASE from 10 million rows of history",
        mase,
        {"utilsforecast": theirs},
        ("mase",),
        {"utilsforecast": 1},
    )
    long = data.candidates(100, 100_000)
    yield Job(
        "100 candidates × 100,000 rows, keys verified",
        lambda: long.err.summary("y", "p", model="alpha", key="row", metrics="mse"),
        {
            "bare group_by": lambda: (
                long.lazy().group_by("alpha").agg(mse=(R * R).mean()).collect(engine="streaming")
            )
        },
        ("mse",),
        {"bare group_by": 1 / 2.5},
    )


def slow_peers():
    from fairlearn.metrics import MetricFrame
    from sklearn.metrics import mean_absolute_error
    from sliceline import Slicefinder

    df = data.predictions(100_000, 20).to_pandas()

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
    wide = data.with_features(data.predictions(1_000_000).drop("key"))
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
