"""From rows to their segments, by hashes of the keys."""

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import count
from operator import xor

import numpy as np
import polars as pl

from errframe._frames.rows import SMALL, Rows, computed


def attach(rows: Rows, segments: pl.DataFrame, keys: Sequence[str], values: Sequence[str]) -> Rows:
    """Add `segment`, the position in a table that has every key of the rows, and its columns `values`.

    Since all keys are known, a perfect hash stands in for a join, at about half its cost.
    """
    if keys:
        steps = _position(segments, keys)
        steps.append({name: pl.lit(segments[name]).gather(pl.col("segment")) for name in values})
    else:
        constants = {name: pl.lit(segments[name][0], segments[name].dtype) for name in values}
        steps = [constants | {"segment": pl.lit(0, pl.UInt32)}]
    return rows.pipe(lambda part: reduce(lambda query, step: query.with_columns(**step), steps, part))


def by_hash(rows: Rows, keys: Sequence[str], aggregates: Sequence[pl.Expr]) -> pl.DataFrame | None:
    """A group-by on the keys' hash, if that is faster: for very many text keys, scattered, in memory.

    None if it is not, or if a second hash shows that two keys share the first.
    """
    if not keys or (rows.height or 0) < 20 * SMALL:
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


def hashed(names: Iterable[str], seed: int = 0) -> pl.Expr:
    """One 64-bit hash of several columns."""
    return reduce(xor, (pl.col(name).hash(seed + i) for i, name in enumerate(names)))


def _position(segments: pl.DataFrame, keys: Sequence[str]) -> list[dict[str, pl.Expr]]:
    """A hash's low bits pick a multiplier, and the product's high bits a slot that no other key has."""
    for seed in count(0, len(keys)):
        hashes = computed(segments, [hashed(keys, seed)])[0]
        if hashes.n_unique() == len(hashes):
            break
    bits = len(hashes).bit_length() + 3
    known, shift, low = hashes.to_numpy(), 64 - bits, 2 ** (bits - 2) - 1
    picks = (known & np.uint64(low)).astype(np.intp)
    random = np.random.SFC64(0).random_raw
    multipliers, positions = random(low + 1) | np.uint64(1), np.zeros(2**bits, np.uint32)
    while True:
        slots = (known * multipliers[picks] >> np.uint64(shift)).astype(np.intp)
        positions[slots] = np.arange(len(slots))
        clashing = picks[positions[slots] != np.arange(len(slots))]
        if not len(clashing):
            break
        multipliers[clashing] = random(len(clashing)) | np.uint64(1)
    hash_ = pl.col("hash")
    slot = hash_ * pl.lit(pl.Series(multipliers)).gather(hash_ & low) // pl.lit(2**shift, pl.UInt64)
    return [{"hash": hashed(keys, seed)}, {"segment": pl.lit(pl.Series(positions)).gather(slot)}]
