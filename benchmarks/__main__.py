"""Print the performance tables: `python -m benchmarks [section ...]`. Exits 1 if a floor is missed."""

import argparse
import subprocess
import sys
from itertools import chain

from benchmarks import cluster, limits, shapes, targets, verbs
from benchmarks.harness import print_races

SECTIONS = {
    "targets": lambda: print_races(chain(targets.by_group(), targets.against_duckdb(), targets.forecasts())),
    "slow-peers": lambda: print_races(targets.slow_peers()),
    "shapes": lambda: print_races(chain(shapes.groups(), shapes.keys(), shapes.values(), shapes.models())),
    "verbs": verbs.print_table,
    "memory": limits.print_memory,
    "bounds": limits.print_bounds,
    "dask": lambda: print_races(cluster.jobs()),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; all by default")
    sections = parser.parse_args().sections or list(SECTIONS)
    if len(sections) == 1:
        print(f"\n## {sections[0]}\n")
        sys.exit(SECTIONS[sections[0]]() > 0)
    # A process for each, so that one section's memory and threads cannot slow the next.
    sys.exit(max(subprocess.call([sys.executable, "-m", "benchmarks", section]) for section in sections))
