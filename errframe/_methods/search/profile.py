"""How the loss goes with the size of the prediction, from one pass that sums rows with like predictions."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np
import polars as pl
from numpy.typing import NDArray

from errframe._engine.uncertainty import Array
from errframe._frames.rows import COUNT, Rows, totals

# The leading bits of a Float32 sort it into a cell about 0.3% wide, at far less cost than a search.
_CELLS, _CELL_WIDTH = 2**17, 2**15
_BINS, _FEWEST_ROWS, _WIDEST_RATIO = 20, 50, 1.5


@dataclass(frozen=True, eq=False)
class Profile:
    """Sums for each cell of predictions.

    Attributes:
        cell: The cell of each row.
        table: Each cell that has rows: its `size`, in some unit, its `rows`, its `weight` and the sums.
        units: The unit in which a value's squares were summed, for those that have them.
    """

    cell: pl.Expr
    table: pl.DataFrame
    units: Mapping[str, float]

    @classmethod
    def of(
        cls,
        rows: Rows,
        sample: pl.DataFrame,
        size: pl.Expr,
        values: Mapping[str, pl.Expr],
        with_errors: Collection[str],
    ) -> Profile:
        """Sum values of rows that have a `weight`. The sample gives units in which nothing overflows."""

        def unit(value: pl.Expr) -> float:
            return float(sample.select(value.abs().max()).item() or 1.0)

        cell = (size / unit(size)).cast(pl.Float32).reinterpret(dtype=pl.UInt32) // _CELL_WIDTH
        units = {name: unit(value) for name, value in values.items() if name in with_errors}
        summed = {name: pl.col("weight") * value for name, value in values.items()}
        summed |= {f"{name}²": (summed[name] / units[name]) ** 2 for name in units}
        table = totals(
            rows.pipe(lambda part: part.select("weight", cell=cell, **summed)),
            ["cell"],
            rows=COUNT,
            **{name: pl.sum(name) for name in ("weight", *summed)},
        ).sort("cell")
        return cls(cell, table.with_columns(size=_sizes(table["cell"].to_numpy())), units)

    def mean(self, name: str) -> float:
        return float(self.table[name].sum()) / float(self.table["weight"].sum())

    def curve(self, name: str, *, may_fall: bool) -> pl.Expr:
        """The mean of a summed value that is usual at each row's prediction.

        It is monotone, so that a bad range of predictions in the middle still stands out.
        """
        size, rows, weight, total = (self.table[each].to_numpy() for each in ("size", "rows", "weight", name))
        has_both_signs = min(rows[size < 0].sum(), rows[size > 0].sum()) >= _FEWEST_ROWS
        axes: list[np.ufunc] = [np.abs, np.positive] if has_both_signs else [np.abs]
        fits: list[tuple[float, int, tuple[Array, Array], np.ufunc, int]] = []
        for axis, direction in product(axes, (1, -1) if may_fall else (1,)):
            knots = _knots(direction * axis(size), rows, weight, total)
            usual = np.maximum(_interpolated(knots, direction * axis(size)), 1e-9 * self.mean(name))
            # The Poisson deviance, up to a constant. It is rounded, so that the first fit wins a tie.
            misfit = (weight * usual - total * np.log(usual / self.mean(name))).sum() / total.sum()
            fits.append((round(misfit, 9), len(fits), knots, axis, direction))
        *_, knots, axis, direction = min(fits)
        return pl.lit(pl.Series(_interpolated(knots, direction * axis(_sizes(np.arange(_CELLS)))))).gather(
            self.cell
        )

    def ends(self, share: float) -> tuple[dict[str, float], dict[str, float]] | None:
        """The means on this share of the rows at the smallest predictions, and at the largest.

        Each also has its `rows`, and rough standard errors as `{name} error`. None if the two overlap.
        """
        ordered = self.table.sort(pl.col("size").abs(), "cell")
        rows = pl.col("rows")
        low, high = (rows.cum_sum(reverse=back) - rows < share * rows.sum() for back in (False, True))
        if ordered.select((low & high).any()).item():
            return None
        return self._means(ordered.filter(low)), self._means(ordered.filter(high))

    def _means(self, cells: pl.DataFrame) -> dict[str, float]:
        sums = cells.drop("cell", "size").sum().row(0, named=True)
        means = {name: total / sums["weight"] for name, total in sums.items()} | {"rows": sums["rows"]}
        for name, unit in self.units.items():
            variance = means[f"{name}²"] / sums["weight"] - (means[name] / unit) ** 2 / sums["rows"]
            means[f"{name} error"] = unit * math.sqrt(max(variance, 0.0))
        return means


def _sizes(cells: NDArray[np.integer]) -> Array:
    """The middle of each cell, up to a million times the largest of the sample."""
    with np.errstate(invalid="ignore"):
        middle = (cells.astype(np.uint32) * _CELL_WIDTH + _CELL_WIDTH // 2).astype(np.uint32).view(np.float32)
        return np.asarray(np.nan_to_num(middle.astype(float)).clip(-1e6, 1e6))


def _knots(position: Array, rows: Array, weight: Array, total: Array) -> tuple[Array, Array]:
    """The mean position of each bin, and an isotonic fit to the bins' means."""
    order = np.argsort(position, kind="stable")
    position, rows, weight, total = (each[order] for each in (position, rows, weight, total))
    starts = _bin_starts(position, rows)
    weights = np.add.reduceat(weight, starts)
    return np.add.reduceat(weight * position, starts) / weights, _isotonic(
        np.add.reduceat(total, starts), weights
    )


def _bin_starts(position: Array, rows: Array) -> list[int]:
    """Bins of equally many rows, but narrower where predictions are so sparse that those would be wide."""
    before = np.append(0, rows.cumsum())
    starts = [0]
    while True:
        start = starts[-1]
        enough, full = np.searchsorted(before, before[start] + np.array([_FEWEST_ROWS, before[-1] / _BINS]))
        farthest = max(position[start] * _WIDEST_RATIO, position[start] / _WIDEST_RATIO)
        stop = int(max(enough, min(full, np.searchsorted(position, farthest, "right"))))
        if stop >= len(position) or before[-1] - before[stop] < _FEWEST_ROWS:
            return starts
        starts.append(stop)


def _isotonic(totals: Array, weights: Array) -> Array:
    """Isotonic regression of the means, by pooling adjacent violators."""
    pools: list[tuple[float, float, int]] = []
    for total, weight in zip(totals, weights, strict=True):
        pool = (total, weight, 1)
        while pools and pools[-1][0] / pools[-1][1] > pool[0] / pool[1]:
            last = pools.pop()
            pool = (pool[0] + last[0], pool[1] + last[1], pool[2] + last[2])
        pools.append(pool)
    return np.repeat([total / weight for total, weight, _ in pools], [count for *_, count in pools])


def _interpolated(knots: tuple[Array, Array], position: Array) -> Array:
    """Interpolate between the knots, and extrapolate past the last, or the largest rows would look weak."""
    at, value = knots
    slope = (value[-1] - value[-2]) / (at[-1] - at[-2]) if len(at) > 1 and at[-1] > at[-2] else 0.0
    return np.asarray(np.interp(position, at, value) + slope * np.maximum(position - at[-1], 0.0))
