"""Print the calibration table: `python -m benchmarks.calibration`. Exits 1 if a claim fails."""

import sys
from itertools import chain

from benchmarks import calibration_findings, calibration_intervals

if __name__ == "__main__":
    print("| claim | measured | must be |\n|---|--:|---|")
    failed = False
    for what, share, low, high in chain(calibration_intervals.rows(10_000), calibration_findings.rows(200)):
        if low is None:
            bounds = "a known limit"
        else:
            bounds = (
                f"at most {high:.0%}"
                if low == 0
                else f"at least {low:.0%}"
                if high == 1
                else f"{low:.0%} to {high:.0%}"
            )
            if not low <= share <= high:
                failed, bounds = True, f"{bounds}: **missed**"
        print(f"| {what} | {share:.1%} | {bounds} |", flush=True)
    sys.exit(failed)
