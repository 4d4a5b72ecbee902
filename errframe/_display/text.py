"""Text and tables for a terminal or a notebook."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from html import escape
from typing import NamedTuple

import polars as pl

from errframe._wording import rounded


class TextColumn(NamedTuple):
    """A table's column as text. Numbers align right, and a phone's screen leaves out a `minor` column."""

    header: str
    cells: Sequence[str]
    numeric: bool = True
    minor: bool = False


class Readable:
    """A result that reads as a few sentences and any table, whose numbers get this many digits."""

    def __init__(self, sentences: Sequence[str], table: pl.DataFrame | None = None, digits: int = 3) -> None:
        self._sentences = sentences
        self._columns = [
            TextColumn(column.name, [_cell(value, digits) for value in column], column.dtype.is_numeric())
            for column in (table.get_columns() if table is not None and table.height else ())
        ]

    def __repr__(self) -> str:
        text = "\n".join(self._sentences)
        return f"{text}\n\n{text_table(self._columns)}" if self._columns else text

    def _repr_html_(self) -> str:
        head = "".join(f"<th>{escape(column.header)}</th>" for column in self._columns)
        body = "".join(
            "<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in row) + "</tr>"
            for row in zip(*(column.cells for column in self._columns), strict=True)
        )
        text = "".join(f"<p>{escape(sentence)}</p>" for sentence in self._sentences)
        table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>" if body else ""
        # The classes keep MathJax from reading a user's dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{text}{table}</div>'


def printable(text: str) -> str:
    """Text on one line, without the control characters that terminals obey and XML refuses."""
    return re.sub("[\x00-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]+", " ", text)


def padded(
    columns: Sequence[TextColumn], written: Callable[[str], str] = str, narrowest: int = 0
) -> list[tuple[str, ...]]:
    """The rows of a table, headers first, with each text `written` and each column at one width."""
    aligned = []
    for column in columns:
        texts = [written(text) for text in (column.header, *column.cells)]
        width = max(narrowest, *map(len, texts))
        aligned.append([text.rjust(width) if column.numeric else text.ljust(width) for text in texts])
    return list(zip(*aligned, strict=True))


def text_table(columns: Sequence[TextColumn], written: Callable[[str], str] = str, narrowest: int = 0) -> str:
    return "\n".join("  ".join(row).rstrip() for row in padded(columns, written, narrowest))


def _cell(value: object, digits: int) -> str:
    if value is None or isinstance(value, float):
        return rounded(value, digits)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:,}" if isinstance(value, int) else str(value)
