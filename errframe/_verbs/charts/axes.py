"""The range of an axis, and whether it must be log-like for skewed values to be read."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

# If the largest size is this many times the median, a linear axis would crowd most values at zero.
_CROWDED, _CROWDED_WITH_SIGNS = 6, 40
_FEWEST_VALUES = 30
# Means that span this factor get a log axis, so that the smallest can be judged too.
_WIDE_SPAN = 15


@dataclass(frozen=True)
class Axis:
    """From `low` to `high`. With a `linear_range`, it is linear that near to zero, and log beyond."""

    low: float
    high: float
    linear_range: float | None = None

    @classmethod
    def of(cls, values: pl.Series) -> Axis:
        """For a fair sample of the values, joined by any extreme ones."""
        numbers = values.drop_nulls().to_numpy()
        low, high, sizes = float(numbers.min()), float(numbers.max()), np.abs(numbers[numbers != 0])
        if len(sizes) < _FEWEST_VALUES:
            return cls(low, high)
        small, median = map(float, np.quantile(sizes, [0.1, 0.5]))
        if sizes.max() <= median * (_CROWDED_WITH_SIGNS if low < 0 else _CROWDED):
            return cls(low, high)
        return cls(low, high, median if low < 0 else max(small, median / 100))

    @classmethod
    def of_means(cls, values: pl.Series) -> Axis:
        numbers = values.drop_nulls().to_numpy()
        low, high = float(numbers.min()), float(numbers.max())
        return cls(low, high, low / 100 if 0 < _WIDE_SPAN * low < high else None)

    def place(self, value: pl.Expr) -> pl.Expr:
        """How far along the axis a value lies, from 0 to 1."""
        low, high = pl.select(self._symlog(pl.lit(pl.Series([self.low, self.high])))).to_series()
        place: pl.Expr = (self._symlog(value) - low) / (high - low or 1.0)
        return place

    def _symlog(self, value: pl.Expr) -> pl.Expr:
        return (
            value if self.linear_range is None else value.sign() * (value.abs() / self.linear_range).log1p()
        )
