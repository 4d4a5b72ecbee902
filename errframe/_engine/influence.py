"""An estimate as a sum of its rows' influences (the delta method), and the statistics that this needs."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
import polars as pl

from errframe._engine.intervals import Shape, shape_of
from errframe._engine.plan import Plan, Product, product
from errframe._engine.uncertainty import Array, Positions
from errframe._engine.view import QuantileTerm, View
from errframe._frames.rows import computed
from errframe.metrics import Estimate, Metric

# Where most actuals are zero, the others decide a mean. With fewer of them, no method keeps its level.
FEWEST_EVENTS = {Shape.SIGNED: 1, Shape.SIZE: 5, Shape.RELATIVE: 8}


class Moment(NamedTuple):
    """One term of Σψ² or Σψ³: a statistic, the coefficients that multiply it, and how often it occurs."""

    statistic: str
    terms: tuple[int, ...]
    times: int


class Tail(NamedTuple):
    """A mean that a few large rows can dominate.

    Attributes:
        term: Its position among the estimate's means.
        largest: A row's largest weighted value. Planned only where rows may be the blocks.
    """

    term: int
    is_square: bool
    largest: pl.Expr | None


@dataclass(frozen=True, eq=False)
class Influence:
    """An estimate, linearised. A row's influence is ψ = w·Σ slope·(x − mean x) / Σw.

    Attributes:
        sums: The statistic Σw·x of each mean, and last Σw.
        count: The statistic that counts rows.
        weight_powers: The statistics Σw² and Σw⁴.
        moments: The terms of Σψ², and of Σψ³ if the shape needs them. Empty unless rows may be the blocks.
        quantile_terms: The positions of the means that stand for quantiles.
        quantile: The one quantile that the value rests on. ψ is then that of the share of rows below it.
        events: For a single mean, the statistic that counts actuals other than zero.
    """

    value: pl.Expr
    shape: Shape
    slopes: list[pl.Expr]
    sums: list[str]
    count: str
    weight_powers: list[str]
    moments: list[list[Moment]]
    tails: list[Tail]
    quantile_terms: list[int]
    quantile: QuantileTerm | None
    events: str | None


@dataclass(frozen=True, eq=False)
class Evaluated:
    """An influence with its numbers, one row for each segment.

    Attributes:
        coefficients: What multiplies each of the influence's `sums` in ψ / `scale`.
        scale: The largest slope, taken out because powers of the slopes could overflow.
        largest: The value of each tail's `largest`.
    """

    influence: Influence
    table: pl.DataFrame
    value: Array
    means: Array
    coefficients: Array
    scale: Array
    largest: list[Array]

    def stored(self, name: str) -> Array:
        return np.asarray(self.table.get_column(name).to_numpy(), dtype=float)

    @property
    def rows(self) -> Array:
        """Kish's effective number of rows."""
        weight = self.stored(self.influence.sums[-1])
        return weight * (weight / self.stored(self.influence.weight_powers[0]))

    def of(self, sums: pl.DataFrame, segment: Positions | slice = slice(None)) -> Array:
        """ψ / `scale` of each set of rows, from a table of their sums."""
        psi = np.zeros(sums.height)
        for name, coefficient in zip(self.influence.sums, self.coefficients.T, strict=True):
            psi += coefficient[segment] * sums.get_column(name).to_numpy()
        return psi


def influence(view: View, metric: Metric, estimate: Estimate, *, by_row: bool) -> Influence:
    """Plan what the estimate's interval needs. `by_row` says that rows may be the independent blocks."""
    keys = list(estimate.gradient or ())
    quantile = keys[0] if metric.name and len(keys) == 1 and isinstance(keys[0], QuantileTerm) else None
    gradient = view.slopes(view.share_below(quantile) if quantile else estimate)
    terms = list(gradient)
    sizes = [i for i, term in enumerate(terms) if len(term) == 1 and not term[0].signed]
    squares = [i for i in sizes if terms[i][0].power > 1]
    shape = Shape.QUANTILE if quantile else shape_of(metric, has_squares=bool(squares))
    tails = {Shape.RELATIVE: squares, Shape.CORRELATION: squares, Shape.SIZE: sizes[:1]}.get(shape, [])
    # The number of third moments grows with the cube of the number of means.
    degrees = (2, 3) if shape in (Shape.SIZE, Shape.SIGNED) and len(terms) <= 3 else (2,)
    is_lone_mean = len(terms) == 1 and shape in FEWEST_EVENTS
    return Influence(
        estimate.value,
        shape,
        list(gradient.values()),
        [view.total(term) for term in [*terms, ()]],
        view.total(degree=0),
        [view.total(degree=2), view.total(degree=4)],
        [_moments(view, [*terms, ()], degree) for degree in degrees if by_row],
        [Tail(i, i in squares, view.largest(terms[i][0]) if by_row else None) for i in tails],
        [i for i, term in enumerate(terms) if term not in keys and not quantile],
        quantile,
        count_non_zero(view.plan) if is_lone_mean and view.model.prediction.columns else None,
    )


def count_non_zero(plan: Plan) -> str:
    """The statistic that counts actuals other than zero."""
    return plan.count(pl.col("y").fill_nan(0) != 0)


def evaluated(
    influences: Sequence[Influence], values: Sequence[Array], table: pl.DataFrame
) -> list[Evaluated]:
    """The influences' numbers, from one query on the table of statistics."""
    wanted = [
        [*each.slopes, *(tail.largest for tail in each.tails if tail.largest is not None)]
        for each in influences
    ]
    columns = iter(computed(table, [number for numbers in wanted for number in numbers]))
    found = []
    for each, value, numbers in zip(influences, values, wanted, strict=True):
        own = [np.asarray(next(columns).to_numpy(), dtype=float) for _ in numbers]
        count = len(each.slopes)
        slopes = np.array(own[:count]).reshape(count, table.height).T
        sums = np.array([table.get_column(name).to_numpy() for name in each.sums], dtype=float).T
        weight = sums[:, -1:]
        means = sums[:, :-1] / weight
        scale = np.abs(slopes).max(axis=1, initial=0.0)
        slopes = slopes / np.where(scale > 0, scale, 1.0)[:, None]
        coefficients = np.hstack([slopes, -(slopes * means).sum(axis=1, keepdims=True)]) / weight
        found.append(Evaluated(each, table, value, means, coefficients, scale, own[count:]))
    return found


def _moments(view: View, terms: Sequence[Product], degree: int) -> list[Moment]:
    return [
        Moment(
            view.total(product(*(terms[i] for i in chosen)), degree),
            chosen,
            math.factorial(degree) // math.prod(map(math.factorial, Counter(chosen).values())),
        )
        for chosen in combinations_with_replacement(range(len(terms)), degree)
    ]
