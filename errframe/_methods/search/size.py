"""How the loss goes with the size of the prediction, from one pass that sums rows with like predictions."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np
import polars as pl
from numpy.typing import NDArray

from errframe._frames.rows import COUNT, Rows, totals

Array = NDArray[np.float64]

# The leading bits of a Float32 sort it into a cell about 0.3% wide, at far less cost than a search.
_CELLS, _CELL_WIDTH = 2**17, 2**15
_BINS, _FEWEST_ROWS, _WIDEST_RATIO = 20, 50, 1.5


@dataclass(frozen=True, eq=False)
class Profile:
    """Sums for each cell of predictions.

    Attributes:
        cell: The cell of each row.
        table: Each cell that has rows: its `size`, in some unit, its `rows`, its `weight` and the sums.
    """

    cell: pl.Expr
    table: pl.DataFrame

    @classmethod
    def of(cls, rows: Rows, size: pl.Expr, sums: Mapping[str, pl.Expr]) -> Profile:
        """`size` is the prediction, in a unit in which it is not far beyond 1. The rows have a `weight`."""
        cell = size.cast(pl.Float32).reinterpret(dtype=pl.UInt32) // _CELL_WIDTH
        values = {f"summed {name}": value for name, value in sums.items()}
        table = totals(
            rows.pipe(lambda part: part.with_columns(cell=cell, **values)),
            ["cell"],
            rows=COUNT,
            **{name: pl.sum(f"summed {name}") for name in sums},
        ).sort("cell")
        return cls(cell, table.with_columns(size=_sizes(table["cell"].to_numpy())))

    def mean(self, name: str) -> float:
        return float(self.table[name].sum()) / float(self.table["weight"].sum())

    def curve(self, name: str, *, may_fall: bool) -> pl.Expr:
        """The mean of a summed value that is usual at each row's prediction.

        It is monotone, so that a bad range of predictions in the middle still stands out.
        """
        size, rows, weight, total = (self.table[each].to_numpy() for each in ("size", "rows", "weight", name))
        has_both_signs = min(rows[size < 0].sum(), rows[size > 0].sum()) >= _FEWEST_ROWS
        axes = [np.abs, np.positive] if has_both_signs else [np.abs]
        fits = []
        for axis, direction in product(axes, (1, -1) if may_fall else (1,)):
            knots = _knots(direction * axis(size), rows, weight, total)
            usual = np.maximum(_through(knots, direction * axis(size)), 1e-9 * self.mean(name))
            # Poisson's deviance, but for a constant. It is rounded, so that a tie goes to the first.
            misfit = (weight * usual - total * np.log(usual / self.mean(name))).sum() / total.sum()
            fits.append((round(misfit, 9), len(fits), knots, axis, direction))
        *_, knots, axis, direction = min(fits)
        return pl.lit(pl.Series(_through(knots, direction * axis(_sizes(np.arange(_CELLS)))))).gather(
            self.cell
        )

    def ends(self, share: float) -> tuple[dict[str, float], dict[str, float]] | None:
        """The sums of this share of the rows at the smallest predictions, and at the largest."""
        ordered = self.table.sort(pl.col("size").abs(), "cell")
        rows = pl.col("rows")
        low, high = (rows.cum_sum(reverse=back) - rows < share * rows.sum() for back in (False, True))
        if ordered.select((low & high).any()).item():
            return None
        return ordered.filter(low).sum().row(0, named=True), ordered.filter(high).sum().row(0, named=True)


def _sizes(cells: NDArray[np.integer]) -> Array:
    """The middle of each cell."""
    with np.errstate(invalid="ignore"):
        middle = (cells.astype(np.uint32) * _CELL_WIDTH + _CELL_WIDTH // 2).astype(np.uint32).view(np.float32)
        return np.nan_to_num(middle.astype(float))


def _knots(place: Array, rows: Array, weight: Array, total: Array) -> tuple[Array, Array]:
    """The mean place of each bin, and a rising fit to the bins' means."""
    order = np.argsort(place, kind="stable")
    place, rows, weight, total = (each[order] for each in (place, rows, weight, total))
    starts = _bin_starts(place, rows)
    weights = np.add.reduceat(weight, starts)
    return np.add.reduceat(weight * place, starts) / weights, _isotonic(
        np.add.reduceat(total, starts), weights
    )


def _bin_starts(place: Array, rows: Array) -> list[int]:
    """Bins of equally many rows, but narrower where predictions are so sparse that those would be wide."""
    before = np.append(0, rows.cumsum())
    starts = [0]
    while True:
        start = starts[-1]
        enough, full = np.searchsorted(before, before[start] + np.array([_FEWEST_ROWS, before[-1] / _BINS]))
        farthest = max(place[start] * _WIDEST_RATIO, place[start] / _WIDEST_RATIO)
        stop = int(max(enough, min(full, np.searchsorted(place, farthest, "right"))))
        if stop >= len(place) or before[-1] - before[stop] < _FEWEST_ROWS:
            return starts
        starts.append(stop)


def _isotonic(totals: Array, weights: Array) -> Array:
    """The rising values nearest to the means, by pooling neighbours that fall."""
    pools: list[tuple[float, float, int]] = []
    for total, weight in zip(totals, weights, strict=True):
        pool = (total, weight, 1)
        while pools and pools[-1][0] / pools[-1][1] > pool[0] / pool[1]:
            last = pools.pop()
            pool = (pool[0] + last[0], pool[1] + last[1], pool[2] + last[2])
        pools.append(pool)
    return np.repeat([total / weight for total, weight, _ in pools], [count for *_, count in pools])


def _through(knots: tuple[Array, Array], place: Array) -> Array:
    """Straight lines between the knots. The last goes on, or the very largest rows would all look weak."""
    at, value = knots
    slope = (value[-1] - value[-2]) / (at[-1] - at[-2]) if len(at) > 1 and at[-1] > at[-2] else 0.0
    return np.asarray(np.interp(place, at, value) + slope * np.maximum(place - at[-1], 0.0))
