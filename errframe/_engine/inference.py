"""Standard errors by the delta method, for independent rows, clusters and periods."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import NamedTuple, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from errframe._engine import passes
from errframe._engine.plan import Plan, Product, product
from errframe._engine.view import View
from errframe._frames.rows import computed
from errframe._input.sample import Sample
from errframe.exceptions import ErrframeValueError, counted
from errframe.metrics.estimate import Estimate

Array = NDArray[np.float64]


class Uncertainty(NamedTuple):
    """How sure an estimate is, for each row of a table.

    Attributes:
        se: Its standard error. NaN where there is none.
        noise: The standard error that rounding alone could give.
        skew: The skewness of the estimate, or zero where it is not corrected for.
    """

    se: Array
    noise: Array
    df: Array
    skew: Array

    def beyond_rounding(self, value: Array) -> Array:
        """The standard error, where one within rounding is none, unless the value is within rounding too."""
        size = np.abs(value)
        return np.where(self.se <= self.noise, np.where(size < 10 * self.noise, size, 0.0), self.se)


class Moment(NamedTuple):
    """One term of Σψ² or Σψ³: a statistic, the slopes that multiply it, and how often it occurs."""

    statistic: str
    slopes: tuple[int, ...]
    times: int


@dataclass(frozen=True, eq=False)
class Influence:
    """An estimate, linearised. A row's influence is ψ = w·Σ slope·(x − mean x) / Σw."""

    value: pl.Expr
    slopes: list[pl.Expr]
    sums: list[str]
    weight: str
    count: str
    weight_powers: list[str]
    moments: list[list[Moment]]

    def linear(self, table: pl.DataFrame) -> tuple[Array, Array, Array]:
        """Each segment's coefficients on `sums` and then `weight`, in a unit; that unit; and its noise."""
        slopes = _matrix(table, self.slopes)
        weight = _stored(table, [self.weight])
        means = _stored(table, self.sums) / weight
        # Powers of the slopes could overflow, so the largest is taken out.
        unit = np.abs(slopes).max(axis=1, initial=0.0)
        slopes = slopes / np.where(unit > 0, unit, 1.0)[:, None]
        coefficients = np.hstack([slopes, -(slopes * means).sum(axis=1, keepdims=True)]) / weight
        return coefficients, unit, 1e-12 * unit * np.abs(slopes * means).sum(axis=1)


def influence(view: View, estimate: Estimate, *, independent: bool, skewed: bool) -> Influence:
    """Plan what the estimate's standard error needs."""
    gradient = cast("Mapping[Product, pl.Expr]", estimate.gradient)
    terms: list[Product] = [*gradient, ()]
    moments = [
        [
            Moment(
                view.total(product(*(terms[i] for i in chosen)), degree),
                chosen,
                math.factorial(degree) // math.prod(map(math.factorial, Counter(chosen).values())),
            )
            for chosen in combinations_with_replacement(range(len(terms)), degree)
        ]
        for degree in ([2, 3] if skewed else [2])
        if independent
    ]
    return Influence(
        estimate.value,
        list(gradient.values()),
        [view.total(term) for term in gradient],
        view.total(),
        view.total(degree=0),
        [view.total(degree=degree) for degree in (2, 4) if independent],
        moments,
    )


def uncertainties(
    plan: Plan,
    influences: Sequence[Mapping[str, Influence]],
    cases: Sample,
    table: pl.DataFrame,
    horizon: int | None,
) -> dict[str, list[Uncertainty]]:
    """For each name, one spread for each kind of dependence, with a segment's models side by side."""
    if not influences[0]:
        return {}
    methods: list[Callable[[Influence], Uncertainty]] = []
    if cases.cluster:
        clusters = passes.cells(plan, cases, table, cases.cluster)
        methods.append(lambda each: _jackknife(each, table, clusters))
    if cases.time is not None:
        periods = passes.cells(plan, cases, table, ["time"])
        _refuse_unknown_times(cases, periods, [next(iter(model.values())).count for model in influences])
        methods.append(lambda each: _serial(each, table, periods, horizon))
    with np.errstate(all="ignore"):
        return {
            name: [
                Uncertainty(*np.stack([method(model[name]) for model in influences], axis=-1).reshape(4, -1))
                for method in methods or [lambda each: _independent(each, table)]
            ]
            for name in influences[0]
        }


def _matrix(table: pl.DataFrame, values: Sequence[pl.Expr]) -> Array:
    return _as_array(computed(table, values), table.height)


def _stored(table: pl.DataFrame, names: Sequence[str]) -> Array:
    return _as_array([table.get_column(name) for name in names], table.height)


def _as_array(columns: Sequence[pl.Series], height: int) -> Array:
    return np.array([column.to_numpy() for column in columns], dtype=float).reshape(len(columns), height).T


