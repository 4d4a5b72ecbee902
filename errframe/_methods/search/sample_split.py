"""Split rows into those to search and those to confirm on, the same on every backend and run."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from errframe._frames.rows import Rows, distinct
from errframe._frames.sampling import permutation
from errframe._input.cases import Cases

# More clusters than this are tested in groups, which are just as independent of each other.
_MOST_UNITS = 128
# With both clusters and periods, the scarcer kind needs this many units to be split, and to be tested by.
_FEWEST_TO_SPLIT, _FEWEST_TO_TEST = 20, 4


@dataclass(frozen=True, eq=False)
class SampleSplit:
    """Whole clusters, and whole blocks of periods, go to one side or the other.

    Attributes:
        units: For each kind of dependence, a table of its keys. The last column is the unit of the rows to
            confirm on, and -1 for the rows to search. If two kinds are split, half of the rows are neither.
        split: The units that have such a -1. The others only serve the tests.
    """

    units: Sequence[pl.DataFrame]
    split: Sequence[str]

    @classmethod
    def of(cls, cases: Cases) -> SampleSplit:
        kinds = [list(cases.cluster)] if cases.cluster else []
        if cases.time is not None:
            kinds.append(["time"])
        numbered = [_numbered(cases.rows, keys) for keys in kinds]
        most = max((count for *_, count in numbered), default=0)
        units, split = list[pl.DataFrame](), []
        for table, position, count in numbered:
            name, unit = f"unit{len(units)}", position % _MOST_UNITS
            if count >= min(_FEWEST_TO_SPLIT, most):
                split.append(name)
                unit[position < count // 2] = -1
            if count >= min(_FEWEST_TO_TEST, most):
                units.append(table.with_columns(pl.Series(name, unit, pl.Int16)))
        return cls(units, split)

    @property
    def names(self) -> list[str]:
        return [table.columns[-1] for table in self.units]

    def marked(self, rows: Rows) -> Rows:
        """The rows with their units."""
        tables = self.units

        def mark(part: pl.LazyFrame) -> pl.LazyFrame:
            for table in tables:
                part = part.join(table.lazy(), table.columns[:-1], "left", nulls_equal=True)
            return part

        return rows.pipe(mark)

    def searched(self, sample: pl.DataFrame, total: int, content: Sequence[str]) -> pl.DataFrame:
        """The marked rows of a sample to search. Of independent rows, that is at most half of the `total`."""
        if self.units:
            return sample.filter(pl.col(name) < 0 for name in self.split)
        if 2 * sample.height <= total:
            return sample
        # Sort by the values first, so that the draw does not depend on row order, units or unused columns.
        return sample.sort(content).filter(permutation(sample.height) < total // 2)


def _numbered(rows: Rows, keys: list[str]) -> tuple[pl.DataFrame, NDArray[np.int64], int]:
    """The distinct keys, a random number for the unit of each, and how many units there are."""
    table = distinct(rows, *keys).sort(keys, nulls_last=True)
    # Neighbouring periods are alike, so they stay together.
    length = max(1, math.isqrt(table.height) // 2) if keys == ["time"] else 1
    count = math.ceil(table.height / length)
    return table, permutation(count)[np.arange(table.height) // length], count
