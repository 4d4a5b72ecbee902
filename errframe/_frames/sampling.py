"""A bounded sample, chosen by a hash of each row's values, so the same in any order and on any backend."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from errframe._frames.frame import Column
from errframe._frames.rows import COUNT, Rows, totals

_BUCKETS = 2**12
# With fewer duplicates a row than this, drawing duplicates together costs little precision.
_FEW_DUPLICATES = 0.5
_MOST_CANDIDATES_A_DRAW = 5
_GOLDEN_RATIO = 0x9E3779B97F4A7C15


@dataclass(frozen=True)
class Drawn:
    """A sample that behaves like a simple random one.

    Attributes:
        table: The sample, in a random order that is the same each time.
        total: How many rows there are in all.
    """

    table: pl.DataFrame
    total: int

    @property
    def is_whole(self) -> bool:
        return self.table.height == self.total


def sampled(rows: Rows, size: int, columns: Sequence[str], keys: Mapping[str, Column] | None = None) -> Drawn:
    """These columns of about `size` rows, or of all rows if there are no more than that.

    It takes two passes, or three if many rows agree in the first two columns. So put first the two that
    best tell rows apart, such as the actual and the prediction.

    Args:
        rows: The rows to draw from.
        size: How many to draw.
        columns: The columns to keep.
        keys: The `Column` of each of them that was read as a key, since codes differ between backends.
    """
    names = list(dict.fromkeys(columns))
    rows = rows.pipe(lambda part: part.select(names))
    schema = rows.schema
    contents = [_content(name, schema[name], (keys or {}).get(name)) for name in names]

    total = rows.height
    if total is None or total > size:
        hashed = _with_hash(rows, contents[:2])
        counts = _bucket_counts(hashed)
        total = int(counts.sum())
    if total <= size:
        table = _with_hash(rows, contents).reduce(lambda part: part)
        return Drawn(_shuffled(_by_hash(table, names), names), table.height)
    if len(names) > 2 and counts.var() > (1 + _FEW_DUPLICATES) * counts.mean():
        hashed = _with_hash(rows, contents)
        counts = _bucket_counts(hashed)

    # A row is a candidate if its uniform number is below its bucket's chance. Duplicates are counted.
    share = size / total
    chances = _chances(counts, share)
    chance = pl.lit(chances[0]) if np.ptp(chances) == 0 else pl.lit(pl.Series(chances)).gather(_bucket())
    is_candidate = _uniform() < chance
    candidates = totals(hashed.pipe(lambda part: part.filter(is_candidate)), ["hash", *names], copies=COUNT)
    # Of c rows with one hash, c * share should be drawn. The uniform number rounds that up or down.
    copies = pl.col("copies")
    running, starts = copies.cum_sum(), pl.col("hash").ne_missing(pl.col("hash").shift())
    due = (running - pl.when(starts).then(running - copies).forward_fill()) * share
    taken = ((due - _uniform()) / chance).ceil() - ((due - copies * share - _uniform()) / chance).ceil()
    candidates = _by_hash(candidates, names).with_columns(copies=taken.cast(pl.Int64).clip(0, copies))
    drawn = _repeated(candidates).collect(engine="in-memory")
    return Drawn(_shuffled(drawn, names), total)


def thinned(rows: Rows, share: float) -> Rows:
    """About this share of the rows, by position. It is cheap, but no result may rest on it."""
    if share >= 1:
        return rows
    # Multiplying by the golden ratio spreads the choice evenly over any pattern in the rows' order.
    spread = pl.col("_position").cast(pl.UInt32, wrap_numerical=True) * pl.lit(_GOLDEN_RATIO >> 32, pl.UInt32)
    is_drawn = spread < int(share * 2**32)
    return rows.pipe(lambda part: part.with_row_index("_position").filter(is_drawn).drop("_position"))


def permutation(count: int) -> np.ndarray:
    """A random order that is the same on every run."""
    # NumPy promises that RandomState never changes its stream, unlike its newer generators or a hash.
    return np.random.RandomState(0).permutation(count)


def _content(name: str, dtype: pl.DataType, key: Column | None) -> pl.Expr:
    """64 bits that are the same for equal values, whichever type a backend gives them."""
    if key is not None and key.categories is not None:
        labels = key.categories.extend_constant(None, 1).to_frame(name)
        known = labels.select(_content(name, labels[name].dtype, None)).to_series()
        return pl.lit(known).gather(pl.col(name).cast(pl.Int64).fill_null(-1))
    value = pl.col(name)
    if dtype in (pl.Date, pl.Datetime):
        value = value.dt.epoch("us")
    elif dtype == pl.Duration:
        value = value.dt.total_microseconds()
    elif not (dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)):
        text = value if dtype == pl.Binary else value.cast(pl.String)
        return pl.when(value.is_null()).then(_uint64(_GOLDEN_RATIO)).otherwise(text.hash())
    # A query's sums differ in their last bits from pass to pass, so those are rounded off.
    bits = value.cast(pl.Float64).fill_nan(None).reinterpret(dtype=pl.UInt64)
    return ((bits + _uint64(2**19)) // _uint64(2**20)).fill_null(_uint64(_GOLDEN_RATIO))


def _uint64(number: int) -> pl.Expr:
    return pl.lit(number % 2**64, pl.UInt64)


def _with_hash(rows: Rows, contents: Sequence[pl.Expr]) -> Rows:
    """Add `hash`, a hash of the contents."""
    # One flat sum, since polars takes seconds to plan a chain of a thousand additions.
    terms = (content * _uint64(pow(_GOLDEN_RATIO, i + 2, 2**64)) for i, content in enumerate(contents))
    mixed = pl.sum_horizontal(terms, ignore_nulls=False) + _uint64(_GOLDEN_RATIO)
    return rows.pipe(lambda part: part.with_columns(hash=mixed).with_columns(hash=_mixed(pl.col("hash"))))


def _mixed(bits: pl.Expr) -> pl.Expr:
    return bits.xor(bits // _uint64(2**29)) * _uint64(0xBF58476D1CE4E5B9)


def _uniform() -> pl.Expr:
    """The hash as a number between 0 and 1."""
    return pl.col("hash").cast(pl.Float64) * 2.0**-64


def _bucket() -> pl.Expr:
    """The row's bucket. It takes other bits of the hash than `_uniform`, so the two are independent."""
    return (pl.col("hash") // _uint64(2**24)).cast(pl.UInt32, wrap_numerical=True) & (_BUCKETS - 1)


def _bucket_counts(hashed: Rows) -> np.ndarray:
    found = totals(hashed.pipe(lambda part: part.select(bucket=_bucket())), ["bucket"], rows=COUNT)
    return np.bincount(found["bucket"].to_numpy(), found["rows"].to_numpy(), _BUCKETS)


def _chances(counts: np.ndarray, share: float) -> np.ndarray:
    """For each bucket, the share of its distinct rows to gather.

    Duplicates share a hash, so a plain draw would take all of them or none. They show as a crowded
    bucket, of which more is gathered, as far as memory allows, and thinned afterwards.
    """
    usual = np.quantile(counts, 0.1)
    duplicates = np.maximum(counts - usual - 6 * np.sqrt(usual), 1)
    most = _MOST_CANDIDATES_A_DRAW * share * counts.sum()
    while usual * np.minimum(duplicates * share, 1).sum() > most:
        duplicates = np.maximum(duplicates / 2, 1)
    chances: np.ndarray = np.minimum(duplicates * share, 1)
    return chances


def _repeated(table: pl.DataFrame) -> pl.LazyFrame:
    """Each row as many times as its `copies`."""
    copies = pl.int_ranges("copies", dtype=pl.UInt32)
    return (
        table.lazy()
        .filter(pl.col("copies") > 0)
        .with_columns(copies=copies)
        .explode("copies", empty_as_null=False)
        .drop("copies")
    )


def _by_hash(table: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """The rows in an order that depends only on what they hold. The hash alone nearly always settles it."""
    return table.sort("hash") if table["hash"].n_unique() == table.height else table.sort("hash", *names)


def _shuffled(table: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    return table.select(names)[permutation(table.height)]
