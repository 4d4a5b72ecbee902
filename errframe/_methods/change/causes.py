"""Which groups of levels account for a change, beyond chance."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from errframe._engine.measure import measure
from errframe._engine.uncertainty import Array
from errframe._input.cases import Cases
from errframe._methods.change import contrasts
from errframe._methods.change.contrasts import Contrast
from errframe._methods.change.decomposition import LevelSums, safe_ratio
from errframe._methods.features import Feature
from errframe.metrics import Metric

# Of a feature with more levels, only this many are tried, and no runs of neighbours.
_MOST_LEVELS = 40
_MOST_CANDIDATES = 12
_MOST_OWN_CHANGES_A_FEATURE = 3
# The p-value that a group's own change must beat on dependent rows. It is lenient because shocks to all
# levels blur that change. The strict test is that the group changed differently from the others.
_OWN_CHANGE_LIMIT = 0.05
# On many rows anything is beyond chance. A cause must also be this much of the change, and of the metric.
_LEAST_OF_CHANGE, _LEAST_OF_METRIC = 0.1, 0.005


@dataclass(frozen=True, eq=False)
class Split:
    """A feature's sums. If it is `secondary`, its causes give way to others that explain them."""

    feature: Feature
    sums: LevelSums
    secondary: bool = False


@dataclass(frozen=True, eq=False)
class Candidate:
    """The levels from `start` up to `stop`, as a cause.

    Attributes:
        tests: All must hold, for the one group that they have.
        strength: z², less what trying so many groups gives by chance.
        limit: The p-value to beat.
        amount: How much of the change it accounts for.
    """

    split: Split
    kind: Literal["mix", "within"]
    start: int
    stop: int
    tests: Sequence[Contrast]
    strength: float
    limit: float
    amount: float

    @property
    def group(self) -> Array:
        return _groups([(self.start, self.stop)], self.split.sums).ravel()


def candidates(split: Split, alpha: float) -> list[Candidate]:
    """A feature's likeliest shift of mix and changes within levels. They share the error rate `alpha`."""
    sums = split.sums
    spans, tried = _spans(split)
    if not spans:
        return []
    groups = _groups(spans, sums)
    limit, by_chance = alpha / (2 * tried), 2 * math.log(tried)

    def candidate(
        kind: Literal["mix", "within"], i: int, tests: list[Contrast], z: Array, amount: float
    ) -> Candidate:
        own = [Contrast(*(part[i] for part in test)) for test in tests]
        return Candidate(split, kind, *spans[i], own, float(z[i] ** 2 - by_chance), limit, amount)

    # A shift of mix matters if a group's share moves and its rows are harder or easier: z is Sobel's.
    share, difficulty = tests = [contrasts.of_share(sums, groups), contrasts.of_difficulty(sums, groups)]
    mix = float(sums.mix.sum())
    z = np.maximum(np.sign(mix) * safe_ratio(share.z * difficulty.z, np.hypot(share.z, difficulty.z)), 0)
    z = np.where(_mix_between(sums, groups) * np.sign(mix) > _LEAST_OF_CHANGE * abs(mix), z, 0)
    # A group ties with its complement. Name the one with the larger loss.
    found = [candidate("mix", int(np.argmax(z * (1 + 1e-6 * (difficulty.z > 0)))), tests, z, mix)]

    tests = contrasts.of_own_change(sums, groups)
    each = np.array([test.z for test in tests])
    z = np.maximum(np.maximum(each.min(axis=0), -each.max(axis=0)), 0)  # zero unless all point one way
    while z.any() and len(found) <= _MOST_OWN_CHANGES_A_FEATURE:
        best = int(np.argmax(z))
        found.append(candidate("within", best, tests, z, float(groups[best] @ sums.within)))
        z = np.where(groups @ groups[best] > 0, 0, z)
    return found


def screened(found: Sequence[Candidate]) -> list[Candidate]:
    """Those that matter, and are beyond chance if rows are independent. The strongest come first."""
    kept = [each for each in found if _matters(each) and all(_p(test.z) < each.limit for test in each.tests)]
    return sorted(kept, key=lambda each: (each.split.secondary, -round(each.strength, 6)))[:_MOST_CANDIDATES]


def confirmed(kept: list[Candidate], cases: Cases) -> list[Candidate]:
    """Those that hold when the same sums are tested by cluster and period, if the cases have any."""
    if not kept or not cases.is_dependent:
        return kept
    on_rows = {
        f"test {i} {j}": _on_rows(_levelled(test, each.split.sums), f"code {i}")
        for i, each in enumerate(kept)
        for j, test in enumerate(each.tests)
    }
    codes = {f"code {i}": each.split.feature.levels.code for i, each in enumerate(kept)}
    metrics = {name: Metric.derived(lambda s, name=name: s.mean(pl.col(name))) for name in on_rows}  # type: ignore[misc]
    scores = measure(cases.with_columns(**codes).with_columns(**on_rows), metrics, infer=list(metrics))

    def holds(i: int, cause: Candidate) -> bool:
        limits = [cause.limit] * len(cause.tests)
        if cause.kind == "within":
            limits[0] = _OWN_CHANGE_LIMIT
        return all(scores.p(f"test {i} {j}").fill_null(1.0).item() < limit for j, limit in enumerate(limits))

    return [cause for i, cause in enumerate(kept) if holds(i, cause)]


