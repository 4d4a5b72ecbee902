"""One definition of a quantile, with and without weights: NumPy's `averaged_inverted_cdf`."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from errframe._engine.lookup import attach, locator
from errframe._frames.order_statistics import ROUNDING, inverted_cdf
from errframe._frames.rows import COUNT, SMALL, Rows, Step, changing_rows, grouped

# With fewer rows in a segment, a histogram would cost as much as holding the values.
_LEAST_A_SEGMENT, _LEAST_A_SEGMENT_IN_MEMORY = 200, 2_000
_MOST_HELD, _MOST_SLICES = 10_000_000, 16


class Quantile(NamedTuple):
    """A quantile of a column. `q` is a level, or the column of the table of segments that holds one."""

    value: str
    q: float | str
    weight: str | None = None

    @property
    def atoms(self) -> list[str]:
        """The columns that it reads."""
        return [self.value] if self.weight is None else [self.value, self.weight]


def quantile(value: pl.Expr, q: float | pl.Expr, weight: pl.Expr | None = None) -> pl.Expr:
    """An aggregate: the mean of the inverted distribution just below q and just above. Nulls are skipped.

    It holds all the values. `quantiles` does not.
    """
    if weight is not None:
        counts = value.is_not_null()
        reached = weight.filter(counts).sort_by(value.filter(counts)).cum_sum()
        ordered = value.filter(counts).sort()
        low, high = (ordered.filter(reached >= side * reached.last()).first() for side in _sides(q))
    elif isinstance(q, pl.Expr):
        places = (((side * value.count()).ceil() - 1).clip(0).cast(pl.Int64) for side in _sides(q))
        low, high = (value.sort(nulls_last=True).get(place, null_on_oob=True) for place in places)
    elif q == 0.5:
        return value.median()
    else:
        # The two sides differ only where q·n is whole, so other segments are spared the second search.
        sides = _sides(q)
        below, above = ((side * value.count()).ceil() for side in sides)
        low = value.quantile(sides[0], "equiprobable")
        high = value.head(pl.len() * (below != above)).quantile(sides[1], "equiprobable")
    return pl.mean_horizontal(low, high)


def quantiles(
    rows: Rows, segments: pl.DataFrame, keys: Sequence[str], wanted: Mapping[str, Quantile], size: int
) -> list[pl.Series]:
    """Exact quantiles, for each row of a table that has every key of the `size` rows."""
    if rows.height is None:
        is_direct = size < _LEAST_A_SEGMENT * segments.height
    else:
        # Without keys or weights, polars selects in memory faster than cells can be counted.
        is_plain = not keys and all(
            each.weight is None and not isinstance(each.q, str) for each in wanted.values()
        )
        is_direct = is_plain or size < _LEAST_A_SEGMENT_IN_MEMORY * segments.height
    if segments.is_empty():
        return [pl.Series(name, dtype=pl.Float64) for name in wanted]
    if is_direct or size < 4 * SMALL:
        return _direct(rows, segments, keys, wanted, size)

    by_column: dict[tuple[str, str | None], list[str]] = defaultdict(list)
    for name, each in wanted.items():
        by_column[each.value, each.weight].append(name)
    locate, found = locator(segments, keys, checked=rows.height is None), []
    for (value, weight), names in by_column.items():
        q = segments.with_columns(**{name: _level(wanted[name].q) for name in names}).select(names).to_numpy()
        columns = {"value": pl.col(value)} | ({} if weight is None else {"weight": pl.col(weight)})
        values = rows.pipe(lambda part, columns=columns: part.select(*keys, **columns))  # type: ignore[misc]
        sides = inverted_cdf(
            values, locate, np.hstack([q - ROUNDING, q + ROUNDING]), size, weighted=bool(weight)
        )
        low, high = np.hsplit(sides, 2)
        with np.errstate(invalid="ignore"):
            found += [
                pl.Series(name, (low[:, i] + high[:, i]) / 2, nan_to_null=True)
                for i, name in enumerate(names)
            ]
    return found


def _sides(q: float | pl.Expr) -> tuple[Any, Any]:
    if isinstance(q, pl.Expr):
        return (q - ROUNDING).clip(0, 1), (q + ROUNDING).clip(0, 1)
    return max(q - ROUNDING, 0.0), min(q + ROUNDING, 1.0)


def _level(q: float | str) -> pl.Expr:
    return (pl.col(q) if isinstance(q, str) else pl.lit(q)).cast(pl.Float64).fill_nan(None)


def _direct(
    rows: Rows, segments: pl.DataFrame, keys: Sequence[str], wanted: Mapping[str, Quantile], size: int
) -> list[pl.Series]:
    """Each segment's values are held together: all at once if they are few or in memory, else in slices."""
    levels = sorted({each.q for each in wanted.values() if isinstance(each.q, str)})
    columns = {column for each in wanted.values() for column in each.atoms}
    aggregates = [
        quantile(
            pl.col(value),
            _level(q).first() if isinstance(q, str) else q,
            None if weight is None else pl.col(weight),
        ).alias(name)
        for name, (value, q, weight) in wanted.items()
    ]
    by = ["segment"] if keys else []
    rows = attach(rows, segments, keys, levels).pipe(lambda part: part.select(*by, *sorted(columns), *levels))
    count = 1 if rows.height is not None else min(math.ceil(size / _MOST_HELD), _MOST_SLICES)
    slices = [rows] if count <= 1 else [rows.pipe(_slice(i, count)) for i in range(count)]
    found = pl.concat(
        each.repartition(by if size >= SMALL else []).reduce(
            lambda part: grouped(part, by, [*aggregates, COUNT])
        )
        for each in slices
    )
    if found.height != segments.height or found["len"].sum() != size:
        raise changing_rows()
    return (found.sort(by) if by else found).select(*wanted).get_columns()


def _slice(number: int, count: int) -> Step:
    return lambda part: part.filter(pl.col("segment") % count == number)
