"""The variance of an estimate, where the independent blocks are rows, clusters or periods."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from errframe._engine.influence import FEWEST_EVENTS, Evaluated
from errframe._engine.uncertainty import FEW, Array, Uncertainty


class Cells:
    """A model's sums for each cluster or period of each segment, in the order of segments."""

    def __init__(self, sums: pl.DataFrame, count: str, segments: int) -> None:
        counts = sums.get_column(count).to_numpy()
        self.sums = sums if counts.all() else sums.filter(counts > 0)
        self.segment = self.sums.get_column("segment").to_numpy().astype(np.intp)
        self.lengths = np.bincount(self.segment, minlength=segments)
        self.starts = np.cumsum(self.lengths) - self.lengths

    def column(self, name: str) -> Array:
        return np.asarray(self.sums.get_column(name).to_numpy(), dtype=float)

    def total(self, values: Array) -> Array:
        return np.bincount(self.segment, values, len(self.lengths)).astype(float)

    def largest(self, values: Array) -> Array:
        found, filled = np.zeros(len(self.lengths)), self.lengths > 0
        found[filled] = np.maximum.reduceat(values, self.starts[filled])
        return found


def of_rows(estimate: Evaluated) -> Uncertainty:
    """The sandwich variance, with Satterthwaite's degrees of freedom. Equal weights give the t-test's."""
    influence, rows = estimate.influence, estimate.rows
    second, *third = (
        np.array(
            [
                m.times * estimate.coefficients[:, m.terms].prod(axis=1) * estimate.stored(m.statistic)
                for m in each
            ]
        )
        for each in influence.moments
    )
    noise = 1e-14 * np.abs(second).sum(axis=0)
    squares = np.maximum(second.sum(axis=0), 0.0)
    # A third moment is lost to cancellation well before the second.
    cubes = np.where(squares > 1e5 * noise, third[0].sum(axis=0), 0.0) if third else np.zeros_like(squares)
    count = estimate.stored(influence.count)
    weight_squares, weight_fourths = map(estimate.stored, influence.weight_powers)
    found = Uncertainty.of(
        np.where(count > 1, estimate.scale * np.sqrt(squares * rows / (rows - 1)), np.nan),
        noise=estimate.scale * np.sqrt(noise),
        df=np.maximum(weight_squares * (weight_squares / weight_fourths) - 1, 1.0),
        rows=rows,
        blocks=rows,
        skew=_skewness(squares, cubes),
    )
    statistics = {moment.terms: moment.statistic for moment in influence.moments[0]}
    one, mean_weight = len(influence.slopes), estimate.stored(influence.sums[-1]) / count
    peaks = []
    for tail, largest in zip(influence.tails, estimate.largest, strict=True):
        mean = estimate.means[:, tail.term]
        own, crossed = (estimate.stored(statistics[tail.term, other]) for other in (tail.term, one))
        peaks.append((largest - mean * mean_weight, own - 2 * mean * crossed + mean**2 * weight_squares))
    return _with_tails(found, estimate, peaks)


def of_clusters(estimate: Evaluated, clusters: Cells) -> Uncertainty:
    """The jackknife, which leaves out one cluster at a time. Unequal ones give fewer degrees of freedom."""
    weight, count = estimate.influence.sums[-1], clusters.lengths
    shares = clusters.column(weight) / estimate.stored(weight)[clusters.segment]
    shifts = estimate.of(clusters.sums, clusters.segment) / (1 - shares)
    variance = np.where(count > 1, clusters.total(shifts**2) * (count - 1) / count, np.nan)
    blocks = 1 / clusters.total(shares**2)
    return _of_cells(estimate, clusters, shifts, variance, np.maximum(blocks - 1, 1.0), blocks)


def of_periods(estimate: Evaluated, periods: Cells, horizon: int | None) -> Uncertainty:
    """Allow for correlation between periods. Segments with equally many periods are done together."""
    psi, lengths = estimate.of(periods.sums, periods.segment), periods.lengths
    variance, df = np.full((2, len(lengths)), np.nan)
    for length in np.unique(lengths[lengths > (horizon or 1)]):
        chosen = lengths == length
        series = psi[periods.starts[chosen, None] + np.arange(length)]
        variance[chosen], df[chosen] = _cosine(series) if horizon is None else _bartlett(series, horizon)
    found = _of_cells(estimate, periods, psi, variance, df, lengths.astype(float))
    # Periods that move together act as fewer, so their mean keeps more of their skewness.
    together = np.fmax(variance / periods.total(psi**2), 1.0)
    return replace(found, skew=np.clip(found.skew * np.sqrt(together), -1, 1))


def of_both(clusters: Uncertainty, periods: Uncertainty, overlap: Uncertainty) -> Uncertainty:
    """The two-way variance: clusters + periods − their overlap (Cameron, Gelbach and Miller, 2011).

    A segment with a single cluster has the variance of its periods, and the other way round.
    """
    larger = clusters.where(np.isnan(periods.se) | (clusters.se > periods.se), periods)
    first, second, twice = ((each.se / larger.se) ** 2 for each in (clusters, periods, overlap))
    total = np.maximum(first + second - twice, 1.0)
    df = np.maximum(
        total**2 / (first**2 / clusters.df + second**2 / periods.df), np.minimum(clusters.df, periods.df)
    )
    both = replace(larger, se=larger.se * np.sqrt(total), df=df)
    return both.where(np.isfinite(total), larger)


