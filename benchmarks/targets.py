"""The main jobs, each with the least ratio that we accept."""

from functools import partial

import polars as pl

import errframe as ef
from benchmarks import data, peers
from benchmarks.harness import Job, print_races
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
    yield Job(
        "four metrics without groups, on pandas",
        lambda: pdf.err.summary("y", "p", metrics=FOUR),
        {"scikit-learn": lambda: peers.sklearn_four(pdf)},
        FOUR,
        {"scikit-learn": 4},
        (),
    )
    yield Job(
        "10 worst rows, on pandas",
        lambda: pdf.err.worst("y", "p"),
        {"nlargest": lambda: peers.pandas_worst(pdf)},
        ("resid",),
        {"nlargest": 3},
        (),
    )


def against_duckdb():
    df = data.predictions()

    def job(name, ours, query, agree, floor, frame=df, keys=("key",)):
        return Job(name, ours, {"DuckDB": peers.duck(frame, query)}, agree, {"DuckDB": floor}, keys)

    top = """select *, y - p resid, (y - p) * (y - p) / rss rss_share from (
        select key, sum((y - p) * (y - p)) rss,
        unnest(max_by({'row': rowid, 'y': y, 'p': p}, abs(y - p), 3), recursive := true) from t group by key)
        order by key"""
    yield job(
        "3 worst rows of each group",
        lambda: df.err.worst("y", "p", n=3, by="key"),
        top,
        ("resid", "rss_share"),
        1,
        keys=("key", "row"),
    )
    inner = [i / 10 for i in range(1, 10)]
    decile = " + ".join(f"(p > (select e[{i + 1}] from edges))::int" for i in range(9))
    deciles = f"""with edges as materialized (select quantile_cont(p, {inner}) e from t)
        select {decile} bin, {SQL_FOUR} from t group by bin"""
    yield job(
        "four metrics by decile",
        lambda: df.err.summary("y", "p", by=ef.bins("p"), metrics=FOUR).with_row_index("bin"),
        deciles,
        FOUR,
        2.5,
        keys=("bin",),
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
    yield job(
        "a median by group",
        lambda: df.err.summary("y", "p", by="key", metrics="medae"),
        "select key, median(abs(y - p)) medae from t group by key",
        ("medae",),
        1.3,
    )
    yield job(
        "p90 by group",
        lambda: df.err.summary("y", "p", by="key", metrics="p90"),
        "select key, quantile_cont(abs(y - p), 0.9) p90 from t group by key",
        (),  # DuckDB interpolates between rows
        1.3,
    )
    many = data.predictions(groups=data.scaled(300_000))
    query = f"select key, {SQL_FOUR} from t group by key order by key"
    yield job(
        "four metrics by 300,000 groups",
        lambda: many.err.summary("y", "p", by="key", metrics=FOUR),
        query,
        FOUR,
        1,
        many,
    )


def candidates():
    long = data.candidates(100, data.scaled(100_000))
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
        ("alpha",),
    )


def added_columns():
    df = data.predictions().with_columns(fold=pl.int_range(pl.len()) % 5, logs=pl.col("p").abs().log())
    by_hand = {
        "polars": (df, peers.polars_other_folds, peers.polars_smeared),
        "pandas": (df.to_pandas(), peers.pandas_other_folds, peers.pandas_smeared),
    }
    for library, (frame, other_folds, smeared) in by_hand.items():
        yield Job(
            f"with_baseline from the other folds, on {library}",
            lambda frame=frame: frame.err.with_baseline("y", by="key", fold="fold"),
            {"by hand": partial(other_folds, frame)},
            ("baseline",),
            {"by hand": 0.7},
            (),
        )
        yield Job(
            f"back_transform from the other folds, on {library}",
            lambda frame=frame: frame.err.back_transform("y", "logs", fold="fold", name="smeared"),
            {"by hand": partial(smeared, frame)},
            ("smeared",),
            {"by hand": 0.7},
            (),
        )


def main():
    return print_races(
        job for jobs in (by_group, against_duckdb, candidates, added_columns) for job in jobs()
    )
