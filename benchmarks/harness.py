"""Time errframe and its peers in turn, and check that they agree."""

import gc
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np


@dataclass
class Job:
    """Calls that do the same work. Each returns a table, or a dict, with the columns in `agree`.

    `floors` gives, for some peers, the least ratio of their time to errframe's that is acceptable.
    """

    name: str
    ours: Callable
    peers: dict[str, Callable]
    agree: tuple[str, ...] = ()
    floors: dict[str, float] = field(default_factory=dict)


def race(job, patience=1.5):
    """Each contender's best time in seconds, errframe's first. Rounds alternate, so drift hits all alike."""
    calls = {"errframe": job.ours, **job.peers}
    times, results = {name: [] for name in calls}, {}
    for round_ in range(25):
        for name, call in calls.items():
            # A first run pays for imports and fresh memory, so all but the very slow get three.
            if sum(times[name]) > (15 if round_ < 3 else patience):
                continue
            gc.disable()
            start = time.perf_counter()
            results[name] = call()
            times[name].append(time.perf_counter() - start)
            gc.enable()
    for name in job.peers:
        for column in job.agree:
            ours, theirs = (
                np.sort(np.asarray(results[who][column], float).ravel()) for who in ("errframe", name)
            )
            np.testing.assert_allclose(
                ours, theirs, rtol=1e-6, atol=1e-9, err_msg=f"{job.name}: {name}, {column}"
            )
    return {name: min(seen) for name, seen in times.items()}


def ms(seconds):
    return f"{seconds * 1000:,.0f}" if seconds >= 0.01 else f"{seconds * 1000:.1f}"


def times(ratio):
    return f"{ratio:,.0f}×" if ratio >= 20 else f"{ratio:.1f}×" if ratio >= 1.5 else f"{ratio:.2f}×"


def print_races(jobs):
    """A row for each peer that has a floor, or else for the fastest. Returns how many floors were missed."""
    print("| job | errframe, ms | alternative | its ms | ratio | floor |\n|---|--:|---|--:|--:|--:|")
    missed = 0
    for job in jobs:
        best = race(job)
        for peer in job.floors or [min(job.peers, key=best.get)]:
            ratio, floor = best[peer] / best["errframe"], job.floors.get(peer)
            miss = floor is not None and ratio < floor
            missed += miss
            bound = "" if floor is None else f"{round(floor, 2):,g}×" + " **missed**" * miss
            cells = [job.name, ms(best["errframe"]), peer, ms(best[peer]), times(ratio), bound]
            print(f"| {' | '.join(cells)} |", flush=True)
    return missed
