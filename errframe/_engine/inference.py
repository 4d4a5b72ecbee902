"""How sure each estimate is, given the dependence between rows that the user has declared."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import polars as pl

from errframe._engine import passes, variance
from errframe._engine.influence import Evaluated, Influence, evaluated
from errframe._engine.intervals import Ends, Shape
from errframe._engine.paired import PairedTests
from errframe._engine.plan import Plan
from errframe._engine.quantile_interval import enclosing
from errframe._engine.uncertainty import Array, Positions, Uncertainty
from errframe._engine.variance import Cells
from errframe._input.sample import Sample
from errframe.exceptions import ErrframeValueError, counted

# There can be as many cells of cluster × period as rows. Beyond this many, each row counts as a cell.
_MOST_CELLS = 2_000_000
# Two windows have one degree of freedom, which would leave every comparison unclear.
_FEWEST_WINDOWS = 3


@dataclass(frozen=True)
class Wanted:
    """Which estimates need an interval or a test, and of what kind. See the arguments of `measure`."""

    names: frozenset[str] = frozenset()
    horizon: int | None = None
    paired: bool = False

    def among(self, names: Iterable[str]) -> Wanted:
        return replace(self, names=self.names.intersection(names))

    def needs_rows(self, sample: Sample) -> bool:
        """Whether the variance between single rows is needed.

        It is with no dependence, with both clusters and time, and to test a segment that is one cluster.
        """
        return bool(sample.cluster) == (sample.time is not None) or (self.paired and bool(sample.by))


@dataclass(frozen=True, eq=False)
class Inferred:
    """All that one column of estimates needs for its intervals and tests.

    Attributes:
        enclose: For a quantile, finds the interval at a level. That reads the rows again.
    """

    shape: Shape
    error: Uncertainty
    enclose: Callable[[float], Ends] | None = None

    @classmethod
    def stacked(cls, parts: Sequence[Inferred]) -> Inferred:
        """One part after another."""
        finders = [part.enclose for part in parts if part.enclose]

        def enclose(level: float) -> Ends:
            low, high = np.hstack([find(level) for find in finders])
            return low, high

        error = Uncertainty.combined([part.error for part in parts], np.concatenate)
        return cls(parts[0].shape, error, enclose if finders else None)

    def take(self, chosen: Positions) -> Inferred:
        def enclose(find: Callable[[float], Ends], level: float) -> Ends:
            low, high = find(level)
            return low[chosen], high[chosen]

        return Inferred(self.shape, self.error.take(chosen), self.enclose and partial(enclose, self.enclose))


def time_columns(sample: Sample) -> list[str]:
    """The columns that order the rows: any `time` and, in a backtest, the `cutoff` of each window."""
    if sample.time is None:
        return []
    return ["time", "cutoff"] if "cutoff" in sample.rows.schema else ["time"]


def inferred(
    plan: Plan,
    influences: Sequence[Mapping[str, Influence]],
    values: Mapping[str, Array],
    sample: Sample,
    table: pl.DataFrame,
    wanted: Wanted,
) -> dict[str, Inferred]:
    """Each estimate's uncertainty: all segments of the first model, then all of the next, and so on.

    `values` has a row for each model.
    """
    names = list(influences[0])
    if not names:
        return {}
    with np.errstate(all="ignore"):
        estimates = evaluated(
            [model[name] for name in names for model in influences],
            [value for name in names for value in values[name]],
            table,
        )
        blocks = _Blocks(plan, sample, table, estimates, wanted.horizon)
        errors = [blocks.uncertainty(each, paired=wanted.paired) for each in estimates]
        for allow in (variance.with_steps, variance.with_enough_events):
            errors = list(map(allow, errors, estimates))
        if wanted.paired and wanted.horizon is None:
            errors = list(map(PairedTests(plan, sample, table, estimates).guarded, estimates, errors))
    found = {}
    for i, name in enumerate(names):
        own = slice(i * len(influences), (i + 1) * len(influences))
        shape = influences[0][name].shape
        enclose = partial(enclosing, plan, sample, estimates[own], errors[own])
        found[name] = Inferred(
            shape,
            Uncertainty.combined(errors[own], np.concatenate),
            enclose if shape is Shape.QUANTILE else None,
        )
    return found


class _Blocks:
    """The sums of the declared clusters and periods. Each kind is read once, for all estimates."""

    def __init__(
        self,
        plan: Plan,
        sample: Sample,
        table: pl.DataFrame,
        estimates: Sequence[Evaluated],
        horizon: int | None,
    ) -> None:
        names = sorted({name for each in estimates for name in [*each.influence.sums, each.influence.count]})
        self._sample, self._horizon = sample, horizon
        self._has_windows = horizon is None and "cutoff" in time_columns(sample)
        self._sums = sums = cache(lambda within: passes.cells(plan, sample, table, within, names))
        self._cells = cache(lambda within, count: Cells(sums(within), count, table.height))
        if sample.time is not None:
            self._refuse_unknown_times(sample.time.label, {each.influence.count for each in estimates})

    def uncertainty(self, estimate: Evaluated, *, paired: bool) -> Uncertainty:
        """In a backtest, a shock may hit a period or a whole window. The larger variance counts."""
        found = self._along("time", estimate, paired=paired)
        if not self._has_windows:
            return found
        is_enough = self._cells(("cutoff",), estimate.influence.count).lengths >= _FEWEST_WINDOWS
        if not is_enough.any():
            return found
        by_window = self._along("cutoff", estimate, paired=paired)
        return by_window.where(is_enough & (by_window.se > found.se), found)

    def _along(self, clock: str, estimate: Evaluated, *, paired: bool) -> Uncertainty:
        sample, count = self._sample, estimate.influence.count
        if sample.cluster and sample.time is not None:
            return self._of_both(clock, estimate)
        if sample.cluster:
            cells = self._cells(sample.cluster, count)
            found = variance.of_clusters(estimate, cells)
        elif sample.time is not None:
            cells = self._cells((clock,), count)
            found = variance.of_periods(estimate, cells, self._horizon)
        else:
            return variance.of_rows(estimate)
        if paired and sample.by:
            # A segment that is one cluster or period is tested on its rows, as the claim is about it alone.
            return variance.of_rows(estimate).where(cells.lengths == 1, found)
        return found

    def _of_both(self, clock: str, estimate: Evaluated) -> Uncertainty:
        cluster, count = self._sample.cluster, estimate.influence.count
        clusters, periods = self._cells(cluster, count), self._cells((clock,), count)
        most = np.minimum(clusters.lengths * periods.lengths, estimate.stored(count)).sum()
        crossed = ((clusters.lengths > 1) & (periods.lengths > 1)).any()
        if crossed and most <= _MOST_CELLS:
            overlap = variance.of_clusters(estimate, self._cells((*cluster, clock), count))
        else:
            overlap = variance.of_rows(estimate)
        return variance.of_both(
            variance.of_clusters(estimate, clusters),
            variance.of_periods(estimate, periods, self._horizon),
            overlap,
        )

    def _refuse_unknown_times(self, label: object, counts: set[str]) -> None:
        periods = self._sums(("time",))
        if not periods["time"].has_nulls():
            return
        unknown = periods.filter(periods["time"].is_null())
        if rows := max(int(unknown[name].sum()) for name in counts):
            raise ErrframeValueError(
                f"`time` column {label!r} is missing in {counted(rows)}, which therefore cannot be "
                "put in order. Fill it, or filter those rows out."
            )
