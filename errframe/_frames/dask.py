"""Dask frames: each partition is read as pandas, and runs the same polars expressions."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
from dask.dataframe.dispatch import concat
from dask.dataframe.utils import has_known_categories

from errframe._frames import pandas_columns
from errframe._frames.dask_rows import DaskRows, buckets_for, compute, exchanged, split, task
from errframe._frames.frame import (
    Column,
    Frame,
    Kind,
    Ref,
    Series,
    kind_of,
    not_a_key,
    without_nan,
)
from errframe._frames.pandas import PandasFrame
from errframe._frames.rows import LocalRows, Rows, Step, hashed
from errframe.exceptions import ErrframeTypeError, ErrframeValueError


@dataclass(frozen=True)
class _Source:
    """How to read a column from any partition, given these of its labels."""

    labels: Sequence[Hashable]
    read: Callable[[PandasFrame], pl.Series]


class DaskFrame(Frame):
    in_memory = False
    partitioned = True

    def __init__(self, native: Any) -> None:
        self.native = native
        self._meta = PandasFrame(native._meta)
        self.labels = self._meta.labels
        self._dtypes: dict[Hashable, pl.DataType] = {}
        self._readings: list[Mapping[str, _Source]] = []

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
        return Column(column.label, dtype, _Source([ref], partial(_read_key, ref, dtype)), restore)

    def clock(self, ref: Ref) -> Column:
        if _is_unknown(self._meta.series(ref)):
            return replace(self.value(ref), restore=pandas_columns.to_pandas)
        return replace(self._meta.clock(ref), source=_Source([ref], lambda part: part.clock(ref).source))

    def rows(self, columns: Mapping[str, Column], *, position: bool = False) -> Rows:
        sources = {name: column.source for name, column in columns.items() if column.source is not None}
        parts = self._parts(_labels(sources))
        starts = _starts(parts) if position else [None] * len(parts)
        empty = _read_all(sources, 0 if position else None, self._meta.native)
        rows = DaskRows(parts, empty, [partial(_read_all, sources, start) for start in starts])
        if "mark" not in columns:
            return rows
        self._readings.append(sources)
        marks = {"mark": hashed(sources), "reading": pl.lit(len(self._readings) - 1, pl.UInt32)}
        return rows.pipe(lambda part: part.with_columns(**marks))

    def carried(self, labels: Sequence[Hashable]) -> dict[str, Column]:
        # A position cannot find a row again: other columns may come in other partitions, and a shuffle in
        # another order. So `mark` is a hash of all that was read, and finds that row or an identical one.
        return {"mark": Column("mark", pl.UInt64(), None), "reading": Column("reading", pl.UInt32(), None)}

    def take(self, found: pl.DataFrame, labels: Sequence[Hashable]) -> Frame:
        copy = pl.col("row").rank("dense").over("mark").cast(pl.Int64)
        wanted = found.select("mark", copy=copy)
        pieces = []
        if found["row"].count():
            sources = self._readings[found["reading"].drop_nulls()[0]]
            most = wanted.drop_nulls().group_by("mark").agg(most=pl.col("copy").max())
            fetch = partial(_marked_rows, sources, most)
            pieces = compute(*(task(fetch, part) for part in self._parts([*labels, *_labels(sources)])))
        marks = pl.concat([wanted["mark"].clear(), *(marks for marks, _ in pieces)]).to_frame()
        fetched = marks.with_columns(copy=pl.int_range(1, pl.len() + 1).over("mark")).with_row_index("row")
        positions = wanted.join(fetched, on=["mark", "copy"], how="left", maintain_order="left")
        if positions["row"].count() < found["row"].count():
            raise ErrframeValueError(
                "This Dask frame gives other rows each time it is computed. Call .persist() on it first."
            )
        filled = [rows for _, rows in pieces if len(rows)]
        return PandasFrame(concat(filled) if filled else self._meta.native).take(positions, labels)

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

    def assign_by(
        self,
        inputs: Mapping[str, Column],
        prepare: Callable[[pl.DataFrame], pl.DataFrame],
        keys: Sequence[str],
        train: Rows | None,
        compute: Callable[[pl.DataFrame, pl.DataFrame], pl.DataFrame],
        outputs: Mapping[Hashable, str],
        schema: Mapping[str, Any],
    ) -> Any:
        sources = {name: column.source for name, column in inputs.items()}
        # Positions are safe here, since one graph both reads each partition and sets its new columns.
        parts = list(self.native.to_delayed())
        count = len(parts)

        def read(partition: int, part: pd.DataFrame) -> pl.DataFrame:
            positions = pl.DataFrame({"_offset": np.arange(len(part))}).with_columns(
                _partition=pl.lit(partition)
            )
            return positions.hstack(prepare(_read_all(sources, None, part)))

        def answer(rows: pl.DataFrame, history: pl.DataFrame | None = None) -> list[pl.DataFrame]:
            found = compute(rows, rows if history is None else history) if rows.height else blank
            found = found.select(blank.columns).cast(blank.schema)
            return split(found.hstack([rows["_partition"], rows["_offset"]]), pl.col("_partition"), count)

        def finish(part: pd.DataFrame, found: pl.DataFrame) -> Any:
            new = found.sort("_offset").select(blank.columns)
            columns = {each.name: Column(each.name, each.dtype, each) for each in new.get_columns()}
            return PandasFrame(part).assign(columns, lambda rows: rows, outputs)

        blank = pl.DataFrame(schema=dict(schema))
        sides = [DaskRows(parts, pl.DataFrame(), [partial(read, partition) for partition in range(count)])]
        if train is not None:
            sides.append(_as_dask(train))
        buckets = buckets_for(keys, *sides)
        shuffled = zip(*(side.shuffled(keys, buckets) for side in sides), strict=True)
        answers = exchanged([task(answer, *bucket) for bucket in shuffled], count)
        return dd.from_delayed(
            [task(finish, part, found) for part, found in zip(parts, answers, strict=True)],
            meta=finish(self._meta.native, blank.with_columns(_offset=pl.int_range(0))),
            divisions=self.native.divisions if self.native.known_divisions else None,
            verify_meta=False,
        )

    def _parts(self, labels: Sequence[Hashable]) -> list[Any]:
        """Only these columns are read from the frame's source. An index level comes along by itself."""
        wanted = set(map(self.own, labels))
        return list(
            self.native[[label for label in self.labels if label in wanted] or self.labels[:1]].to_delayed()
        )

    def _dtype_in_partitions(self, ref: Ref) -> pl.DataType:
        label = self.label(ref)
        if label not in self._dtypes:
            found = compute(*(task(partial(_dtype_of, label), part) for part in self._parts([label])))
            self._dtypes[label] = _common(set(found) - {pl.Null()})
        return self._dtypes[label]


