"""Keys of two frames, made comparable."""

import polars as pl

from errframe._frames.frame import Column, kind_of, not_a_key
from errframe._frames.pandas_columns import spelled
from errframe.exceptions import ErrframeTypeError


def comparable(name: str, ours: Column, theirs: Column) -> tuple[pl.Expr, pl.Expr]:
    """For each frame, its value column `name` in a type that both can be joined on."""
    first, second = (column.spelled or _family(column.dtype) for column in (ours, theirs))
    if "nested values" in (first, second):
        raise not_a_key(ours.label)
    if "objects" in (first, second):
        return _as_spelled(name, ours), _as_spelled(name, theirs)
    if first == second and ours.unit and theirs.unit:
        first, second = (f"{first} in {column.unit}" for column in (ours, theirs))
    if first != second and pl.Null not in (ours.dtype, theirs.dtype):
        raise ErrframeTypeError(
            f"Column {ours.label!r} holds {first} in one frame and {second} in the other, so they cannot be "
            "matched. Give both the same type."
        )
    dtypes = [dtype for dtype in (ours.dtype, theirs.dtype) if dtype != pl.Null] or [pl.String()]
    common = _common(dtypes)

    def cast(column: Column) -> pl.Expr:
        value = pl.col(name).fill_nan(None) if column.dtype.is_float() else pl.col(name)
        return value.cast(common)

    return cast(ours), cast(theirs)


def _as_spelled(name: str, column: Column) -> pl.Expr:
    """One frame's share of a column of mixed objects may well be all numbers, or all text."""

    def spell(values: pl.Series) -> pl.Series:
        return pl.Series([None if value is None else spelled(value) for value in values], dtype=pl.String)

    value = pl.col(name).fill_nan(None) if column.dtype.is_float() else pl.col(name)
    return value if column.spelled else value.map_batches(spell, pl.String, is_elementwise=True)


def _family(dtype: pl.DataType) -> str:
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        return "text"
    kind = kind_of(dtype)
    if kind == "time":
        return "times with a zone" if getattr(dtype, "time_zone", None) else "times without a zone"
    return {"number": "numbers", "duration": "durations", "other": "nested values"}.get(
        kind, f"{dtype} values"
    )


def _common(dtypes: list[pl.DataType]) -> pl.DataType:
    first = dtypes[0]
    if _family(first) == "text":
        return pl.String()
    if all(dtype == first for dtype in dtypes):
        return first
    if first.is_numeric():
        return pl.Int128() if all(dtype.is_integer() for dtype in dtypes) else pl.Float64()
    unit = "ns" if any(getattr(dtype, "time_unit", None) == "ns" for dtype in dtypes) else "us"
    if first == pl.Duration:
        return pl.Duration(unit)  # type: ignore[arg-type]
    return pl.Datetime(unit, getattr(first, "time_zone", None))  # type: ignore[arg-type]
