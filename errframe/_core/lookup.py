"""Give each row values of its segment."""

from collections.abc import Sequence

import polars as pl

from errframe._frames.rows import Rows


def attach(rows: Rows, segments: pl.DataFrame, keys: Sequence[str], values: Sequence[str]) -> Rows:
    """Add `segment`, the position in a table that has every key of the rows, and its columns `values`."""
    if not keys:
        constants = [pl.lit(segments[name][0], segments[name].dtype).alias(name) for name in values]
        return rows.pipe(lambda part: part.with_columns(*constants, segment=pl.lit(0, pl.UInt32)))
    table = segments.select(*keys, *values).with_row_index("segment").lazy()
    return rows.pipe(lambda part: part.join(table, on=keys, nulls_equal=True))
