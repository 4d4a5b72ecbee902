"""Every verb through pandas, polars and a Parquet scan, at two sizes."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats

from benchmarks import data, peers
from benchmarks.harness import Job, is_chosen, ms, print_row, race, times
from benchmarks.peers import DEFAULT, R

SIZES = (data.scaled(30_000, 2000), data.scaled(4_000_000, 4000))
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


# Each verb's call and, where that is short, the columns to agree and the same by hand on pandas and polars.
VERBS = {
    "summary": (lambda e: e.summary(by="key"), DEFAULT, peers.pandas_default, peers.polars_default),
    "summary, ci": (lambda e: e.summary(by="key", ci=0.95),),
    "worst": (lambda e: e.worst(), ("resid",), peers.pandas_worst, peers.polars_worst),
    "compare": (
        lambda e: e.compare(against="p1", by="key"),
        ("diff",),  # errframe puts a floor under a segment's variance, so a p-value may be larger
        pandas_paired_test,
        paired_test,
    ),
    "compare, ranking": (lambda e: e.compare("y", ["p", "p1", "p2"], by="key"),),
    "quantile scores": (lambda e: e.summary("y", data.RANGE, by="key"),),
    "check": (lambda e: e.check(against="p1", by="key", tolerance=1),),
    "select": (lambda e: e.select("y", ["p", "p1"], fold="fold"),),
    "total": (lambda e: e.total("fold").summary(),),
    "plot.residuals": (lambda e: e.plot.residuals().to_json(),),
    "plot.calibration": (lambda e: e.plot.calibration().to_json(),),
    "with_residuals": (
        lambda e: e.with_residuals(),
        ("resid",),
        lambda df: df.assign(resid=(r := df["y"] - df["p"]), abs_resid=r.abs()),
        lambda lazy: lazy.with_columns(resid=R, abs_resid=R.abs()).collect(),
    ),
    "with_baseline, folds": (
        lambda e: e.with_baseline(by="key", fold="fold"),
        ("baseline",),
        peers.pandas_other_folds,
        peers.polars_other_folds,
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


# These have more to do where there is something to find.
SEARCHES = {
    "diagnose": lambda e: e.diagnose(by="key"),
    "breakdown": lambda e: e.breakdown(features=FEATURES),
    "find_segments": lambda e: e.find_segments(features=FEATURES),
    "explain_change": lambda e: e.explain_change(over="month", features=FEATURES),
    "report": lambda e: e.report(features=FEATURES).to_html(),
}
BACKTESTS = {
    "backtest": lambda bt: bt.summary(),
    "backtest, ranking": lambda bt: bt.compare(),
    "backtest, total": lambda bt: bt.total().summary(),
}


def cell(name, frame, call, agree=(), on_pandas=None, on_polars=None):
    def ours():
        result = call(frame.err("y", "p"))
        return result.collect() if isinstance(result, pl.LazyFrame) else result

    def by_hand():
        return on_polars(frame.lazy()) if hasattr(frame, "lazy") else on_pandas(frame)

    keys = ("key",) if name in ("summary", "compare") else ()
    best = race(Job(name, ours, {"by hand": by_hand} if agree else {}, agree, keys=keys), patience=0.15)
    return ms(best["errframe"]) + (f" ({times(best['by hand'] / best['errframe'])})" if agree else "")


def kinds(df, path):
    df.write_parquet(path)
    return df.to_pandas(), df, pl.scan_parquet(path)


def lines(rows, folder):
    """Each verb's name, and its times on each kind of frame, which are taken only if asked for."""
    df = data.with_features(data.predictions(rows, min(rows // 100, 700), models=3, seed=6), 3)
    t = pl.col("t")
    df = (
        data.with_range(df)
        .with_row_index("t")
        .with_columns(fold=t % 5, month=t % 2, logs=pl.col("p").abs().log())
    )
    noise = kinds(df, Path(folder, "noise"))
    # The weak segment is only in the second month, so that there is a change to explain.
    changed = df.with_columns(
        p=pl.when(pl.col("month") == 1).then(data.with_weak_segment(df)["p"]).otherwise("p")
    )
    weak = kinds(changed, Path(folder, "weak"))
    for name, verb in VERBS.items():
        yield name, (cell(name, frame, *verb) for frame in noise)
    for name, call in SEARCHES.items():
        yield name, (cell(name, frame, call) for frame in noise)
        yield f"{name}, with findings", (cell(name, frame, call) for frame in weak)
    cv, history = data.backtest(rows // 200)
    pairs = list(zip(kinds(cv, Path(folder, "cv")), kinds(history, Path(folder, "history")), strict=True))
    for name, call in BACKTESTS.items():
        yield name, (backtest_cell(name, call, *pair) for pair in pairs)


def backtest_cell(name, call, cv, history):
    job = Job(name, lambda: call(cv.err.backtest(train=history, season=7)), {})
    return ms(race(job, patience=0.15)["errframe"])


def main():
    print("| verb | rows | pandas | polars | Parquet scan |\n|---|--:|--:|--:|--:|")
    for rows in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            for name, cells in lines(rows, folder):
                if is_chosen(name):
                    print_row(name, f"{rows:,}", *cells)
    return 0
