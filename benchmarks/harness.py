"""Time errframe and its peers in turn, and check that they agree."""

import gc
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import polars as pl

# These fail the run at its end, so that one of them does not cost the other jobs' times.
disagreements = []


@dataclass
class Job:
    """Calls that do the same work.

    Each returns a table, or a dict of columns, or a function that makes one once the clock has stopped.

    Attributes:
        agree: The columns in which the answers must be the same.
        floors: For some peers, the least ratio of their time to errframe's that is acceptable.
        keys: The columns that identify a row of the answer. Without any, the rows' order must agree too.
    """

    name: str
    ours: Callable
    peers: dict[str, Callable]
    agree: tuple[str, ...] = ()
    floors: dict[str, float] = field(default_factory=dict)
    keys: tuple[str, ...] = ("key",)


def is_chosen(name):
    return os.environ.get("BENCHMARK_ONLY", "") in name


def race(job, patience=0.7):
    """Each contender's best time in seconds, errframe's first. Rounds alternate, so drift hits all alike."""
    calls = {"errframe": job.ours, **job.peers}
    times, results = {name: [] for name in calls}, {}
    for round_ in range(25):
        for name, call in calls.items():
            # A first run pays for imports and fresh memory, so all but the slow get a second.
            if sum(times[name]) > (3 if round_ < 2 else patience):
                continue
            gc.disable()
            start = time.perf_counter()
            results[name] = call()
            times[name].append(time.perf_counter() - start)
            gc.enable()
    if job.agree:
        for name in job.peers:
            try:
                assert_same(results["errframe"], results[name], job.keys, job.agree, f"{job.name}: {name}")
            except AssertionError as error:
                disagreements.append(error)
    return {name: min(seen) for name, seen in times.items()}


def assert_same(ours, theirs, keys, columns, what=""):
    """Both answers have the same keys, and the same values for each key."""
    ours, theirs = (_by_key(answer, keys, columns) for answer in (ours, theirs))
    assert ours.select(keys).equals(theirs.select(keys)), f"{what}: the keys differ"
    for column in columns:
        np.testing.assert_allclose(
            ours[column].to_numpy(),
            theirs[column].to_numpy(),
            rtol=1e-6,
            atol=1e-9,
            err_msg=f"{what}, {column}",
        )


def _by_key(answer, keys, columns):
    answer = answer() if callable(answer) else answer
    if isinstance(answer, pd.Series | pd.DataFrame):
        table = answer.reset_index(drop=not any(answer.index.names))
        answer = pl.from_pandas(table[[*keys, *columns]])
    table = pl.DataFrame(answer).select(pl.col(keys).cast(pl.String), pl.col(columns).cast(pl.Float64))
    return table.sort(keys) if keys else table


def ms(seconds):
    return f"{seconds * 1000:,.0f}" if seconds >= 0.01 else f"{seconds * 1000:.1f}"


def times(ratio):
    return f"{ratio:,.0f}×" if ratio >= 20 else f"{ratio:.1f}×" if ratio >= 1.5 else f"{ratio:.2f}×"


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def flagged(text, is_missed):
    return f"{text} **missed**" if is_missed else text


def print_races(jobs):
    """A row for each peer that has a floor, or else for the fastest. Returns how many floors were missed."""
    print("| job | errframe, ms | alternative | its ms | ratio | floor |\n|---|--:|---|--:|--:|--:|")
    missed = 0
    for job in (job for job in jobs if is_chosen(job.name)):
        best = race(job)
        for peer in job.floors or [min(job.peers, key=best.get)]:
            ratio, floor = best[peer] / best["errframe"], job.floors.get(peer)
            is_missed = floor is not None and ratio < floor
            missed += is_missed
            bound = "" if floor is None else flagged(f"{round(floor, 2):,g}×", is_missed)
            print_row(job.name, ms(best["errframe"]), peer, ms(best[peer]), times(ratio), bound)
    return missed


def print_costs(jobs):
    """Each job has one peer, a simpler call. Its floor is how many times as long the job may take."""
    print("| job | ms | beside | its ms | times as long | at most |\n|---|--:|---|--:|--:|--:|")
    missed = 0
    for job in (job for job in jobs if is_chosen(job.name)):
        best, ((peer, most),) = race(job), job.floors.items()
        cost = best["errframe"] / best[peer]
        missed += cost > most
        print_row(
            job.name,
            ms(best["errframe"]),
            peer,
            ms(best[peer]),
            times(cost),
            flagged(f"{most:g}×", cost > most),
        )
    return missed
