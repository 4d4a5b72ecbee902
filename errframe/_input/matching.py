"""Cast the keys of two frames to one type, and refuse keys that nearly match but do not."""

from collections.abc import Hashable, Mapping

import polars as pl

from errframe._frames.frame import Column, is_text, kind_of, not_a_key, without_nan
from errframe._frames.pandas_columns import match_text
from errframe._frames.rows import Rows, distinct
from errframe.exceptions import ErrframeTypeError, ErrframeValueError, counted


def comparable(name: str, ours: Column, theirs: Column) -> tuple[pl.Expr, pl.Expr]:
    """For each frame, its value column `name` in a type that both can be joined on."""
    first, second = (column.text_for or _family(column.dtype) for column in (ours, theirs))
    if "nested values" in (first, second):
        raise not_a_key(ours.label)
    if "objects" in (first, second):
        return _as_text(name, ours), _as_text(name, theirs)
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
        value = without_nan(pl.col(name), column.dtype)
        return value.cast(common)

    return cast(ours), cast(theirs)


def check_keys(
    ours: Rows, theirs: Rows, labels: Mapping[str, Hashable], argument: str, *, whole: Rows | None = None
) -> None:
    """Refuse keys that match nothing at all, or that miss only by case, spaces or float width.

    Args:
        ours: The rows that look for a match. Their distinct keys are held in memory.
        theirs: The rows of the other frame. Both have the keys as `comparable` casts them.
        labels: The user's label of each key column.
        argument: The argument that named the other frame.
        whole: The whole frame, if `ours` is only a part of it. It is read only if no key of `ours` matches.
    """
    keys = list(labels)
    wanted = distinct(ours, *keys)
    if wanted.is_empty():
        return
    if theirs.height is not None and theirs.height <= 10 * wanted.height:
        # Usually every key matches, and one anti-join shows that.
        known = theirs.reduce(lambda rows: rows.select(keys))
        if wanted.join(known, on=keys, how="anti", nulls_equal=True).is_empty():
            return
    loose = {f"loose {name}": _loosely(name, dtype) for name, dtype in wanted.schema.items()}
    wanted = wanted.with_columns(**loose)

    def like_wanted(rows: pl.LazyFrame) -> pl.LazyFrame:
        rows = rows.select(*keys, **loose)
        return rows.join(wanted.lazy(), on=list(loose), how="semi", nulls_equal=True)

    similar = distinct(theirs.pipe(like_wanted), *keys, *loose)
    unmatched = wanted.join(similar, on=keys, how="anti", nulls_equal=True).sort(keys)
    near = unmatched.join(similar, on=list(loose), nulls_equal=True, suffix=" theirs")
    for name, dtype in wanted.select(keys).schema.items():
        if dtype.is_float():
            # Numbers that are merely close are different keys, unless one is the other in Float32.
            first, second, narrow = pl.col(name), pl.col(f"{name} theirs"), pl.col(f"loose {name}")
            near = near.filter(first.eq_missing(second) | (first == narrow) | (second == narrow))
    if near.height:
        pair = near.sort(pl.all()).row(0, named=True)
        raise ErrframeValueError(
            f"The frame has {_shown(pair, labels)} where `{argument}` has {_shown(pair, labels, ' theirs')}. "
            f"In all, the match fails only by case, spaces or float width for "
            f"{counted(near.n_unique(keys), 'key')}. Write the keys alike in both frames."
        )
    if unmatched.height < wanted.height:
        return
    if whole is not None:
        check_keys(whole, theirs, labels, argument)
        return
    examples = theirs.reduce(lambda rows: rows.select(keys).bottom_k(1, by=keys)).sort(keys)
    if examples.height:
        raise ErrframeValueError(
            f"No key of the frame is in `{argument}`: the frame has "
            f"{_shown(unmatched.row(0, named=True), labels)}, and `{argument}` has "
            f"{_shown(examples.row(0, named=True), labels)}. Check that both name the same things alike."
        )


def _loosely(name: str, dtype: pl.DataType) -> pl.Expr:
    """A key without its case, its spaces, or the digits that a 32-bit float lacks."""
    value = pl.col(name)
    if dtype == pl.String:
        return value.str.to_lowercase().str.replace_all(r"\s", "")
    if dtype == pl.Float64:
        return pl.when(value == value.round()).then(value).otherwise(value.cast(pl.Float32).cast(dtype))
    return value


def _shown(row: Mapping[str, object], labels: Mapping[str, Hashable], suffix: str = "") -> str:
    return ", ".join(f"{label}={row[name + suffix]!r:.60}" for name, label in labels.items())


def _as_text(name: str, column: Column) -> pl.Expr:
    """The keys as text, to match a column of mixed objects. This frame's may be all of one type."""

    def to_text(values: pl.Series) -> pl.Series:
        return pl.Series([None if value is None else match_text(value) for value in values], dtype=pl.String)

    value = without_nan(pl.col(name), column.dtype)
    return value if column.text_for else value.map_batches(to_text, pl.String, is_elementwise=True)


def _family(dtype: pl.DataType) -> str:
    if is_text(dtype):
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
