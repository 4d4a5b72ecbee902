"""What must stay within a bound: the size and time of pages, and the import."""

import compileall
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

import errframe
from benchmarks import data
from benchmarks.harness import Job, flagged, print_row, race


def bounded():
    """(what, measured, most allowed)"""

    def importing(modules):
        return lambda: subprocess.run([sys.executable, "-c", f"import {modules}"], check=True)

    # An installer compiles the package, and a clone may not be.
    compileall.compile_dir(Path(errframe.__file__).parent, quiet=1)
    best = race(Job("import", importing("errframe"), {"both": importing("pandas, polars")}), patience=3)
    yield (
        "`import errframe` over importing pandas and polars, %",
        100 * (best["errframe"] / best["both"] - 1),
        15,
    )

    e = data.with_features(data.predictions(data.LARGE // 10).drop("key")).err("y", "p")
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
        plot.calibration(),
        plot.segments(by="key"),
    )
    yield "the largest chart of 10 million rows, MB", max(len(chart.to_json()) for chart in charts) / 1e6, 1

    many = data.predictions(groups=data.scaled(100_000)).err("y", "p")
    intervals = Job("intervals", lambda: many.summary(by="key", ci=0.95), {})
    yield (
        "default summary with intervals, 10 million rows in 100,000 segments, s",
        race(intervals)["errframe"],
        None,
    )

    for series in (1000, 10_000):
        history = data.panel(data.scaled(series), 1000)
        rows = history.filter(pl.col("t") >= 900).with_columns(cutoff=pl.col("t") - 1 - pl.col("t") % 10)
        options = {"train": history, "by": "key", "time": "t", "season": 7, "cutoff": "cutoff"}

        def backtest(rows=rows, options=options):
            return rows.err.with_baseline("y", "seasonal_naive", **options).err.with_naive_scale(
                "y", **options
            )

        what = f"seasonal naive and scale, cutoffs, {rows.height:,} rows on {history.height:,} of history, s"
        yield what, race(Job("cutoffs", backtest, {}))["errframe"], None


def main():
    print("| what | measured | at most |\n|---|--:|--:|")
    missed = 0
    for what, value, most in bounded():
        miss = most is not None and value > most
        missed += miss
        print_row(what, f"{value:.2g}", flagged(f"{most or ''}", miss))
    return missed
