"""Arithmetic on statistics that carries its own derivatives, so that any formula has an interval."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass

import polars as pl

Gradient = Mapping[Hashable, pl.Expr]


@dataclass(frozen=True, eq=False)
class Estimate:
    """One number for each segment.

    `gradient` holds the derivative by each mean or quantile that the value rests on. It is None
    once an extreme is involved.
    """

    value: pl.Expr
    gradient: Gradient | None

    def __add__(self, other: Estimate | float) -> Estimate:
        other = _estimate(other)
        return _chain(self.value + other.value, (self, lambda slope: slope), (other, lambda slope: slope))

    def __sub__(self, other: Estimate | float) -> Estimate:
        other = _estimate(other)
        return _chain(self.value - other.value, (self, lambda slope: slope), (other, lambda slope: -slope))

    def __rsub__(self, other: float) -> Estimate:
        return _estimate(other) - self

    def __mul__(self, other: Estimate | float) -> Estimate:
        factor = _estimate(other)
        return _chain(
            self.value * factor.value,
            (self, lambda slope: slope * factor.value),
            (factor, lambda slope: slope * self.value),
        )

    def __truediv__(self, other: Estimate | float) -> Estimate:
        """Null where the divisor is zero."""
        other = _estimate(other)
        divisor = pl.when(other.value != 0).then(other.value)
        ratio = self.value / divisor
        return _chain(
            ratio, (self, lambda slope: slope / divisor), (other, lambda slope: -ratio * (slope / divisor))
        )

    __radd__ = __add__
    __rmul__ = __mul__

    def sqrt(self) -> Estimate:
        root = self.value.sqrt()
        # A root of zero comes from rows that are all zero, which do not vary.
        return _chain(root, (self, lambda slope: pl.when(root > 0).then(slope / (2 * root)).otherwise(0.0)))

    def abs(self) -> Estimate:
        sign = pl.when(self.value < 0).then(-1.0).otherwise(1.0)
        return _chain(self.value.abs(), (self, lambda slope: slope * sign))

    def where(self, condition: pl.Expr, otherwise: float | None = None) -> Estimate:
        """This value where the condition on the statistics holds."""
        return Estimate(pl.when(condition).then(self.value).otherwise(otherwise), self.gradient)


def _estimate(number: Estimate | float) -> Estimate:
    return number if isinstance(number, Estimate) else Estimate(pl.lit(float(number)), {})


def _chain(value: pl.Expr, *operands: tuple[Estimate, Callable[[pl.Expr], pl.Expr]]) -> Estimate:
    gradient: dict[Hashable, pl.Expr] = {}
    for operand, scale in operands:
        if operand.gradient is None:
            return Estimate(value, None)
        for mean, slope in operand.gradient.items():
            gradient[mean] = gradient[mean] + scale(slope) if mean in gradient else scale(slope)
    return Estimate(value, gradient)
