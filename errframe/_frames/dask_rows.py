"""Rows in Dask partitions. Each pass is one graph: a task for each partition, then a tree of merges."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import dask
import polars as pl

from errframe._frames.rows import Array, LocalRows, Step, hashed

_MERGED_AT_ONCE = 8
# A shuffle has a task for each partition and bucket.
_MOST_BUCKETS = 256

delayed: Any = dask.delayed  # type: ignore[attr-defined]
compute: Any = dask.compute  # type: ignore[attr-defined]

Reader = Callable[[Any], pl.DataFrame]


@dataclass(frozen=True)
class DaskRows:
    """Delayed partitions, and the steps still to run on each.

    Attributes:
        empty: No rows, with the columns that a partition has before the steps.
        readers: For each partition, the way from pandas to polars, unless it is polars already. It runs in
            one task with the steps, so that no rows move between workers.
    """

    parts: Sequence[Any]
    empty: pl.DataFrame
    readers: Sequence[Reader] | None = None
    steps: tuple[Step, ...] = ()
    height: None = None

    @property
    def schema(self) -> pl.Schema:
        return reduce(pl.LazyFrame.pipe, self.steps, self.empty.lazy()).collect_schema()

    def pipe(self, step: Step) -> DaskRows:
        return replace(self, steps=(*self.steps, step))

    def repartition(self, keys: Sequence[str]) -> DaskRows:
        return DaskRows(self.shuffled(keys, buckets_for(keys, self)), pl.DataFrame(schema=self.schema))

    def cached(self) -> DaskRows:
        return self

    def reduce(self, part: Step, merge: Step | None = None) -> pl.DataFrame:
        table: pl.DataFrame = _merged(self.pipe(part).each(_collected), partial(_stacked, merge))
        return table

    def histogram(self, cell: str, size: int, weight: str | None = None) -> Array:
        total: Array = _merged(self.each(operator.methodcaller("histogram", cell, size, weight)), _added)
        return total

    def each(self, finish: Callable[[LocalRows], Any]) -> list[Any]:
        """For each partition, a task that runs the steps and then `finish`."""
        readers = self.readers or [pl.DataFrame] * len(self.parts)
        return [
            task(partial(_run, read, self.steps, finish), part)
            for read, part in zip(readers, self.parts, strict=True)
        ]

    def shuffled(self, keys: Sequence[str], buckets: int) -> list[Any]:
        """A task for each bucket. Equal keys go to the same one, whichever rows they come from."""
        bucket = hashed(keys) % buckets if keys else pl.lit(0)
        return exchanged(self.each(lambda rows: split(_collected(rows), bucket, buckets)), buckets)


def task(function: Callable[..., Any], *inputs: Any) -> Any:
    return delayed(function, name="errframe", traverse=False)(*inputs)


def buckets_for(keys: Sequence[str], *rows: DaskRows) -> int:
    return min(max(len(each.parts) for each in rows), _MOST_BUCKETS) if keys else 1


def split(table: pl.DataFrame, bucket: pl.Expr, buckets: int) -> list[pl.DataFrame]:
    """The rows of each bucket, in their order."""
    found = table.with_columns(_bucket=bucket).partition_by("_bucket", as_dict=True, include_key=False)
    return [found.get((i,), table.clear()) for i in range(buckets)]


def exchanged(splits: Sequence[Any], buckets: int) -> list[Any]:
    """From tasks that each give a piece of every bucket, a task for each bucket."""
    return [
        task(partial(_stacked, None), *(task(operator.itemgetter(i), pieces) for pieces in splits))
        for i in range(buckets)
    ]


def _run(read: Reader, steps: Sequence[Step], finish: Callable[[LocalRows], Any], part: Any) -> Any:
    return finish(reduce(LocalRows.pipe, steps, LocalRows.of(read(part))))


def _collected(rows: LocalRows) -> pl.DataFrame:
    return rows.reduce(lambda query: query)


def _stacked(merge: Step | None, *tables: pl.DataFrame) -> pl.DataFrame:
    stack = pl.concat(tables)
    return stack if merge is None else LocalRows.of(stack).reduce(merge)


def _added(*counts: Array) -> Array:
    return sum(counts[1:], counts[0])


def _merged(results: list[Any], merge: Callable[..., Any]) -> Any:
    while len(results) > 1:
        results = [
            task(merge, *results[i : i + _MERGED_AT_ONCE]) for i in range(0, len(results), _MERGED_AT_ONCE)
        ]
    return results[0].compute(optimize_graph=False)
