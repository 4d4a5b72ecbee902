"""Find each row's segment by a hash of its keys, which is faster than a join."""

from collections.abc import Sequence
from itertools import count

import numpy as np
import polars as pl

from errframe._frames.order_statistics import one_segment
from errframe._frames.rows import SMALL, LocalRows, Rows, Step, changing_rows, computed, hashed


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
        self._known = pl.lit(hashes)
        self._multipliers, self._slots = pl.lit(pl.Series(multipliers)), pl.lit(pl.Series(slots))

    def position(self, hash_: pl.Expr) -> pl.Expr:
        product = hash_ * self._multipliers.gather(hash_ & self._low)
        return self._slots.gather(product // pl.lit(2**self._shift, pl.UInt64))

    def checked_position(self, hash_: pl.Expr) -> pl.Expr:
        """As `position`, but a key that the table lacks is refused, and not taken for another."""
        position = self.position(hash_)
        known = pl.when(self._known.gather(position) == hash_).then(position)
        return known.map_batches(_refuse_gaps, pl.UInt32, is_elementwise=True)


def _refuse_gaps(positions: pl.Series) -> pl.Series:
    if positions.has_nulls():
        raise changing_rows()
    return positions


def locator(segments: pl.DataFrame, keys: Sequence[str], *, checked: bool) -> Step:
    """Adds `segment`, the position in a table that has every key of the rows."""
    if not keys:
        return one_segment
    lookup = PerfectHash(segments, keys)
    find = lookup.checked_position if checked and segments.height else lookup.position
    hash_, segment = lookup.hash, find(pl.col("hash"))
    return lambda part: part.with_columns(hash=hash_).with_columns(segment=segment)


def attach(
    rows: Rows, segments: pl.DataFrame, keys: Sequence[str], values: Sequence[str], *, checked: bool = True
) -> Rows:
    """Add `segment`, the position in a table that has every key of the rows, and its columns `values`.

    A caller that turns `checked` off must itself refuse keys that the table lacks.
    """
    if keys:
        columns = {name: pl.lit(segments[name]).gather(pl.col("segment")) for name in values}
    else:
        columns = {name: pl.lit(segments[name][0], segments[name].dtype) for name in values}
    # Only rows in memory are sure to have the keys that an earlier pass saw.
    rows = rows.pipe(locator(segments, keys, checked=checked and rows.height is None))
    return rows.pipe(lambda part: part.with_columns(**columns)) if columns else rows


def sorted_by_key_hash(rows: Rows, keys: Sequence[str]) -> Rows:
    """The same rows with equal keys together, if they are in memory and very many keys are scattered.

    A group-by then works within the processor's cache, which more than repays the sort. The rows of one
    key keep their order, and keys that share a hash are merely interleaved.
    """
    if not (keys and isinstance(rows, LocalRows)) or (rows.height or 0) < 20 * SMALL:
        return rows
    sample = rows.reduce(lambda part: part.head(20_000).select(hashed(keys).n_unique()))
    if sample.item() < 18_000:
        return rows
    whole = rows.query.collect(engine="in-memory")
    packed = (hashed(keys) & (2**64 - 2**32)) | pl.col("position").cast(pl.UInt64)
    order = (
        whole.lazy().with_row_index("position").select(packed).collect().to_series().to_numpy(writable=True)
    )
    order.sort()
    columns = [pl.lit(column).gather(pl.col("position")) for column in whole.get_columns()]
    return LocalRows(pl.LazyFrame({"position": order.astype(np.uint32)}).select(columns), whole.height)
