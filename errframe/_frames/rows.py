"""Rows under internal names, wherever they live. The core computes through this alone."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import xor
from typing import Any, Protocol

import numpy as np
import polars as pl

from errframe.exceptions import ErrframeValueError

Array = np.ndarray[Any, Any]
Step = Callable[[pl.LazyFrame], pl.LazyFrame]

# Below this many rows, starting the streaming engine costs more than it saves.
SMALL = 50_000
# polars counts in 32 bits, which a sum over partitions could overflow.
COUNT = pl.len().cast(pl.Int64)
_MOST_CACHED_VALUES = 10_000_000
_NONE = pl.QueryOptFlags.none()
_PUSHDOWNS = pl.QueryOptFlags(simplify_expression=False, comm_subplan_elim=False, comm_subexpr_elim=False)


class Rows(Protocol):
    """A table in one or more partitions, each of them a polars query.

    Steps may be pickled and sent to other processes, so they should hold expressions and little else.
    """

    @property
    def height(self) -> int | None:
        """At most how many rows there are, if they are in memory."""

    @property
    def schema(self) -> pl.Schema:
        """The columns and their types. No row is read."""

    def pipe(self, step: Step) -> Rows:
        """Apply a step to each partition."""

    def repartition(self, keys: Sequence[str]) -> Rows:
        """The same rows, with all that share these keys in one partition."""

    def cached(self) -> Rows:
        """The same rows, computed once for all later passes if they are in memory anyway, or few."""

    def reduce(self, part: Step, merge: Step | None = None) -> pl.DataFrame:
        """Run `part` on each partition, and stack the results.

        `merge` turns any stack of results into the result that their rows together would have given.
        """

    def histogram(self, cell: str, size: int, weight: str | None = None) -> Array:
        """The count, or the weight, of the rows in each of `size` numbered cells."""


@dataclass(frozen=True)
class LocalRows:
    """Rows in one partition."""

    query: pl.LazyFrame
    height: int | None = None

    @classmethod
    def of(cls, table: pl.DataFrame) -> LocalRows:
        return cls(table.lazy(), table.height)

    @property
    def schema(self) -> pl.Schema:
        return self.query.collect_schema()

    def pipe(self, step: Step) -> LocalRows:
        return replace(self, query=step(self.query))

    def repartition(self, keys: Sequence[str]) -> LocalRows:
        return self

    def cached(self) -> LocalRows:
        if self.height is not None:
            return LocalRows.of(self.reduce(lambda rows: rows))
        most = _MOST_CACHED_VALUES // max(len(self.schema), 1)
        first = self.reduce(lambda rows: rows.head(most + 1))
        return LocalRows.of(first) if first.height <= most else self

    def reduce(self, part: Step, merge: Step | None = None) -> pl.DataFrame:
        if is_small(self):
            return part(self.query).collect(engine="in-memory", optimizations=_PUSHDOWNS)
        return part(self.query).collect(engine="streaming")

    def histogram(self, cell: str, size: int, weight: str | None = None) -> Array:
        total, lock = np.zeros(size), threading.Lock()

        def add(batch: pl.DataFrame) -> pl.DataFrame:
            cells, weights = batch[cell].to_numpy(), None if weight is None else batch[weight].to_numpy()
            if size <= 2 * len(cells):
                counts = np.bincount(cells, weights, size)
                with lock:
                    np.add(total, counts, out=total)
            else:
                with lock:
                    np.add.at(total, cells, 1.0 if weights is None else weights)
            return batch.clear()

        # Indexing an array is several times faster than a group-by with so many groups.
        read = self.pipe(lambda part: part.select(cell) if weight is None else part.select(cell, weight))
        read.reduce(lambda part: part.map_batches(add, projection_pushdown=False, streamable=True))
        return total


def changing_rows() -> ErrframeValueError:
    return ErrframeValueError(
        "This query gives other rows or keys each time it runs, and several passes over it are needed. "
        "Compute it first, with .collect() or on Dask .persist(), or round a key that is a computed float."
    )


def is_small(rows: Rows) -> bool:
    return rows.height is not None and rows.height < SMALL


def extended(table: pl.DataFrame, values: Mapping[str, pl.Expr]) -> pl.DataFrame:
    """More columns on a table of segments, computed without threads or optimising if it is small."""
    if table.height < SMALL:
        return table.lazy().with_columns_seq(**values).collect(engine="in-memory", optimizations=_NONE)
    return table.lazy().with_columns(**values).collect(engine="in-memory")


def computed(table: pl.DataFrame, values: Sequence[pl.Expr]) -> list[pl.Series]:
    """Expressions on a table of segments."""
    if not values:
        return []
    found = extended(table, {f"value {i}": value for i, value in enumerate(values)})
    return found.get_columns()[table.width :]


def hashed(names: Iterable[str], seed: int = 0) -> pl.Expr:
    """One 64-bit hash of several columns."""
    return reduce(xor, (pl.col(name).hash(seed + i) for i, name in enumerate(names)))


def grouped(rows: pl.LazyFrame, keys: Sequence[str], aggregates: Iterable[pl.Expr]) -> pl.LazyFrame:
    """One row for each distinct key, or one in all if there are no keys."""
    return rows.group_by(keys).agg(aggregates) if keys else rows.select(aggregates)


def stacked(shared: Mapping[str, pl.Expr], selections: Sequence[Mapping[str, pl.Expr]]) -> Step:
    """A row for each selection. With `pl.concat`, polars would hold all the rows that they share."""
    first, *others = selections
    if not others:
        return lambda part: part.select(**shared, **first)
    arrays = {name: pl.concat_arr([each[name] for each in selections]) for name in first}
    return lambda part: (
        part.with_columns(**shared, **arrays)
        .select(*shared, *arrays)
        .explode(list(arrays), empty_as_null=False)
    )


def distinct(rows: Rows, *columns: str, **values: pl.Expr) -> pl.DataFrame:
    """The distinct rows of these columns, in any order."""
    return rows.reduce(lambda part: part.select(*columns, **values).unique(), lambda parts: parts.unique())


def totals(rows: Rows, keys: Sequence[str], /, **sums: pl.Expr) -> pl.DataFrame:
    """Aggregates that add up across partitions, such as sums and counts. Counts come as Int64."""
    widened = pl.col(pl.UInt32).exclude(keys).cast(pl.Int64)
    aggregates = [total.alias(name) for name, total in sums.items()]
    return rows.reduce(
        lambda part: grouped(part, keys, aggregates).with_columns(widened),
        lambda parts: grouped(parts, keys, [pl.col(name).sum() for name in sums]),
    )