def _common(dtypes: set[pl.DataType]) -> pl.DataType:
    if len(dtypes) > 1:
        return pl.Float64() if all(dtype.is_numeric() for dtype in dtypes) else pl.String()
    return dtypes.pop() if dtypes else pl.Null()


def _as_dask(rows: Rows) -> DaskRows:
    if isinstance(rows, DaskRows):
        return rows
    assert isinstance(rows, LocalRows)
    return DaskRows([task(partial(pl.LazyFrame.collect, rows.query))], pl.DataFrame(schema=rows.schema))


def _labels(sources: Mapping[str, _Source]) -> list[Hashable]:
    return [label for source in sources.values() for label in source.labels]


def _starts(parts: Sequence[Any]) -> list[Any]:
    """The position of each partition's first row."""
    lengths = compute(*(task(len, part) for part in parts[:-1]))
    return np.cumsum([0, *lengths]).tolist()  # type: ignore[no-any-return]


def _is_unknown(series: Series) -> bool:
    """Whether only the partitions can tell what a column holds."""
    return (
        not has_known_categories(series)
        if isinstance(series.dtype, pd.CategoricalDtype)
        else series.dtype == object
    )


def _dtype_of(ref: Ref, part: pd.DataFrame) -> pl.DataType:
    values: pl.Series = PandasFrame(part).value(ref).source
    return values.dtype if values.count() else pl.Null()


def _read(ref: Ref, dtype: pl.DataType, part: PandasFrame) -> pl.Series:
    values: pl.Series = part.value(ref).source
    if values.dtype == dtype:
        return values
    values = without_nan(values, values.dtype)
    if not values.count():
        return pl.Series(dtype=dtype).clear(len(values))
    cast = values.cast(dtype, strict=False)
    if dtype != pl.String and not cast.cast(values.dtype, strict=False).equals(values):
        raise ErrframeTypeError(
            f"Column {ref!r} is declared as {dtype}, but a partition holds {values.dtype}. Mend its `meta`."
        )
    return cast


def _read_key(ref: Ref, dtype: pl.DataType, part: PandasFrame) -> pl.Series:
    return without_nan(_read(ref, dtype, part), dtype)


def _read_codes(ref: Ref, dtype: pd.CategoricalDtype, part: PandasFrame) -> pl.Series:
    return pandas_columns.to_key(part.series(ref).astype("category").cat.set_categories(dtype.categories))[0]


def _marked_rows(
    sources: Mapping[str, _Source], wanted: pl.DataFrame, part: pd.DataFrame
) -> tuple[pl.Series, pd.DataFrame]:
    """The marks and rows of a partition that are wanted: of each `mark`, the first `most`."""
    marks = _read_all(sources, 0, part).select("row", mark=hashed(sources))
    found = marks.join(wanted, on="mark", maintain_order="left")
    found = found.filter(pl.int_range(pl.len()).over("mark") < pl.col("most"))
    return found["mark"], pandas_columns.in_native_order(part).iloc[found["row"].to_numpy()]


def _read_all(sources: Mapping[str, _Source], start: int | None, part: pd.DataFrame) -> pl.DataFrame:
    frame = PandasFrame(part)
    rows = pl.DataFrame({name: source.read(frame) for name, source in sources.items()})
    return rows if start is None else rows.with_columns(row=pl.int_range(start, start + len(part)))
