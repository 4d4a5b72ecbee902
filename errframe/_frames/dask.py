"""Dask frames: each partition is read as pandas, and runs the same polars expressions."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any

import dask
import numpy as np
import pandas as pd
import polars as pl
from dask.dataframe.dispatch import concat
from dask.dataframe.utils import has_known_categories

from errframe._frames import pandas_columns
from errframe._frames.frame import Column, Frame, Kind, Ref, Series, kind_of, not_a_key
from errframe._frames.pandas import PandasFrame
from errframe._frames.rows import LocalRows, Rows, Step
from errframe.exceptions import ErrframeTypeError, ErrframeValueError

_MERGED_AT_ONCE = 8
_MOST_BUCKETS = 64

delayed: Any = dask.delayed  # type: ignore[attr-defined]
compute: Any = dask.compute  # type: ignore[attr-defined]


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
    readers: Sequence[Callable[[Any], pl.DataFrame]] | None = None
    steps: tuple[Step, ...] = ()
    height: None = None

    @property
    def schema(self) -> pl.Schema:
        return reduce(pl.LazyFrame.pipe, self.steps, self.empty.lazy()).collect_schema()

    def followed_by(self, more: Sequence[pl.LazyFrame]) -> DaskRows:
        parts = [*self._run(), *(delayed(partial(pl.LazyFrame.collect, query))() for query in more)]
        return DaskRows(parts, pl.DataFrame(schema=self.schema))

    def pipe(self, step: Step) -> DaskRows:
        return replace(self, steps=(*self.steps, step))

    def repartition(self, keys: Sequence[str]) -> DaskRows:
        buckets = min(len(self.parts), _MOST_BUCKETS) if keys else 1
        split = delayed(partial(_split, list(keys), buckets))
        pieces = [split(part) for part in self._run()]
        pick = delayed(operator.getitem)
        parts = [delayed(pl.concat)([pick(each, i) for each in pieces]) for i in range(buckets)]
        return DaskRows(parts, pl.DataFrame(schema=self.schema))

    def cached(self) -> DaskRows:
        return self

    def reduce(self, part: Step, merge: Step | None = None) -> pl.DataFrame:
        results = self.pipe(part)._run()
        merged = delayed(partial(_run, () if merge is None else (merge,)))
        while len(results) > 1:
            results = [
                merged(*results[i : i + _MERGED_AT_ONCE]) for i in range(0, len(results), _MERGED_AT_ONCE)
            ]
        table: pl.DataFrame = results[0].compute()
        return table

    def _run(self) -> list[Any]:
        steps = self.steps

        def task(read: Callable[[Any], pl.DataFrame]) -> Any:
            return delayed(lambda part: _run(steps, read(part)))

        readers = self.readers or [pl.DataFrame] * len(self.parts)
        return [task(read)(part) for read, part in zip(readers, self.parts, strict=True)]


@dataclass(frozen=True)
class _Source:
    """How to read a column from any partition, given these of its labels."""

    labels: Sequence[Hashable]
    read: Callable[[PandasFrame], pl.Series]


class DaskFrame(Frame):
    in_memory = False

    def __init__(self, native: Any) -> None:
        self.native = native
        self._meta = PandasFrame(native._meta)
        self.labels = self._meta.labels

    @property
    def names(self) -> Collection[Hashable]:
        return self._meta.names

    def own(self, label: Hashable) -> Hashable:
        return self._meta.own(label)

    def kind(self, ref: Ref) -> Kind:
        kind = self._meta.kind(ref)
        return kind_of(self.value(ref).dtype) if self._meta.series(ref).dtype == object else kind

    def value(self, ref: Ref) -> Column:
        column, series = self._meta.value(ref), self._meta.series(ref)
        dtype = self._dtype_in_partitions(ref) if _is_unknown(series) else column.dtype
        return replace(column, dtype=dtype, source=_Source([ref], partial(_read, ref, dtype)))

    def key(self, ref: Ref) -> Column:
        series = self._meta.series(ref)
        if isinstance(series.dtype, pd.CategoricalDtype) and has_known_categories(series):
            return replace(
                self._meta.key(ref), source=_Source([ref], partial(_read_codes, ref, series.dtype))
            )
        # Codes would differ between partitions, so the labels themselves are the keys.
        column = self.value(ref)
        if kind_of(column.dtype) == "other":
            raise not_a_key(column.label)
        dtype = pl.String() if column.dtype == pl.Null else column.dtype
        restore = (
            pandas_columns.restorer("category")
            if isinstance(series.dtype, pd.CategoricalDtype)
            else column.restore
        )
        return Column(column.label, dtype, _Source([ref], partial(_read, ref, dtype)), restore)

    def clock(self, ref: Ref) -> Column:
        if _is_unknown(self._meta.series(ref)):
            return replace(self.value(ref), restore=pandas_columns.to_pandas)
        return replace(self._meta.clock(ref), source=_Source([ref], lambda part: part.clock(ref).source))

    def rows(self, columns: Mapping[str, Column], *, position: bool = False) -> Rows:
        sources = {name: column.source for name, column in columns.items()}
        parts = self._parts([self.own(label) for source in sources.values() for label in source.labels])
        starts = [int(start) for start in self._starts[:-1]] if position else [None] * len(parts)
        empty = _read_all(sources, 0 if position else None, self._meta.native)
        return DaskRows(parts, empty, [partial(_read_all, sources, start) for start in starts])

    def carried(self, labels: Sequence[Hashable]) -> dict[str, Column]:
        # A shuffle need not give its rows in the same order twice. This mark shows if it did not.
        marked = [label for label in labels if self._meta.series(label).dtype.kind in "iufmM"][:3]
        return (
            {"mark": Column("mark", pl.UInt64(), _Source(marked, partial(_mark, marked)))} if marked else {}
        )

    def take(self, found: pl.DataFrame, labels: Sequence[Hashable]) -> Frame:
        wanted = np.unique(found["row"].drop_nulls().to_numpy())
        owners = np.searchsorted(self._starts, wanted, side="right") - 1
        parts = self._parts(labels)
        pieces = compute(*(parts[i].iloc[wanted[owners == i] - self._starts[i]] for i in np.unique(owners)))
        rows = PandasFrame(concat(list(pieces)) if pieces else self._meta.native)
        positions = found.select(pl.when(pl.col("row").is_not_null()).then(pl.col("row").rank("dense") - 1))
        for name, column in self.carried(labels).items():
            if not column.source.read(rows).gather(positions["row"]).equals(found[name]):
                raise ErrframeValueError(
                    "This Dask frame's rows change order between runs. Call .persist() on it first."
                )
        return rows.take(positions, labels)

    def items(self) -> list[tuple[Hashable, Series]]:
        return list(self.native.items())

    def table(self, items: Sequence[tuple[Hashable, Series]], rows_of: Frame | None = None) -> pd.DataFrame:
        return self._meta.table(items, rows_of)

    def assign(self, inputs: Mapping[str, Column], compute: Step, outputs: Mapping[Hashable, str]) -> Any:
        def assign(part: pd.DataFrame) -> Any:
            frame = PandasFrame(part)
            read = {
                name: replace(column, source=column.source.read(frame)) for name, column in inputs.items()
            }
            return frame.assign(read, compute, outputs)

        return self.native.map_partitions(assign, meta=assign(self._meta.native), enforce_metadata=False)

    @cached_property
    def _starts(self) -> Any:
        return np.cumsum([0, *compute(*(delayed(len)(part) for part in self._parts(self.labels[:1])))])

    def _parts(self, labels: Sequence[Hashable]) -> list[Any]:
        """Only these columns are read from the frame's source. An index level comes along by itself."""
        return list(
            self.native[[label for label in self.labels if label in labels] or self.labels[:1]].to_delayed()
        )

    def _dtype_in_partitions(self, ref: Ref) -> pl.DataType:
        dtypes = set(compute(*(delayed(_dtype_of)(part, ref) for part in self._parts([ref])))) - {pl.Null()}
        if len(dtypes) > 1:
            return pl.Float64() if all(dtype.is_numeric() for dtype in dtypes) else pl.String()
        return dtypes.pop() if dtypes else pl.Null()


