"""Print the tables of docs/calibration.md: `python -m benchmarks.calibration`. Exits 1 if a claim fails."""

import sys

from benchmarks import (
    calibration_backtests,
    calibration_change,
    calibration_diagnosis,
    calibration_gates,
    calibration_grid,
    calibration_intervals,
    calibration_segments,
)

GRID_RUNS = 1000
# Each module's `rows(runs)` yields (what, measured share, lowest allowed, highest allowed).
PARTS = [
    (calibration_intervals, 4000),
    (calibration_gates, 200),
    (calibration_diagnosis, 400),
    (calibration_change, 300),
    (calibration_segments, 200),
    (calibration_backtests, 400),
]


def bounds(low, high):
    if low is None:
        return "a known limit"
    if low == 0:
        return f"at most {high:.0%}"
    return f"at least {low:.0%}" if high == 1 else f"{low:.0%} to {high:.0%}"


def main():
    cells = calibration_grid.grid(GRID_RUNS)
    print("\n".join(calibration_grid.summary(cells)), flush=True)
    print("\n| claim | measured | must be |\n|---|--:|---|")
    missed = False
    for rows in [calibration_grid.claims(cells), *(part.rows(runs) for part, runs in PARTS)]:
        for what, share, low, high in rows:
            holds = low is None or low <= share <= high
            missed |= not holds
            print(
                f"| {what} | {share:.1%} | {bounds(low, high)}{'' if holds else ': **missed**'} |", flush=True
            )
    return missed


if __name__ == "__main__":
    sys.exit(main())