def with_steps(found: Uncertainty, estimate: Evaluated) -> Uncertainty:
    """A quantile moves a whole row at a time, so it is never known better than to its neighbouring rows.

    Without this, two nearly equal models would differ for sure by whatever their middle row shows.
    """
    influence = estimate.influence
    if not influence.quantile_terms:
        return found
    row = estimate.stored(influence.sums[-1]) / found.rows
    steps = np.linalg.norm(estimate.coefficients[:, influence.quantile_terms], axis=1) * row
    return replace(found, se=np.hypot(found.se, estimate.scale * steps))


def with_enough_events(found: Uncertainty, estimate: Evaluated) -> Uncertainty:
    """No standard error where nearly every actual is zero, since the sample lacks the errors that matter.

    If no row at all has another actual, the predictions are taken to be errors, and nothing is lacking.
    """
    influence = estimate.influence
    if influence.events is None:
        return found
    events = estimate.stored(influence.events)
    is_rare = (3 * events < estimate.stored(influence.count)) & events.any()
    return replace(found, se=np.where(is_rare & (events < FEWEST_EVENTS[influence.shape]), np.nan, found.se))


def _of_cells(
    estimate: Evaluated, cells: Cells, psi: Array, variance: Array, df: Array, blocks: Array
) -> Uncertainty:
    influence = estimate.influence
    weight = estimate.stored(influence.sums[-1])
    sizes = np.abs(estimate.coefficients[:, :-1] * estimate.means).sum(axis=1) * weight
    squares = psi * psi
    found = Uncertainty.of(
        estimate.scale * np.sqrt(variance),
        noise=1e-12 * estimate.scale * sizes,
        df=df,
        rows=estimate.rows,
        blocks=blocks,
        skew=_skewness(cells.total(squares), cells.total(squares * psi)),
    )
    peaks = []
    for tail in influence.tails:
        expected = estimate.means[cells.segment, tail.term] * cells.column(influence.sums[-1])
        excess = cells.column(influence.sums[tail.term]) - expected
        peaks.append((cells.largest(excess), cells.total(excess**2)))
    return _with_tails(found, estimate, peaks)


def _with_tails(found: Uncertainty, estimate: Evaluated, peaks: Sequence[tuple[Array, Array]]) -> Uncertainty:
    """Allow for one more block like the most extreme, since heavy tails are mostly missing from a sample.

    Each tail comes with its blocks' largest excess over the mean, and the sum of their squared excesses.
    The multiples were tuned by simulation.
    """
    rise, fall = found.rise, found.fall
    for tail, (peak, squares) in zip(estimate.influence.tails, peaks, strict=True):
        coefficient = estimate.coefficients[:, tail.term]
        if tail.is_square and len(peaks) == 1:
            times = np.minimum(1.5 + 7 / np.sqrt(found.rows), 2.5)
            push = times * estimate.scale * np.abs(coefficient) * peak
        else:
            # Where means move together and cancel, as in R², so do their extremes.
            push = found.se * np.minimum(peak / np.sqrt(squares), 1.0)
            push = np.where(tail.is_square | (found.blocks < FEW), push, 0.0)
        rise = np.fmax(rise, np.where(coefficient > 0, push, 0.0))
        fall = np.fmax(fall, np.where(coefficient < 0, push, 0.0))
    return replace(found, rise=rise, fall=fall)


def _skewness(squares: Array, cubes: Array) -> Array:
    return np.where(squares > 0, np.clip(cubes / squares / np.sqrt(squares), -1, 1), 0.0)


def _cosine(series: Array) -> tuple[Array, Array]:
    """The equal-weighted cosine estimate of Lazarus, Lewis, Stock and Watson (2018).

    Only the slowest waves show the variance of a mean. So a persistent series uses fewer, and each is
    raised by what an AR(1) with that persistence would lose at its frequency.
    """
    from scipy.fft import dct

    length = series.shape[1]
    fewest = min(3, length - 1)
    most = max(fewest, math.floor(0.4 * length ** (2 / 3) + 1e-9))
    rho = np.fmax((series[:, 1:] * series[:, :-1]).sum(axis=1) / (series**2).sum(axis=1), 0.0)[:, None]
    if length < 14:
        # So few periods say next to nothing about persistence.
        rho = np.zeros_like(rho)
    terms = np.clip(np.floor(length * (1 - rho) / (3 * (1 + rho))), fewest, most)
    wave = np.arange(1, most + 1)
    raised = 1 + 2 * rho / (1 - rho) ** 2 * (1 - np.cos(np.pi * wave / length))
    power = dct(series, norm="ortho")[:, wave] ** 2 * raised
    return length * power.mean(axis=1, where=wave <= terms), terms[:, 0]


def _bartlett(series: Array, horizon: int) -> tuple[Array, int]:
    """Diebold and Mariano's variance, with the correction of Harvey, Leybourne and Newbold (1997)."""
    length = series.shape[1]
    variance = (series**2).sum(axis=1)
    for lag in range(1, horizon):
        variance += 2 * (1 - lag / horizon) * (series[:, lag:] * series[:, :-lag]).sum(axis=1)
    return variance * length / (length + 1 - 2 * horizon + horizon * (horizon - 1) / length), length - 1
