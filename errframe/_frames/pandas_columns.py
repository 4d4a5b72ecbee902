"""One column's way from pandas to polars and back. `pl.from_pandas` loses or refuses too much."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable, Hashable
from numbers import Number
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from pandas.api.types import infer_dtype, is_object_dtype

from errframe._frames.frame import Kind, Series, kind_of, not_a_key, without_nan

Restore = Callable[[pl.Series], Series]


def unit_of(series: Series) -> str | None:
    """The unit of a pint-pandas column."""
    return str(series.dtype.units) if hasattr(series.dtype, "units") else None


def kind(series: Series) -> Kind:
    if isinstance(series.dtype, pd.CategoricalDtype | pd.IntervalDtype):
        return "category"
    if series.dtype.kind == "c":
        return "other"
    if series.dtype != object:
        return kind_of(to_polars(series.iloc[:0]).dtype)
    sample = series.iloc[:1000].dropna()
    if any(not isinstance(value, Hashable) for value in sample):
        return "other"
    if infer_dtype(series) == "string":
        return "text"
    return (
        "category" if any(isinstance(value, tuple) for value in sample) else kind_of(to_polars(series).dtype)
    )


def to_polars(series: Series) -> pl.Series:
    """The values, without a copy where that is possible. What polars has no type for becomes text."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "iufb":
        wanted = np.float64 if dtype.kind == "f" and dtype.itemsize not in (4, 8) else dtype.newbyteorder("=")
        return pl.Series(np.ascontiguousarray(series.to_numpy(), dtype=wanted))
    if isinstance(dtype, pd.CategoricalDtype):
        return to_polars(pd.Series(dtype.categories)).gather(_nullable(series.array.codes))
    if isinstance(dtype, pd.SparseDtype):
        return to_polars(series.sparse.to_dense())
    if isinstance(dtype, pd.PeriodDtype):
        return to_polars(series.dt.start_time)
    if unit_of(series) is not None:
        return to_polars(pd.Series(series.array.quantity.magnitude))
    if is_object_dtype(dtype):
        return _from_objects(series)
    if isinstance(dtype, pd.IntervalDtype) or dtype.kind == "c":
        return _as_text(series)
    if isinstance(dtype, pd.DatetimeTZDtype) and not _polars_knows(dtype.tz):
        series = series.dt.tz_convert("UTC")
    return _from_arrow(pa.array(series))


class Key(NamedTuple):
    """Values or codes that sort in a column's natural order, the way back, and what any codes stand for."""

    values: pl.Series
    restore: Restore
    categories: pl.Series | None = None


def to_key(series: Series) -> Key:
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):

        def to_categorical(codes: pl.Series) -> Series:
            return pd.Series(
                pd.Categorical.from_codes(codes.fill_null(-1).to_numpy(writable=True), dtype=dtype)
            )

        categories = to_polars(pd.Series(dtype.categories.to_flat_index()))
        return Key(_nullable(series.array.codes), to_categorical, categories)
    if _converts_losslessly(series):
        values = to_polars(series)
        return Key(without_nan(values, values.dtype), restorer(dtype))
    if isinstance(dtype, np.dtype) and not dtype.isnative:
        return to_key(series.astype(dtype.newbyteorder("=")))
    codes, labels = _factorize(series)

    def to_labels(codes: pl.Series) -> Series:
        taken = labels.array.take(codes.fill_null(-1).to_numpy(), allow_fill=True)
        # Not the labels' own dtype: intervals of whole numbers have no room for a gap.
        return pd.Series(taken, dtype=object if is_object_dtype(dtype) else None)

    # Objects that are not text, such as tuples, have no twin in polars, and any text will do for them.
    return Key(_nullable(codes), to_labels, _as_text(labels) if untyped(labels) else to_polars(labels))


def untyped(series: Series) -> Literal["intervals", "objects"] | None:
    """The sort of labels that polars has no type for: intervals, tuples, or values of several types."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        return untyped(pd.Series(series.dtype.categories.to_flat_index()))
    if isinstance(series.dtype, pd.IntervalDtype):
        return "intervals"
    if not is_object_dtype(series.dtype) or infer_dtype(series) == "string":
        return None
    present = series.dropna()
    if (inferred := infer_dtype(present)) == "interval":
        return "intervals"
    return "objects" if inferred.startswith("mixed") and kind(present) in ("text", "category") else None


def to_key_texts(series: Series) -> tuple[pl.Series, Restore]:
    """Each value as `match_text` writes it, and the way back."""
    codes, labels = _factorize(series)
    texts = [match_text(label) for label in labels]
    meanings = dict(zip(texts, labels, strict=True))
    return pl.Series(texts, dtype=pl.String).gather(_nullable(codes)), lambda found: pd.Series(
        [meanings.get(text) for text in found], dtype=object
    )


def match_text(value: object) -> str:
    """Text that is the same for equal values, such as 1 and 1.0, and differs for 1 and "1"."""
    if isinstance(value, str):
        return repr(str(value))
    if isinstance(value, tuple):
        return f"({', '.join(map(match_text, value))})"
    if isinstance(value, pd.Interval):
        return f"{match_text(value.left)} to {match_text(value.right)}, closed {value.closed}"
    return str(int(value)) if isinstance(value, float | np.floating) and value.is_integer() else str(value)


def to_clock(series: Series) -> tuple[pl.Series, Restore]:
    """Times in their own zone or, if polars does not know it, as that zone's clock shows them."""
    if is_object_dtype(series.dtype):
        series = series.infer_objects()
    zone = getattr(getattr(series.dtype, "pyarrow_dtype", series.dtype), "tz", None)
    if zone is not None and not _polars_knows(zone):
        dtype = series.dtype

        def restore(times: pl.Series) -> Series:
            earlier = np.ones(len(times), bool)
            return times.to_pandas().dt.tz_localize(zone, earlier, "shift_forward").astype(dtype)

        return to_polars(series.dt.tz_localize(None)), restore
    return to_polars(series), restorer(series.dtype) if series.dtype.kind == "M" else to_pandas