def distinct(causes: Sequence[Candidate], sample: pl.DataFrame) -> list[Candidate]:
    """Drop causes that an earlier one explains, as 'weather = rain' explains 'humidity is high'.

    `sample` has the features, `after`, and `loss` and `size` with their weights.
    """
    side = sample["after"].to_numpy().astype(int)
    loss, size = sample["loss"].to_numpy(), sample["size"].to_numpy()
    codes = {
        each.split: sample.select(each.split.feature.levels.code).to_series().to_numpy() for each in causes
    }

    def is_explained_by(cause: Candidate, other: Split) -> bool:
        """Whether the other feature's levels alone would give half of what marks the cause out."""
        test, cell = cause.tests[-1], (side, codes[cause.split])
        expected = other.sums.means[side, codes[other]] * size
        theirs, whole = (
            (test.on_loss[cell] * each + test.on_size[cell] * size).sum() for each in (expected, loss)
        )
        return bool(theirs * np.sign(whole) > abs(whole) / 2)

    kept: list[Candidate] = []
    for cause in causes:
        if not any(is_explained_by(cause, other.split) for other in kept if other.split is not cause.split):
            kept.append(cause)
    return kept


def _spans(split: Split) -> tuple[list[tuple[int, int]], int]:
    """The groups of levels to test, and how many separate tests those amount to."""
    sums, levels = split.sums, split.feature.levels
    present = [int(code) for code in np.flatnonzero(sums.size.any(axis=0))]
    if len(present) > _MOST_LEVELS:
        largest = np.argsort(-(np.abs(sums.mix) + np.abs(sums.within)), kind="stable")[:_MOST_LEVELS]
        return [(int(code), int(code) + 1) for code in largest], len(present)
    spans = [(code, code + 1) for code in present]
    if levels.ordered:
        known = [code for code in present if code != levels.missing]
        spans += [(first, last + 1) for i, first in enumerate(known) for last in known[i + 1 :]]
    spans = [(start, stop) for start, stop in spans if start > present[0] or stop <= present[-1]]
    # Runs overlap so much that they are as likely to pass by chance as about L·log L separate groups.
    return spans, min(len(spans), math.ceil(len(present) * math.log(len(present) + 1)))


def _groups(spans: Sequence[tuple[int, int]], sums: LevelSums) -> Array:
    codes = np.arange(sums.size.shape[1])
    return np.array([(codes >= start) & (codes < stop) for start, stop in spans], dtype=float)


def _mix_between(sums: LevelSums, groups: Array) -> Array:
    """The mix that each group would have, if the feature had only it and the rest as levels."""

    def usual(chosen: Array) -> Array:
        sizes = sums.size @ chosen.T
        return safe_ratio(safe_ratio(sums.loss @ chosen.T, sizes).sum(axis=0), (sizes != 0).sum(axis=0))

    return np.asarray(groups @ (sums.shares[1] - sums.shares[0]) * (usual(groups) - usual(1 - groups)))


def _matters(cause: Candidate) -> bool:
    before, after = cause.split.sums.overall
    least = max(_LEAST_OF_CHANGE * abs(after - before), _LEAST_OF_METRIC * max(abs(before), abs(after)))
    return cause.strength > 0 and abs(cause.amount) > least


def _p(z: Array) -> float:
    return math.erfc(abs(float(z)) / math.sqrt(2))


def _levelled(test: Contrast, sums: LevelSums) -> Contrast:
    """The same total, spread evenly over the sides. A real step between them would pass for a slow drift."""
    of_sides, sizes = (test.on_loss * sums.loss + test.on_size * sums.size).sum(axis=1), sums.size.sum(axis=1)
    step = safe_ratio(of_sides, sizes) - safe_ratio(of_sides.sum(), sizes.sum())
    return test._replace(on_size=test.on_size - step[:, None])


def _on_rows(test: Contrast, code: str) -> pl.Expr:
    cell = pl.col("after").cast(pl.UInt32) * test.on_loss.shape[1] + pl.col(code)
    on_loss, on_size = (pl.lit(pl.Series(each.ravel())).gather(cell) for each in (test.on_loss, test.on_size))
    return on_loss * pl.col("loss") + on_size * pl.col("size")
