"""Peak memory and time on a Parquet scan, at two sizes. Neither may grow faster than it should."""

import multiprocessing
import os
import tempfile
import time
from pathlib import Path

import polars as pl

import errframe as ef
from benchmarks import data
from benchmarks.harness import flagged, is_chosen, print_row

FEATURES = ["x0", "x1"]
# Plain sums must stay flat. The whole jobs also hold a bounded sample.
SUMS, WHOLE = 600, 1000
CALLS = {
    "summary, ci": (SUMS, lambda e: e.summary(by="key", ci=0.95)),
    "worst by group": (SUMS, lambda e: e.worst(n=3, by="key")),
    "check": (SUMS, lambda e: e.check(against="p1", by="key", tolerance=1)),
    "quantile scores": (SUMS, lambda e: e.summary("y", data.RANGE, by="key")),
    "medae and p90 by group": (SUMS, lambda e: e.summary(by="key", metrics=["medae", "p90"])),
    "by decile": (SUMS, lambda e: e.summary(by=ef.bins("p"), metrics="mae")),
    "breakdown": (WHOLE, lambda e: e.breakdown(features=FEATURES)),
    "find_segments": (WHOLE, lambda e: e.find_segments(features=FEATURES)),
    "explain_change": (WHOLE, lambda e: e.explain_change(over="month", features=FEATURES)),
    "diagnose": (WHOLE, lambda e: e.diagnose()),
    "plot.residuals": (WHOLE, lambda e: e.plot.residuals()),
    "plot.calibration": (WHOLE, lambda e: e.plot.calibration()),
    "report": (WHOLE, lambda e: e.report(features=FEATURES).to_html()),
}
# Ten times the rows may take this many times as long.
MOST_GROWTH = 13


def peak_of(name, files):
    """Seconds, and the peak resident memory of this whole process in MB, mapped files included."""
    scan = data.with_range(pl.scan_parquet(files))
    start = time.perf_counter()
    CALLS[name][1](scan.err("y", "p"))
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return time.perf_counter() - start, int(status["VmHWM"].split()[0]) / 1024


def main():
    print(
        "| verb | MB at 10 million rows | MB at 100 million | at most | s at 10 million | s at 100 million |"
    )
    print("|---|--:|--:|--:|--:|--:|")
    missed, os.environ["POLARS_MAX_THREADS"] = 0, "2"
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{i}.parquet") for i in range(10)]
        for seed, file in enumerate(files):
            df = data.with_weak_segment(
                data.with_features(data.predictions(models=2, seed=seed), 2, 10 + seed)
            )
            df.with_columns(month=pl.int_range(pl.len()) % 2).write_parquet(file, compression="lz4")
        for name in filter(is_chosen, CALLS):
            with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
                (brief, small), (long, large) = pool.starmap(peak_of, [(name, files[:1]), (name, files)], 1)
            most = CALLS[name][0]
            too_large, too_slow = (
                large > most or (most == SUMS and large > 1.5 * small),
                long > MOST_GROWTH * brief,
            )
            missed += too_large + too_slow
            sizes = f"{small:.0f}", flagged(f"{large:.0f}", too_large), f"{most:,}"
            print_row(name, *sizes, f"{brief:.1f}", flagged(f"{long:.1f}", too_slow))
    return missed