def to_pandas(values: pl.Series) -> Series:
    """A result column, with NumPy types and its own memory."""
    if values.dtype.is_numeric() and not values.dtype.is_decimal():
        return values.to_numpy(writable=True)
    series = values.to_pandas().copy()
    return series.cat.as_ordered() if values.dtype == pl.Enum else series


def in_native_order(frame: pd.DataFrame) -> pd.DataFrame:
    """pandas cannot take rows from columns in the other byte order, which some file formats give."""
    swapped = {
        label: dtype.newbyteorder("=")
        for label, dtype in frame.dtypes.items()
        if isinstance(dtype, np.dtype) and not dtype.isnative
    }
    return frame.astype(swapped) if swapped else frame


def restorer(dtype: Any) -> Restore:
    """The way back from `to_polars` to this dtype."""

    def restore(values: pl.Series) -> Series:
        if isinstance(dtype, pd.PeriodDtype):
            return values.to_pandas().dt.to_period(dtype.freq)
        if isinstance(dtype, pd.StringDtype):
            return pd.Series(dtype.__from_arrow__(values.to_arrow()))  # type: ignore[attr-defined]
        if isinstance(dtype, pd.ArrowDtype):
            return pd.Series(pd.arrays.ArrowExtensionArray(values.to_arrow().cast(dtype.pyarrow_dtype)))
        if is_object_dtype(dtype) or isinstance(dtype, pd.IntervalDtype):
            return pd.Series(values.to_list(), dtype=object)
        # A null must not force whole numbers into floats, or pass for False.
        series = values.to_pandas(integer_object_nulls=True)
        if isinstance(dtype, np.dtype) and dtype.kind in "iub" and values.has_nulls():
            return series.astype(pd.array(np.empty(0, dtype)).dtype)
        return series.astype(dtype).copy()

    return restore


def _converts_losslessly(series: Series) -> bool:
    dtype = series.dtype
    if isinstance(dtype, pd.StringDtype):
        return str(dtype.storage).startswith("pyarrow")
    if isinstance(dtype, pd.ArrowDtype):
        if pa.types.is_nested(dtype.pyarrow_dtype):
            raise not_a_key(series.name)
        return dtype.kind in "iufbUM"
    plain = not isinstance(dtype, pd.SparseDtype) and unit_of(series) is None
    return plain and dtype.kind in "iufbmM"


def _factorize(series: Series) -> tuple[Any, Series]:
    try:
        codes, found = pd.factorize(series.to_numpy() if series.dtype == object else series.array)
    except TypeError:
        raise not_a_key(series.name) from None
    labels = pd.Series(found, dtype=series.dtype).dropna()
    try:
        order = labels.argsort().to_numpy()
    except (TypeError, NotImplementedError):
        # Values of several types have no order of their own: numbers go first, then the rest as text.
        rank = [(0, value, "") if isinstance(value, int | float) else (1, 0, str(value)) for value in labels]
        order = np.array(sorted(range(len(rank)), key=rank.__getitem__), dtype=np.intp)
    return np.append(np.argsort(order), -1).astype(np.int32)[codes], labels.iloc[order]


def _nullable(codes: Any) -> pl.Series:
    series = pl.Series(codes)
    return series.set(series < 0, None) if len(codes) and codes.min() < 0 else series


def _polars_knows(zone: Any) -> bool:
    """Whether it is a zone of the IANA database. A fixed offset is not, whatever name it carries."""
    if zone is None or isinstance(zone, str):
        return zone is None or zone[0] not in "+-"
    # Where zoneinfo, pytz and dateutil keep the name of such a zone.
    return zone is dt.UTC or any(getattr(zone, name, None) for name in ("key", "zone", "_filename"))


def _from_arrow(array: Any) -> pl.Series:
    if pa.types.is_dictionary(array.type):
        array = array.cast(array.type.value_type)
    if pa.types.is_timestamp(array.type) and not _polars_knows(array.type.tz):
        array = array.cast(pa.timestamp(array.type.unit, "UTC"))
    if pa.types.is_decimal256(array.type):
        array = array.cast(pa.float64())
    return pl.Series(array)


def _from_objects(series: Series) -> pl.Series:
    inferred = infer_dtype(series)
    if inferred not in ("string", "mixed-integer-float", "decimal"):
        present = series.dropna()
        inferred = infer_dtype(present)
        if inferred.startswith("mixed") and all(isinstance(value, Number) for value in present):
            inferred = "decimal"
    try:
        if inferred in ("mixed-integer-float", "decimal"):
            return pl.Series(series.to_numpy(dtype=np.float64, na_value=np.nan))
        if inferred == "period":
            return to_polars(pd.Series(pd.PeriodIndex(series.where(series.notna(), None))))
        if inferred == "datetime" and len({value.tzinfo is None for value in present}) > 1:
            return _as_text(series)
        if inferred == "datetime" and not _polars_knows(present.iloc[0].tzinfo):
            return to_polars(pd.to_datetime(series, utc=True))
        return _from_arrow(pa.array(series, from_pandas=True))
    except OverflowError:
        return pl.Series(series.to_numpy(dtype=np.float64, na_value=np.nan))
    except (pa.ArrowException, TypeError):
        return _as_text(series)


def _as_text(series: Series) -> pl.Series:
    texts = [None if missing else str(value) for value, missing in zip(series, series.isna(), strict=True)]
    return pl.Series(texts, dtype=pl.String)
