"""Print the performance tables: `python -m benchmarks [section ...]`. Exits 1 if a floor is missed."""

import argparse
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
    missed = 0
    for section in parser.parse_args().sections or SECTIONS:
        print(f"\n## {section}\n")
        missed += SECTIONS[section]()
    sys.exit(missed > 0)
