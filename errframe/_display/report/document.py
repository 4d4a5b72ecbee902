"""A page as plain parts, which text, Markdown and HTML each write out in their own way."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from errframe._display.charts.captions import Drawable
from errframe._display.text import TextColumn, padded, printable, text_table

# Markdown needs three dashes under a column's header.
_NARROWEST = 3


class Bar(NamedTuple):
    """A bar and its interval, in percent of the room for it."""

    value: float
    low: float | None
    high: float | None
    stressed: bool


@dataclass(frozen=True)
class Grid:
    """A table. HTML draws any `bars` after its first column, across a line at `reference`."""

    columns: Sequence[TextColumn]
    bars: Sequence[Bar] = ()
    reference: float | None = None


class Figure(NamedTuple):
    """A chart, which only HTML shows. Altair is not needed before then."""

    title: str
    data: Drawable
    size: tuple[int, int] = (388, 270)


class Headline(NamedTuple):
    """A number that HTML sets large. The lead says the same in words."""

    label: str
    value: str
    unit: str
    detail: str


@dataclass(frozen=True)
class Section:
    """Its parts, in the order in which they appear.

    Attributes:
        are_cards: The grids are small, and stand side by side where there is room.
        legend: It explains the bars, where they are drawn.
    """

    heading: str
    paragraphs: Sequence[str] = ()
    points: Sequence[str] = ()
    figures: Sequence[Figure] = ()
    grids: Sequence[Grid] = ()
    are_cards: bool = False
    legend: str = ""
    notes: Sequence[str] = ()


class LeftOut(NamedTuple):
    """A section that the page does not have. Its `reason` follows "since"."""

    heading: str
    reason: str


@dataclass(frozen=True)
class Document:
    title: str
    lead: Sequence[str]
    headlines: Sequence[Headline] = ()
    sections: Sequence[Section] = ()


def as_text(document: Document) -> str:
    def wrapped(text: str, bullet: str = "") -> str:
        indent = " " * len(bullet)
        return textwrap.fill(bullet + printable(text), 100, subsequent_indent=indent, break_on_hyphens=False)

    def heading(text: str, line: str) -> str:
        return f"{printable(text)}\n{line * min(len(text), 100)}"

    blocks = [heading(document.title, "="), *map(wrapped, document.lead)]
    for section in document.sections:
        blocks += [heading(section.heading, "-"), *map(wrapped, section.paragraphs)]
        blocks += ["\n".join(wrapped(point, "- ") for point in section.points)]
        blocks += [text_table(grid.columns, printable, _NARROWEST) for grid in section.grids]
        blocks.append(wrapped(" ".join(section.notes)))
    return "\n\n".join(filter(None, blocks))


def as_markdown(document: Document) -> str:
    blocks = [f"# {_escaped(document.title)}", *map(_paragraph, document.lead)]
    for section in document.sections:
        blocks += [f"## {_escaped(section.heading)}", *map(_paragraph, section.paragraphs)]
        blocks += ["\n".join(f"- {_paragraph(point)}" for point in section.points)]
        blocks += [*map(_markdown_table, section.grids), _paragraph(" ".join(section.notes))]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _markdown_table(grid: Grid) -> str:
    head, *body = padded(grid.columns, _escaped, _NARROWEST)
    rule = tuple(
        "-" * (len(text) - 1) + (":" if column.numeric else "-")
        for text, column in zip(head, grid.columns, strict=True)
    )
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *body))


def _escaped(text: str) -> str:
    """Text that Markdown shows as it is. An underscore within a word, as in air_time, already is."""
    text = re.sub(r"[\\`*\[\]|$#~{}]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))
    return re.sub(r"<(?! )", "&lt;", re.sub(r"&(?=[\w\\])", "&amp;", text))


def _paragraph(text: str) -> str:
    """As `_escaped`, and its first word must not start a list or a quotation."""
    return re.sub(r"^(\d+(?=[.)] )|(?=[-+>]))", r"\1\\", _escaped(text).lstrip())
