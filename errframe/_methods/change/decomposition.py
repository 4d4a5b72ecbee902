"""Split a change into a shift of mix and a change within levels (Kitagawa, 1955)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from errframe._engine.uncertainty import Array
from errframe._frames.rows import COUNT, totals
from errframe._input.cases import Cases
from errframe._methods.features.levels import Levels


def safe_ratio(top: Array, bottom: Array) -> Array:
    """`top / bottom`, or zero where `bottom` is zero."""
    top, bottom = np.broadcast_arrays(top, bottom)
    return np.divide(top, bottom, out=np.zeros(top.shape), where=bottom != 0)


def weighted(cases: Cases) -> dict[str, pl.Expr]:
    """Each row's `loss` and `size`, times its weight."""
    return {name: cases.layout.weighed(pl.col(name)) for name in ("loss", "size")}


@dataclass(frozen=True, eq=False)
class LevelSums:
    """One feature's sums, with a row for each side (before, after) and a column for each level.

    The metric is Σ loss / Σ size. A row's size is its weight, times |y| in a ratio such as `wape`.
    """

    rows: NDArray[np.int64]
    loss: Array
    size: Array
    loss_squared: Array
    loss_by_size: Array
    size_squared: Array

    @classmethod
    def of(cls, cases: Cases, levels: Levels) -> LevelSums:
        """In one pass over cases with `after`, `loss` and `size`."""
        loss, size = pl.col("loss"), pl.col("size")
        values = {
            "loss": loss,
            "size": size,
            "loss_squared": loss * loss,
            "loss_by_size": loss * size,
            "size_squared": size * size,
        }
        rows = cases.with_columns(level=levels.code, **weighted(cases)).rows
        table = totals(
            rows, ["after", "level"], rows=COUNT, **{name: each.sum() for name, each in values.items()}
        )
        cell = table["after"].to_numpy().astype(int), table["level"].to_numpy()

        def spread(name: str) -> Any:
            column = table[name].to_numpy()
            sums = np.zeros((2, levels.missing + 1), column.dtype)
            sums[cell] = column
            return sums

        return cls(**{name: spread(name) for name in ("rows", *values)})

    @cached_property
    def shares(self) -> Array:
        return safe_ratio(self.size, self.size.sum(axis=1, keepdims=True))

    @cached_property
    def means(self) -> Array:
        """Zero for a level that a side lacks."""
        return safe_ratio(self.loss, self.size)

    @cached_property
    def overall(self) -> Array:
        return safe_ratio(self.loss.sum(axis=1), self.size.sum(axis=1))

    @cached_property
    def mix(self) -> Array:
        """What each level adds by growing or shrinking. A level on one side only uses that side's mean."""
        usual = safe_ratio(self.means.sum(axis=0), (self.size != 0).sum(axis=0))
        return np.asarray((self.shares[1] - self.shares[0]) * (usual - self.overall.mean()))

    @cached_property
    def within(self) -> Array:
        """What each level adds by its own change."""
        change = np.where(
            self.size.all(axis=0), self.shares.mean(axis=0) * (self.means[1] - self.means[0]), 0
        )
        # In `wape`, a level whose actuals are all zero has a loss but no size, and so no mean.
        sizeless = safe_ratio(np.where(self.size == 0, self.loss, 0), self.size.sum(axis=1, keepdims=True))
        return np.asarray(change + sizeless[1] - sizeless[0])

    def squares_about(self, centre: Array) -> Array:
        """Σ (loss − centre · size)² in each cell, and no less than rounding leaves of it."""
        squares = self.loss_squared - 2 * centre * self.loss_by_size + centre**2 * self.size_squared
        return np.maximum(squares, 1e-14 * self.loss_squared)
