"""One job, mae, rmse, bias and r2 by group, on many shapes of data, beside the fastest alternative."""

import numpy as np
import polars as pl

from benchmarks import data, peers
from benchmarks.harness import Job, print_races
from benchmarks.peers import FOUR, R


def job(name, df, by="key"):
    keys = (by,) if isinstance(by, str) else tuple(by)
    alternatives = {
        "DuckDB": peers.duck_four(df, ", ".join(keys)),
        "polars by hand": lambda: peers.polars_four(df, by),
    }
    return Job(name, lambda: df.err.summary("y", "p", by=by, metrics=FOUR), alternatives, FOUR, keys=keys)


def groups():
    for count in (1, 30, 30_000, 500_000):
        yield job(f"{count:,} string key{'s' * (count > 1)}", data.predictions(groups=count, seed=count))


def keys():
    df = data.predictions(groups=700, seed=4)
    number = pl.col("key").str.tail(6).cast(pl.Int32)
    yield job("sorted rows", df.sort("key"))
    yield job("categorical key", df.with_columns(pl.col("key").cast(pl.Enum(df["key"].unique().sort()))))
    yield job("date key", df.with_columns(key=number.cast(pl.Date)))
    crossed = df.with_columns(key=(number // 20).cast(pl.String), other=number % 20)
    yield job("crossed keys", crossed, ["key", "other"])
    for dtype in ("str", "category", "object"):
        pdf = df.to_pandas().astype({"key": dtype})
        yield Job(
            f"pandas, {dtype} key",
            lambda pdf=pdf: pdf.err.summary("y", "p", by="key", metrics=FOUR),
            {"pandas": lambda pdf=pdf: peers.pandas_four(pdf)},
            FOUR,
        )


def values():
    df, rng = data.predictions(groups=700, seed=5), np.random.default_rng(5)
    gaps = df.with_columns(y=pl.when(pl.Series(rng.random(df.height) > 0.1)).then("y"))
    yield Job(
        "10% of actuals missing",
        lambda: gaps.err.summary("y", "p", by="key", metrics=FOUR),
        {"DuckDB": peers.duck_four(gaps), "polars by hand": lambda: peers.polars_four(gaps)},
        FOUR,
    )
    weighted, w = df.with_columns(w=rng.lognormal(size=df.height)), pl.col("w")
    sums = {"mae": (w * R.abs()).sum() / w.sum(), "rmse": ((w * R * R).sum() / w.sum()).sqrt()}
    query = """select key, sum(w * abs(y - p)) / sum(w) mae, sqrt(sum(w * (y - p) * (y - p)) / sum(w)) rmse
        from t group by key"""
    yield Job(
        "weights (mae, rmse)",
        lambda: weighted.err.summary("y", "p", by="key", metrics=list(sums), weight="w"),
        {
            "DuckDB": peers.duck(weighted, query),
            "polars by hand": lambda: weighted.lazy().group_by("key").agg(**sums).collect(engine="streaming"),
        },
        tuple(sums),
    )
    counts = df.with_columns(y=pl.Series(rng.poisson(0.4, df.height)), p=0.0)
    yield Job(
        "a median of counts that are mostly zero",
        lambda: counts.err.summary("y", "p", by="key", metrics="medae"),
        {
            "DuckDB": peers.duck(counts, "select key, median(abs(y - p)) medae from t group by key"),
            "polars by hand": lambda: counts.lazy().group_by("key").agg(medae=R.abs().median()).collect(),
        },
        ("medae",),
    )


def models():
    for count, rows in [(10, 1_000_000), (100, 100_000)]:
        df = data.predictions(data.scaled(rows), 200, count)
        names = df.columns[2:]
        errors = [(pl.col("y") - pl.col(name)).abs().mean().alias(name) for name in names]
        sql = peers.duck(
            df, f"select key, {', '.join(f'avg(abs(y - {p})) {p}' for p in names)} from t group by key"
        )
        yield Job(
            f"{count} models × {rows:,} rows (mae)",
            lambda df=df, names=names: df.err.summary("y", names, by="key", metrics="mae"),
            {
                "DuckDB": lambda sql=sql: stacked(sql()),
                "polars by hand": lambda df=df, errors=errors: stacked(
                    df.lazy().group_by("key").agg(errors).collect()
                ),
            },
            ("mae",),
            keys=("key", "model"),
        )


def stacked(table):
    return lambda: table.unpivot(index="key", variable_name="model", value_name="mae")


def main():
    return print_races(job for jobs in (groups, keys, values, models) for job in jobs())
