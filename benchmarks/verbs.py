"""Every verb through pandas, polars and a Parquet scan, at three sizes."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats

from benchmarks import data, peers
from benchmarks.harness import Job, ms, race, times
from benchmarks.peers import DEFAULT, R

SIZES = (1000, 100_000, data.LARGE)
FEATURES = ["key", "x0", "x1", "x2"]
Y, GAIN = pl.col("y"), R.abs() - (pl.col("y") - pl.col("p1")).abs()


def paired_test(lazy):
    table = lazy.group_by("key").agg(diff=GAIN.mean(), sd=GAIN.std(), n=pl.len()).collect()
    n = table["n"].to_numpy()
    return table.with_columns(
        p_raw=2 * stats.t.sf(np.abs(table["diff"] / table["sd"]).to_numpy() * np.sqrt(n), n - 1)
    )


def pandas_paired_test(df):
    gain = (df["y"] - df["p"]).abs() - (df["y"] - df["p1"]).abs()
    table = gain.groupby(df["key"]).agg(diff="mean", se="sem", n="size")
    return table.assign(p_raw=2 * stats.t.sf((table["diff"] / table["se"]).abs(), table["n"] - 1))


def other_folds(lazy):
    sums = Y.sum().over("key") - Y.sum().over("key", "fold")
    return lazy.with_columns(baseline=sums / (pl.len().over("key") - pl.len().over("key", "fold"))).collect()


def pandas_other_folds(df):
    key, cell = df.groupby("key")["y"], df.groupby(["key", "fold"])["y"]
    return df.assign(
        baseline=(key.transform("sum") - cell.transform("sum"))
        / (key.transform("size") - cell.transform("size"))
    )


# Each verb's call and, where that is short, the columns to agree and the same by hand on pandas and polars.
VERBS = {
    "summary": (lambda e: e.summary(by="key"), DEFAULT, peers.pandas_default, peers.polars_default),
    "summary, ci": (lambda e: e.summary(by="key", ci=0.95),),
    "worst": (lambda e: e.worst(), ("resid",), peers.pandas_worst, peers.polars_worst),
    "compare": (
        lambda e: e.compare(against="p1", by="key"),
        ("diff", "p_raw"),
        pandas_paired_test,
        paired_test,
    ),
    "check": (lambda e: e.check(against="p1", by="key", tolerance=1),),
    "select": (lambda e: e.select("y", ["p", "p1"], fold="fold"),),
    "diagnose": (lambda e: e.diagnose(by="key"),),
    "breakdown": (lambda e: e.breakdown(features=FEATURES),),
    "find_segments": (lambda e: e.find_segments(features=FEATURES),),
    "report": (lambda e: e.report(features=FEATURES)._repr_html_(),),
    "plot.residuals": (lambda e: e.plot.residuals().to_json(),),
    "with_residuals": (
        lambda e: e.with_residuals(),
        ("resid",),
        lambda df: df.assign(resid=(r := df["y"] - df["p"]), abs_resid=r.abs()),
        lambda lazy: lazy.with_columns(resid=R, abs_resid=R.abs()).collect(),
    ),
    "with_baseline, folds": (
        lambda e: e.with_baseline(by="key", fold="fold"),
        ("baseline",),
        pandas_other_folds,
        other_folds,
    ),
    "with_baseline, naive": (lambda e: e.with_baseline("y", "naive", by="key", time="t"),),
    "back_transform": (lambda e: e.back_transform("y", "logs", fold="fold"),),
    "convert": (
        lambda e: e.convert("y", "min", "s"),
        ("y",),
        lambda df: df.assign(y=df["y"] * 60),
        lambda lazy: lazy.with_columns(Y * 60).collect(),
    ),
}


def cell(name, frame, call, agree=(), on_pandas=None, on_polars=None):
    def ours():
        result = call(frame.err("y", "p"))
        return result.collect() if isinstance(result, pl.LazyFrame) else result

    def by_hand():
        return on_polars(frame.lazy()) if hasattr(frame, "lazy") else on_pandas(frame)

    best = race(Job(name, ours, {"by hand": by_hand} if agree else {}, agree), patience=0.4)
    return ms(best["errframe"]) + (f" ({times(best['by hand'] / best['errframe'])})" if agree else "")


def print_table():
    print("| verb | rows | pandas | polars | Parquet scan |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        frames = {}
        for rows in SIZES:
            df = data.with_features(data.predictions(rows, min(rows // 100, 1000), models=2, seed=6), 3)
            df = df.with_row_index("t").with_columns(fold=pl.col("t") % 5, logs=pl.col("p").abs().log())
            df.write_parquet(path := Path(folder, f"{rows}.parquet"))
            frames[rows] = df.to_pandas(), df, pl.scan_parquet(path)
        for name, verb in VERBS.items():
            for rows, kinds in frames.items():
                cells = " | ".join(cell(name, frame, *verb) for frame in kinds)
                print(f"| {name if rows == SIZES[0] else ''} | {rows:,} | {cells} |", flush=True)
    return 0
