"""Build one frame for every backend, and read any result back as plain Python.

Data is written once, as a dict of columns or a polars DataFrame, and keeps its dtypes as far as
the backend has them.
"""

import importlib
import itertools
import math
import tempfile
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

NULLABLE = {
    pa.bool_(): pd.BooleanDtype(),
    pa.int8(): pd.Int8Dtype(),
    pa.int16(): pd.Int16Dtype(),
    pa.int32(): pd.Int32Dtype(),
    pa.int64(): pd.Int64Dtype(),
    pa.uint8(): pd.UInt8Dtype(),
    pa.uint16(): pd.UInt16Dtype(),
    pa.uint32(): pd.UInt32Dtype(),
    pa.uint64(): pd.UInt64Dtype(),
    pa.float32(): pd.Float32Dtype(),
    pa.float64(): pd.Float64Dtype(),
    pa.large_string(): pd.StringDtype("python"),
}

_FOLDER = tempfile.TemporaryDirectory()
_NUMBERS = itertools.count()


def polars_eager(data):
    return data.clone() if isinstance(data, pl.DataFrame) else pl.DataFrame(data, strict=False)


def polars_lazy(data):
    return polars_eager(data).lazy()


def polars_scanned(data):
    """A filtered scan of a Parquet file with several row groups, and with rows that the filter drops."""
    df = polars_eager(data)
    if pl.Object in df.dtypes:
        return df.lazy()
    stored = pl.concat([df.head(2).with_columns(_keep=False), df.with_columns(_keep=True)])
    stored.write_parquet(path := _new_path(), row_group_size=df.height // 3 + 1)
    return pl.scan_parquet(path).filter("_keep").drop("_keep")


def polars_joined(data, *, keeps_order=True):
    """The result of a join and of `unique`."""
    df = polars_eager(data).with_row_index("_id")
    ids = pl.concat([df.select("_id")] * 2).lazy().unique(maintain_order=keeps_order)
    return ids.join(df.lazy(), on="_id", maintain_order="left" if keeps_order else None).drop("_id")


def polars_shuffled(data):
    """Its rows come in another order on each pass. A join does that too, but seldom on few rows."""
    seeds = itertools.count()
    return polars_joined(data, keeps_order=False).map_batches(
        lambda df: df.sample(fraction=1, shuffle=True, seed=next(seeds))
    )


def pandas_numpy(data):
    """Integers with gaps become floats, and dates become datetime64."""
    return _pandas(data, lambda array: array.to_pandas(date_as_object=False))


def pandas_nullable(data):
    """Dates become `datetime.date` objects, as `.dt.date` makes them."""
    return _pandas(data, lambda array: array.to_pandas(types_mapper=NULLABLE.get))


def pandas_arrow(data):
    """NaN and null stay apart."""
    return _pandas(data, pd.arrays.ArrowExtensionArray)


def dask_frame(data):
    """Three partitions, the middle one empty.

    An Enum has its known categories everywhere. A Categorical has only those that occur in
    each partition, so that one code means different labels in different partitions.
    """
    importlib.import_module("errframe.dask")
    dd = importlib.import_module("dask.dataframe")
    whole = pandas_numpy(data)
    inferred = [name for name, dtype in polars_eager(data).schema.items() if dtype == pl.Categorical]
    half = (len(whole) + 1) // 2
    parts = [whole.iloc[:half].copy(), whole.iloc[:0].copy(), whole.iloc[half:].copy()]
    for part in parts:
        for name in inferred:
            part[name] = part[name].cat.remove_unused_categories()
    meta = dd.utils.clear_known_categories(whole.iloc[:0], cols=inferred)
    return dd.from_map(pd.DataFrame.copy, parts, meta=meta, enforce_metadata=False)


def dask_scanned(data):
    """Parquet files, filtered. Dask fuses them into other partitions for each selection of columns."""
    importlib.import_module("errframe.dask")
    dd = importlib.import_module("dask.dataframe")
    whole = pandas_numpy(data)
    # Parquet would not give these back as they were.
    if whole.empty or any(dtype in ("object", "category") for dtype in whole.dtypes.astype(str)):
        return dask_frame(data)
    (folder := _new_path()).mkdir()
    half = (len(whole) + 1) // 2
    for i, (part, keep) in enumerate([(whole[:half], True), (whole[:1], False), (whole[half:], True)]):
        part.assign(_keep=keep).to_parquet(folder / f"part.{i}.parquet", index=True)
    stored = dd.read_parquet(folder)
    return stored[stored["_keep"]].drop(columns="_keep")


def _new_path():
    return Path(_FOLDER.name, str(next(_NUMBERS)))


def _pandas(data, from_arrow):
    def convert(column):
        if column.dtype == pl.Enum:
            return pd.Categorical(column.to_list(), column.dtype.categories.to_list(), ordered=True)
        if column.dtype == pl.Categorical:
            return pd.Categorical(column.to_list())
        return from_arrow(column.to_arrow())

    return pd.DataFrame({column.name: convert(column) for column in polars_eager(data).get_columns()})


LOCAL = {
    "polars-eager": polars_eager,
    "polars-lazy": polars_lazy,
    "pandas-numpy": pandas_numpy,
    "pandas-nullable": pandas_nullable,
    "pandas-arrow": pandas_arrow,
}
# A test runs on one frame of each family. The members of a family take turns, from test to test.
FAMILIES = {
    "polars-eager": [polars_eager],
    "polars-lazy": [polars_scanned, polars_joined],
    "pandas-numpy": [pandas_numpy],
    "pandas-extension": [pandas_nullable, pandas_arrow],
    "dask": [dask_frame, dask_frame, dask_scanned],
}


def columns(result):
    """Each column as a list of Python values, with None for null, NaN, NA and NaT."""
    result = _in_memory(result)
    pairs = result.to_dict().items() if isinstance(result, pl.DataFrame) else result.items()
    lists = {label: [_plain(value) for value in column.to_list()] for label, column in pairs}
    assert len(lists) == result.shape[1], "the result repeats a column label"
    return lists


def rows(result):
    """Each row as a dict."""
    lists = columns(result)
    return [dict(zip(lists, values, strict=True)) for values in zip(*lists.values(), strict=True)]


def only(result):
    """The single row."""
    found = rows(result)
    assert len(found) == 1, f"expected one row, found {len(found)}"
    return found[0]


def close_to(expected):
    """Columns, or a result, to compare with `columns(...)` up to the last bits of the floats."""
    lists = expected if isinstance(expected, dict) else columns(expected)
    return {
        label: [pytest.approx(v, rel=1e-9, abs=1e-11) if isinstance(v, float) else v for v in values]
        for label, values in lists.items()
    }


def dtypes(result):
    """Each column's dtype, in the backend's own terms: compare it with another frame's."""
    result = _in_memory(result)
    return dict(zip(result.columns, result.dtypes, strict=True))


def table_type(df):
    """The class of the tables that this frame's verbs return."""
    return pl.DataFrame if isinstance(df, pl.DataFrame | pl.LazyFrame) else pd.DataFrame


def _in_memory(result):
    if isinstance(result, pl.DataFrame | pd.DataFrame):
        return result
    return result.collect() if isinstance(result, pl.LazyFrame) else result.compute()


def _plain(value):
    absent = value is pd.NA or value is pd.NaT or (isinstance(value, float) and math.isnan(value))
    return None if absent else value
