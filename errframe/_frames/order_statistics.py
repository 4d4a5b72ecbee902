"""Exact quantiles of rows that need not fit in memory, and may be in partitions.

A sample tells roughly where each segment's quantiles are. That range is cut into cells, and one pass counts
the rows in each, which shows the cell that holds each quantile. A last pass fetches the values in those
cells alone. A poor sample costs only speed, since the outer cells take every value beyond its range.
"""

from __future__ import annotations

import numpy as np
import polars as pl

from errframe._frames.rows import COUNT, SMALL, Array, Rows, Step, changing_rows, totals
from errframe._frames.sampling import thinned

# Where q·n is whole but for rounding, it counts as whole.
ROUNDING = 1e-12

_CELLS = 2**16
_LEAST_CELLS_A_SEGMENT = 32
_SAMPLE, _LEAST_SAMPLE_A_SEGMENT = 50_000, 16
_MOST_FETCHED = 2_000_000
_MOST_ROUNDS = 4

_SEGMENT, _VALUE, _WEIGHT, _LEVEL = (pl.col(name) for name in ("segment", "value", "weight", "level"))


def inverted_cdf(rows: Rows, locate: Step, levels: Array, size: int, *, weighted: bool) -> Array:
    """For each segment and level, the least value with that share of the weight at or below it.

    Args:
        rows: They have `value`, which is skipped where null, and if weighted `weight`.
        locate: Adds `segment`, the row of `levels` that a row belongs to.
        levels: One row for each segment. NaN gives NaN, as does a segment without values.
        size: About how many rows there are.
        weighted: Whether the rows have weights.
    """
    counts = _VALUE.is_not_null() & (_WEIGHT > 0) if weighted else _VALUE.is_not_null()
    columns = ["segment", "value", "weight"] if weighted else ["segment", "value"]
    segment = np.arange(len(levels), dtype=np.uint32).repeat(levels.shape[1])
    targets = pl.DataFrame({"segment": segment, "level": levels.ravel()}).fill_nan(None)

    def located(part: pl.LazyFrame) -> pl.LazyFrame:
        return locate(part.filter(counts)).select(columns)

    if size < SMALL:
        values, _ = _fetched(rows.pipe(located), targets, len(levels))
    else:
        values, _ = _narrowed(rows, located, targets, len(levels), size, _MOST_ROUNDS)
    return values.to_numpy().reshape(levels.shape)


def one_segment(part: pl.LazyFrame) -> pl.LazyFrame:
    return part.with_columns(segment=pl.lit(0, pl.UInt32))


