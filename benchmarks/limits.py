"""What must stay within a bound: memory on a Parquet scan, the size and time of pages, and the import."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import errframe  # noqa: F401
from benchmarks import data
from benchmarks.harness import Job, race

STREAMED = {
    "summary": lambda e: e.summary(by="key"),
    "summary, ci": lambda e: e.summary(by="key", ci=0.95),
    "worst": lambda e: e.worst(),
    "worst by group": lambda e: e.worst(n=3, by="key"),
    "compare": lambda e: e.compare(against="p1", by="key"),
    "check": lambda e: e.check(against="p1", by="key"),
}


def peak_of(verb, files):
    """Seconds, and the peak resident memory of this whole process in MB, mapped files included."""
    start = time.perf_counter()
    STREAMED[verb](pl.scan_parquet(files).err("y", "p"))
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return time.perf_counter() - start, int(status["VmHWM"].split()[0]) / 1024


def print_memory():
    print("| verb | MB at 10 million rows | MB at 100 million | seconds at 100 million |\n|---|--:|--:|--:|")
    missed, os.environ["POLARS_MAX_THREADS"] = 0, "2"
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{i}.parquet") for i in range(10)]
        for seed, file in enumerate(files):
            data.predictions(models=2, seed=seed).write_parquet(file)
        for verb in STREAMED:
            with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
                runs = pool.starmap(peak_of, [(verb, files[:1]), (verb, files)] * 3, 1)
            (_, small), (seconds, large) = np.median(np.reshape(runs, (3, 2, 2)), axis=0).tolist()
            miss = large > min(600, 1.5 * small)
            missed += miss
            print(f"| {verb} | {small:.0f} | {large:.0f}{' **missed**' * miss} | {seconds:.1f} |", flush=True)
    return missed


def bounded():
    """(what, measured, most allowed)"""

    def importing(modules):
        return lambda: subprocess.run([sys.executable, "-c", f"import {modules}"], check=True)

    best = race(Job("import", importing("errframe"), {"both": importing("pandas, polars")}), patience=8)
    yield (
        "`import errframe` over importing pandas and polars, %",
        100 * (best["errframe"] / best["both"] - 1),
        15,
    )

    e = data.with_features(data.predictions(1_000_000).drop("key")).err("y", "p")
    yield (
        "`find_segments`, 1 million rows and 12 features, s",
        race(Job("search", e.find_segments, {}))["errframe"],
        1,
    )
    with tempfile.TemporaryDirectory() as folder:
        page, start = Path(folder, "report.html"), time.perf_counter()
        e.report().save(page)
        yield "the first report on those, saved as HTML, s", time.perf_counter() - start, 5
        yield "that page, MB", page.stat().st_size / 1e6, 1

    plot = data.predictions().err("y", "p").plot
    charts = (
        plot.residuals(),
        plot.actual_vs_pred(),
        plot.distribution(),
        plot.concentration(),
        plot.segments(by="key"),
    )
    yield "the largest chart of 10 million rows, MB", max(len(chart.to_json()) for chart in charts) / 1e6, 1

    many = data.predictions(groups=100_000).err("y", "p")
    intervals = Job("intervals", lambda: many.summary(by="key", ci=0.95), {})
    yield (
        "default summary with intervals, 10 million rows in 100,000 segments, s",
        race(intervals)["errframe"],
        None,
    )

    for series in (1000, 10_000):
        history = data.panel(series, 1000)
        rows = history.filter(pl.col("t") >= 900).with_columns(cutoff=pl.col("t") - 1 - pl.col("t") % 10)
        options = {"train": history, "by": "key", "time": "t", "season": 7, "cutoff": "cutoff"}

        def backtest(rows=rows, options=options):
            return rows.err.with_baseline("y", "seasonal_naive", **options).err.with_naive_scale(
                "y", **options
            )

        what = f"seasonal naive and scale, cutoffs, {rows.height:,} rows on {history.height:,} of history, s"
        yield what, race(Job("cutoffs", backtest, {}))["errframe"], None


def print_bounds():
    print("| what | measured | at most |\n|---|--:|--:|")
    missed = 0
    for what, value, most in bounded():
        miss = most is not None and value > most
        missed += miss
        print(f"| {what} | {value:.2g} | {most or ''}{' **missed**' * miss} |", flush=True)
    return missed
