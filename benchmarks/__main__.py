"""Print the performance tables: `python -m benchmarks [section ...]`. Exits 1 if a floor is missed."""

import argparse
import os
import subprocess
import sys
import warnings
from importlib import import_module

# Each section's module.
SECTIONS = {
    "targets": "targets",
    "costs": "costs",
    "forecasts": "forecasts",
    "shapes": "shapes",
    "verbs": "verbs",
    "memory": "memory",
    "bounds": "limits",
    "dask": "cluster",
    "slow-peers": "slow_peers",
}
ON_REQUEST = {"slow-peers"}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; all but the last by default"
    )
    parser.add_argument(
        "--shrink", type=int, help="use this many times fewer rows, to try the benchmarks out"
    )
    parser.add_argument("--only", help="run only the jobs whose names contain this")
    arguments = parser.parse_args()
    # The environment takes these to the processes that the sections start.
    for name in ("shrink", "only"):
        if value := getattr(arguments, name):
            os.environ[f"BENCHMARK_{name.upper()}"] = str(value)
    sections = arguments.sections or [name for name in SECTIONS if name not in ON_REQUEST]
    if unknown := set(sections) - set(SECTIONS):
        parser.error(f"there is no section {', '.join(unknown)}")
    if len(sections) == 1:
        print(f"\n## {sections[0]}\n")
        warnings.simplefilter("ignore", import_module("errframe").ErrframeWarning)
        missed = import_module(f"benchmarks.{SECTIONS[sections[0]]}").main()
        if disagreements := import_module("benchmarks.harness").disagreements:
            raise ExceptionGroup("Some answers disagree, so their times mean nothing.", disagreements)
        sys.exit(missed > 0)
    # A process for each, so that one section's memory and threads cannot slow the next.
    sys.exit(max(subprocess.call([sys.executable, "-m", "benchmarks", section]) for section in sections))