def _narrowed(
    rows: Rows, locate: Step, targets: pl.DataFrame, segments: int, size: float, rounds: int
) -> tuple[pl.Series, Array]:
    """The value for each target's `segment` and `level`, and the weight of each segment."""
    share = max(_SAMPLE, _LEAST_SAMPLE_A_SEGMENT * segments) / max(size, 1)
    sample = thinned(rows, share).reduce(locate)
    width = max(_CELLS // segments, _LEAST_CELLS_A_SEGMENT)
    cell = _cell(sample, targets, segments, width)
    rows = rows.pipe(lambda part: locate(part).with_columns(segment=cell))
    if rows.height is not None:
        rows = rows.cached()
    weights = rows.histogram("segment", segments * width, "weight" if "weight" in sample.columns else None)

    filled = np.flatnonzero(weights).astype(np.uint32)
    cells = pl.DataFrame({"segment": filled // width, "value": filled, "weight": weights[filled]})
    found = _first_reaching(cells, targets)
    wanted = found["value"].drop_nulls().unique().sort()
    # From here on, each cell that holds a quantile is a segment of its own.
    is_wanted = pl.lit(pl.Series(np.isin(np.arange(len(weights)), wanted.to_numpy()))).gather(_SEGMENT)
    numbers = np.zeros(len(weights), np.uint32)
    numbers[wanted.to_numpy()] = np.arange(len(wanted))
    number = pl.lit(pl.Series(numbers))
    within = (_LEVEL - pl.col("before")) / (pl.col("reached") - pl.col("before"))
    inner = found.select(segment=number.gather(_VALUE), level=within.fill_nan(0))

    def inside(part: pl.LazyFrame) -> pl.LazyFrame:
        return part.filter(is_wanted).with_columns(segment=number.gather(_SEGMENT))

    # Ties are fetched as one value, so it is the distinct values that take memory.
    expected = inside(sample.lazy().with_columns(segment=cell)).collect()
    if rounds > 1 and expected.n_unique(["segment", "value"]) / share > _MOST_FETCHED:
        left = expected.height / share
        values, fetched = _narrowed(rows, inside, inner, len(wanted), left, rounds - 1)
    else:
        values, fetched = _fetched(rows.pipe(inside), inner, len(wanted))
    if not np.allclose(fetched, weights[wanted.to_numpy()], rtol=1e-9, atol=0):
        raise changing_rows()
    return values, weights.reshape(segments, width).sum(axis=1)


def _fetched(rows: Rows, targets: pl.DataFrame, segments: int) -> tuple[pl.Series, Array]:
    weight = _WEIGHT.sum() if "weight" in rows.schema else COUNT
    table = totals(rows, ["segment", "value"], weight=weight)
    weights = np.bincount(table["segment"].to_numpy(), table["weight"].to_numpy(), segments)
    return _first_reaching(table, targets)["value"], weights


def _cell(sample: pl.DataFrame, targets: pl.DataFrame, segments: int, width: int) -> pl.Expr:
    """Numbers `width` cells for each segment, in the order of the values."""
    sample = sample.filter(_VALUE.is_finite())
    sizes = pl.Series(np.bincount(sample["segment"].to_numpy(), minlength=segments))
    # Three standard errors of a sample's share, at the median.
    margin = 1.5 / pl.lit(sizes).gather(_SEGMENT).sqrt()
    spans = targets.drop_nulls().group_by("segment").agg(low=_LEVEL.min(), high=_LEVEL.max())
    ends = pl.concat(
        spans.select("segment", level=level) for level in (pl.col("low") - margin, pl.col("high") + margin)
    )
    found = _first_reaching(sample if "weight" in sample.columns else sample.with_columns(weight=1), ends)
    low, high = np.zeros((2, segments))
    placed = spans["segment"].to_numpy()
    low[placed], high[placed] = found["value"].fill_null(0).to_numpy().reshape(2, -1)
    # No border may lie on a round or a tied value, where the last bits of a computed one would matter.
    step = np.maximum(
        high / (width - 3.4142) - low / (width - 3.4142), np.maximum(1e-9 * np.abs(low), 1e-300)
    )
    start, scale = (pl.lit(pl.Series(each)).gather(_SEGMENT) for each in (low - 1.618 * step, 1 / step))
    place = ((_VALUE - start) * scale).clip(0, width - 1).cast(pl.UInt32, strict=False)
    return _SEGMENT * width + place.fill_null(width - 1)


def _first_reaching(table: pl.DataFrame, targets: pl.DataFrame) -> pl.DataFrame:
    """For each target, the first `value` of its `segment` at which the share of `weight` reaches `level`.

    `before` and `reached` are the shares without that value and with it.
    """
    running = pl.col("running")
    shares = (
        table.lazy()
        .sort("segment", "value")
        .with_columns(running=_WEIGHT.cum_sum().over("segment"))
        .with_columns(reached=running / running.last().over("segment"))
        .with_columns(
            before=pl.when(_SEGMENT.shift() == _SEGMENT).then(pl.col("reached").shift()).otherwise(0)
        )
    )
    return (
        targets.lazy()
        .with_columns(_LEVEL.clip(0, 1))
        .with_row_index("target")
        .sort("level")
        .join_asof(
            shares,
            left_on="level",
            right_on="reached",
            by="segment",
            strategy="forward",
            check_sortedness=False,
        )
        .sort("target")
        .collect(engine="in-memory")
    )