def _independent(influence: Influence, table: pl.DataFrame) -> Uncertainty:
    """The sandwich variance, with Satterthwaite's degrees of freedom. Equal weights give the t-test's."""
    coefficients, unit, _ = influence.linear(table)
    terms = [
        np.array(
            [
                m.times * coefficients[:, m.slopes].prod(axis=1) * table[m.statistic].to_numpy()
                for m in moments
            ]
        )
        for moments in influence.moments
    ]
    noise = 1e-14 * np.abs(terms[0]).sum(axis=0)
    second = np.maximum(terms[0].sum(axis=0), 0.0)
    skew = np.zeros_like(second)
    if len(terms) > 1:
        # A third moment is lost to cancellation well before the second.
        skew = np.where(second > 1e5 * noise, np.clip(terms[1].sum(axis=0) / second**1.5, -1, 1), 0.0)
    weight = table[influence.weight].to_numpy().astype(float)
    squares, fourths = (table[name].to_numpy().astype(float) for name in influence.weight_powers)
    rows = weight * (weight / squares)
    se = np.where(table[influence.count].to_numpy() > 1, unit * np.sqrt(second * rows / (rows - 1)), np.nan)
    return Uncertainty(se, unit * np.sqrt(noise), np.maximum(squares * (squares / fourths) - 1, 1.0), skew)


def _jackknife(influence: Influence, table: pl.DataFrame, clusters: pl.DataFrame) -> Uncertainty:
    """Leave out one cluster at a time. Unequal clusters count for fewer degrees of freedom."""
    clusters = clusters.filter(pl.col(influence.count) > 0)
    segment = clusters["segment"].to_numpy()
    whole = table.select(*{*influence.value.meta.root_names(), *influence.sums, influence.weight})[segment]
    rest = whole.with_columns(pl.col(name) - clusters[name] for name in {*influence.sums, influence.weight})

    def total(values: Array) -> Array:
        return np.bincount(segment, values, table.height).astype(float)

    shift = _matrix(rest, [influence.value])[:, 0] - _matrix(table, [influence.value])[segment, 0]
    unit = total(np.abs(shift))
    count = total(np.ones(len(segment)))
    squares = total((shift / np.where(unit > 0, unit, 1.0)[segment]) ** 2)
    se = np.where(count > 1, unit * np.sqrt(squares * (count - 1) / count), np.nan)
    shares = clusters[influence.weight].to_numpy() / whole[influence.weight].to_numpy()
    return Uncertainty(
        se, influence.linear(table)[2], np.maximum(1 / total(shares**2) - 1, 1.0), np.zeros_like(se)
    )


def _serial(
    influence: Influence, table: pl.DataFrame, periods: pl.DataFrame, horizon: int | None
) -> Uncertainty:
    """Allow for correlation between periods. Segments with equally many periods are done together."""
    periods = periods.filter(pl.col(influence.count) > 0)
    segment = periods["segment"].to_numpy()
    coefficients, unit, noise = influence.linear(table)
    sums = _stored(periods, [*influence.sums, influence.weight])
    psi = (coefficients[segment] * sums).sum(axis=1)
    lengths = np.bincount(segment, minlength=table.height)
    starts = np.cumsum(lengths) - lengths
    variance, df = np.full((2, table.height), np.nan)
    for length in np.unique(lengths[lengths > (horizon or 1)]):
        chosen = lengths == length
        series = psi[starts[chosen, None] + np.arange(length)]
        variance[chosen], df[chosen] = _cosine(series) if horizon is None else _bartlett(series, horizon)
    return Uncertainty(unit * np.sqrt(variance), noise, df, np.zeros_like(df))


def _cosine(series: Array) -> tuple[Array, int]:
    """The equal-weighted cosine estimate of Lazarus, Lewis, Stock and Watson (2018)."""
    from scipy.fft import dct

    length = series.shape[1]
    terms = max(1, math.floor(0.4 * length ** (2 / 3) + 1e-9))
    return length * (dct(series, norm="ortho")[:, 1 : terms + 1] ** 2).mean(axis=1), terms


def _bartlett(series: Array, horizon: int) -> tuple[Array, int]:
    """Diebold and Mariano's variance, with the correction of Harvey, Leybourne and Newbold (1997)."""
    length = series.shape[1]
    variance = (series**2).sum(axis=1)
    for lag in range(1, horizon):
        variance += 2 * (1 - lag / horizon) * (series[:, lag:] * series[:, :-lag]).sum(axis=1)
    return variance * length / (length + 1 - 2 * horizon + horizon * (horizon - 1) / length), length - 1


def _refuse_unknown_times(cases: Sample, periods: pl.DataFrame, counts: Sequence[str]) -> None:
    unknown = max(int(periods.filter(pl.col("time").is_null())[name].sum()) for name in counts)
    if unknown and cases.time is not None:
        raise ErrframeValueError(
            f"`time` column {cases.time.label!r} is missing in {counted(unknown)}, which therefore cannot be "
            "put in order. Fill it, or filter those rows out."
        )
