"""Columns of numbers and labels, written out for the report's tables."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence

import polars as pl

from errframe._display.document import Bar, Column, Grid
from errframe._wording import NOT_DEFINED, key_text, rounded, shortened


def label_column(header: str, texts: Iterable[str], most: int = 40) -> Column:
    return Column(header, [shortened(text, most) for text in texts], numeric=False)


def count_column(n: pl.Series) -> Column:
    return Column("Rows", [f"{count:,}" for count in n])


def number_column(
    header: str, values: pl.Series, like: pl.Series, *, whole: bool = False, minor: bool = False
) -> Column:
    """Numbers rounded alike, to the place that leaves the middle one of `like` about three digits.

    Args:
        whole: Keep every digit before the point, as a row's own values should.
    """
    middle = like.filter(like != 0).abs().median()
    if not isinstance(middle, float) or middle < 1e-4 or (values.abs() > 1e15).any():
        return Column(header, [rounded(value) for value in values], minor=minor)
    places = 2 - math.floor(math.log10(2 * middle if middle < 100 else middle))
    decimals = max(places, 0)
    texts = [
        NOT_DEFINED if value is None else f"{round(value, decimals if whole else places) + 0.0:,.{decimals}f}"
        for value in values
    ]
    return Column(header, texts, minor=minor)


def value_column(header: str, values: pl.Series) -> Column:
    """A user's own values. Whole numbers may be years or identifiers, so they stay as they are."""
    if values.dtype == pl.Datetime:
        # Series methods read some names as patterns.
        values = values.alias("").dt.replace_time_zone(None).dt.truncate("1s")
    texts = [
        NOT_DEFINED
        if v is None
        else rounded(v, 4)
        if isinstance(v, float) and not v.is_integer()
        else key_text(v)
        for v in values.to_list()
    ]
    return Column(shortened(header, 24), [shortened(text, 24) for text in texts], values.dtype.is_numeric())


def with_bars(
    parts: Sequence[tuple[list[Column], pl.DataFrame]], reference: float | None = None
) -> list[Grid]:
    """Grids with bars for the mean miss, all on one scale. An interval that runs past it is cut off."""
    room = 1.1 * max(table.select(pl.max("mae")).item() for _, table in parts) or 1.0
    scaled = (pl.col("mae", "mae_low", "mae_high") / room * 100).clip(0, 100).round(1)
    return [
        Grid(
            columns,
            [
                Bar(*row)
                for row in table.select(scaled, "stressed").with_columns(pl.col("mae").fill_null(0)).rows()
            ],
            reference and round(100 * reference / room, 1),
        )
        for columns, table in parts
    ]


def ranges(levels: list[str]) -> list[str]:
    """Bins such as (5, 10] in words."""

    def worded(level: str) -> str:
        match = re.fullmatch(r"\((-inf|-?\d[^,]*), (inf|-?\d[^,]*)[\])]", level)
        if match is None:
            return level
        low, high = match.groups()
        return f"up to {high}" if low == "-inf" else f"over {low}" if high == "inf" else f"{low} to {high}"

    exact = [worded(level) for level in levels]
    short = [
        re.sub(r"\d+\.\d{2,}", lambda number: rounded(float(number[0]), 3), text) if text != level else text
        for text, level in zip(exact, levels, strict=True)
    ]
    return (
        short
        if len(set(short)) == len(short) and not any(re.fullmatch(r"(.+) to \1", t) for t in short)
        else exact
    )


def listed(texts: Iterable[str], most: int = 12) -> str:
    names = [shortened(text, 60) for text in texts]
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)
