"""What is known about how far an estimate may be from the truth."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Flags = NDArray[np.bool_]
Positions = NDArray[np.integer[Any]]

# With fewer rows or blocks than this, a sample often lacks the values that would show its spread.
FEW = 100


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """Each field has one value for each row of a table of scores.

    A block is what counts as one independent observation: a row, a cluster or a period.

    Attributes:
        se: The standard error. NaN where there is none.
        noise: The standard error that rounding alone could give.
        df: The degrees of freedom of `se`.
        rows: The effective number of rows.
        blocks: The effective number of blocks.
        skew: The skewness of the estimate, or zero where it is not corrected for.
        rise: How far up an extreme block that the sample lacks could move the estimate.
        fall: How far down.
        null_se: The standard error if the true value were zero, where that can be larger. Else zero.
    """

    se: Array
    noise: Array
    df: Array
    rows: Array
    blocks: Array
    skew: Array
    rise: Array
    fall: Array
    null_se: Array

    @classmethod
    def of(cls, se: Array, **known: Array) -> Uncertainty:
        """Zero in the fields that are not given."""
        return cls(**{field.name: np.zeros_like(se) for field in fields(cls)} | known | {"se": se})

    @classmethod
    def combined(cls, each: Sequence[Uncertainty], combine: Callable[[list[Array]], Array]) -> Uncertainty:
        """One uncertainty from several, field by field."""
        return cls(*(combine([getattr(one, field.name) for one in each]) for field in fields(cls)))

    def take(self, chosen: Positions) -> Uncertainty:
        return self.combined([self], lambda values: values[0][chosen])

    def where(self, condition: Flags, other: Uncertainty) -> Uncertainty:
        return self.combined([self, other], lambda values: np.where(condition, *values))

    def beyond_rounding(self, value: Array) -> Array:
        """The standard error, or zero if it is only rounding.

        If the value is only rounding too, its size is returned, so that no test finds it significant.
        """
        size = np.abs(value)
        return np.where(self.se <= self.noise, np.where(size < 10 * self.noise, size, 0.0), self.se)
