"""Numbers and tables as a person would write them."""

from __future__ import annotations

import datetime as dt
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from decimal import Decimal
from html import escape

import polars as pl

NOT_DEFINED = "–"
MISSING, OTHER = "(missing)", "(other)"


def rounded(value: float | None, digits: int = 3) -> str:
    """About three significant digits: 0.0123, 4.5, 1,230."""
    if value is None or not math.isfinite(value):
        return NOT_DEFINED
    if value == 0:
        return "0"
    short = f"{value:.{digits}g}"
    if not 1e-4 <= abs(value) < 1e15:
        return short
    return f"{Decimal(short):,f}"


def quantity(value: float | None, unit: str | None) -> str:
    return f"{rounded(value)} {unit}" if unit and value is not None else rounded(value)


def percent(fraction: float | None) -> str:
    """0.4%, 4.5%, 45%, 99.7%: never rounded to none or all."""
    if fraction is None or not math.isfinite(fraction):
        return NOT_DEFINED
    if 0.995 <= abs(fraction) < 1 - 1e-12:
        return f"{math.trunc(fraction * 1000) / 10}%"
    return f"{rounded(100 * fraction, 2 if abs(fraction) < 1 else 3)}%"


def signed(value: float, digits: int = 3) -> str:
    """+4.5, -12."""
    return f"+{rounded(value, digits)}" if value > 0 else rounded(value, digits)


def change_text(fraction: float | None) -> str:
    """+4.5%, -12%."""
    return f"+{percent(fraction)}" if fraction is not None and fraction > 0 else percent(fraction)


def key_text(value: object) -> str:
    """A segment's key or a model's name. Unlike a measured number, it keeps the digits that identify it."""
    if value is None:
        return MISSING
    if isinstance(value, dt.datetime):
        return str(value.replace(tzinfo=None)).removesuffix(" 00:00:00")
    if isinstance(value, float):
        return f"{value:.0f}" if value.is_integer() and abs(value) < 1e15 else f"{value:.6g}"
    return str(value)


def keys_text(values: Iterable[object]) -> str:
    """Several keys as one label."""
    return " · ".join(map(key_text, values))


def printable(text: str) -> str:
    """Text on one line, without the control characters that terminals obey and XML refuses."""
    return re.sub("[\x00-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]+", " ", text)


def shortened(text: str, most: int) -> str:
    """Cut in the middle, since long labels often differ only at one end."""
    return text if len(text) <= most else f"{text[: most * 3 // 5]}…{text[-(most * 2 // 5 - 1) :]}"


def cell(value: object, digits: int = 3) -> str:
    if value is None or isinstance(value, float):
        return rounded(value, digits)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:,}" if isinstance(value, int) else str(value)


def padded(columns: Iterable[tuple[Sequence[str], bool]], narrowest: int = 0) -> list[tuple[str, ...]]:
    """The rows of a table, from each column's texts and whether they are numbers, which align right."""
    aligned = []
    for texts, numeric in columns:
        width = max(narrowest, *map(len, texts))
        aligned.append([text.rjust(width) if numeric else text.ljust(width) for text in texts])
    return list(zip(*aligned, strict=True))


def text_table(table: pl.DataFrame, digits: int = 3) -> str:
    rows = padded(
        ([column.name, *(cell(value, digits) for value in column.to_list())], column.dtype.is_numeric())
        for column in table.get_columns()
    )
    return "\n".join("  ".join(row).rstrip() for row in rows)


class Readable(ABC):
    """A result that reads as a few sentences and a table, in a terminal and in a notebook."""

    _digits = 3

    @abstractmethod
    def _sentences(self) -> list[str]: ...

    @abstractmethod
    def _shown(self) -> pl.DataFrame:
        """The table to show, already cut to a readable length."""

    def __repr__(self) -> str:
        table = self._shown()
        return "\n".join(
            [*self._sentences(), *(["", text_table(table, self._digits)] if table.height else [])]
        )

    def _repr_html_(self) -> str:
        table = self._shown()
        head = "".join(f"<th>{escape(name)}</th>" for name in table.columns)
        body = "".join(
            "<tr>" + "".join(f"<td>{escape(cell(value, self._digits))}</td>" for value in row) + "</tr>"
            for row in table.iter_rows()
        )
        text = "".join(f"<p>{escape(sentence)}</p>" for sentence in self._sentences())
        rows = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>" if table.height else ""
        # The classes keep MathJax from reading a user's dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{text}{rows}</div>'