def _is_unknown(series: Series) -> bool:
    """Whether only the partitions can tell what a column holds."""
    return (
        not has_known_categories(series)
        if isinstance(series.dtype, pd.CategoricalDtype)
        else series.dtype == object
    )


def _dtype_of(part: pd.DataFrame, ref: Ref) -> pl.DataType:
    values: pl.Series = PandasFrame(part).value(ref).source
    return values.dtype if values.count() else pl.Null()


def _read(ref: Ref, dtype: pl.DataType, part: PandasFrame) -> pl.Series:
    values: pl.Series = part.value(ref).source
    if values.dtype.is_float():
        values = values.fill_nan(None)
    if values.dtype == dtype or not values.count():
        return values if values.count() else pl.Series(dtype=dtype).clear(len(values))
    cast = values.cast(dtype, strict=False)
    if dtype != pl.String and not cast.cast(values.dtype, strict=False).equals(values):
        raise ErrframeTypeError(
            f"Column {ref!r} is declared as {dtype}, but a partition holds {values.dtype}. Mend its `meta`."
        )
    return cast


def _read_codes(ref: Ref, dtype: pd.CategoricalDtype, part: PandasFrame) -> pl.Series:
    return pandas_columns.to_key(part.series(ref).astype("category").cat.set_categories(dtype.categories))[0]


def _mark(labels: Sequence[Hashable], part: PandasFrame) -> pl.Series:
    values = {f"value{i}": part.value(label).source for i, label in enumerate(labels)}
    return pl.DataFrame(values).select(pl.all().to_physical().cast(pl.Float64)).hash_rows()


def _read_all(sources: Mapping[str, _Source], start: int | None, part: pd.DataFrame) -> pl.DataFrame:
    frame = PandasFrame(part)
    rows = pl.DataFrame({name: source.read(frame) for name, source in sources.items()})
    return rows if start is None else rows.with_columns(row=pl.int_range(start, start + len(part)))


def _run(steps: Sequence[Step], *parts: pl.DataFrame) -> pl.DataFrame:
    rows = LocalRows.of(pl.concat(parts))
    for step in steps:
        rows = rows.pipe(step)
    return rows.reduce(lambda query: query)


def _split(keys: list[str], buckets: int, part: pl.DataFrame) -> list[pl.DataFrame]:
    if buckets == 1:
        return [part]
    bucket = part.select(keys).hash_rows() % buckets
    return [part.filter(bucket == i) for i in range(buckets)]
