"""From rows to their segments, by hashes of the keys."""

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import count
from operator import xor

import numpy as np
import polars as pl

from errframe._frames.rows import SMALL, Rows, computed


def hashed(names: Iterable[str], seed: int = 0) -> pl.Expr:
    """One 64-bit hash of several columns."""
    return reduce(xor, (pl.col(name).hash(seed + i) for i, name in enumerate(names)))


class PerfectHash:
    """Finds a row's position in a table that has all the rows' keys, at about half the cost of a join.

    The low bits of `hash` pick a multiplier, and the product's high bits a slot that no other key has.
    """

    def __init__(self, table: pl.DataFrame, keys: Sequence[str]) -> None:
        for seed in count(0, len(keys)):
            self.hash = hashed(keys, seed)
            hashes = computed(table, [self.hash])[0]
            if hashes.n_unique() == len(hashes):
                break
        bits = len(hashes).bit_length() + 3
        self._shift, self._low = 64 - bits, 2 ** (bits - 2) - 1
        known, positions = hashes.to_numpy(), np.arange(len(hashes))
        picks = (known & np.uint64(self._low)).astype(np.intp)
        random = np.random.SFC64(0).random_raw
        multipliers, slots = random(self._low + 1) | np.uint64(1), np.zeros(2**bits, np.uint32)
        while True:
            taken = (known * multipliers[picks] >> np.uint64(self._shift)).astype(np.intp)
            slots[taken] = positions
            clashing = picks[slots[taken] != positions]
            if not len(clashing):
                break
            multipliers[clashing] = random(len(clashing)) | np.uint64(1)
        self._multipliers, self._slots = pl.lit(pl.Series(multipliers)), pl.lit(pl.Series(slots))

    def position(self, hash_: pl.Expr) -> pl.Expr:
        product = hash_ * self._multipliers.gather(hash_ & self._low)
        return self._slots.gather(product // pl.lit(2**self._shift, pl.UInt64))


def attach(rows: Rows, segments: pl.DataFrame, keys: Sequence[str], values: Sequence[str]) -> Rows:
    """Add `segment`, the position in a table that has every key of the rows, and its columns `values`."""
    if not keys:
        constants = {name: pl.lit(segments[name][0], segments[name].dtype) for name in values}
        return rows.pipe(lambda part: part.with_columns(**constants, segment=pl.lit(0, pl.UInt32)))
    lookup = PerfectHash(segments, keys)
    hash_, segment = lookup.hash, lookup.position(pl.col("hash"))
    columns = {name: pl.lit(segments[name]).gather(pl.col("segment")) for name in values}
    return rows.pipe(
        lambda part: part.with_columns(hash=hash_).with_columns(segment=segment).with_columns(**columns)
    )


def by_hash(rows: Rows, keys: Sequence[str], aggregates: Sequence[pl.Expr]) -> pl.DataFrame | None:
    """A group-by on the keys' hash, if that is faster: for very many text keys, scattered, in memory.

    None if it is not, or if a second hash shows that two keys share the first.
    """
    if not keys or "segment" in keys or (rows.height or 0) < 20 * SMALL:
        return None
    sample = rows.reduce(lambda part: part.select(keys).head(20_000))
    if pl.String not in sample.dtypes or sample.n_unique() < 0.9 * sample.height:
        return None
    check, size = hashed(keys, len(keys)), pl.len().cast(pl.UInt64)
    table = rows.reduce(
        lambda part: (
            part.with_row_index("first")
            .group_by(hashed(keys).alias("hash"))
            .agg(*aggregates, pl.col("first").min(), check=check.sum(), size=size)
        )
    )
    table = table.hstack(rows.reduce(lambda part: part.select(keys))[table["first"]])
    if not table.select((check * pl.col("size") == pl.col("check")).all()).item():
        return None
    return table.drop("hash", "first", "check", "size")
