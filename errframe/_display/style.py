"""What all charts share: colours, axes, headings, and the one way in for a user's text."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeAlias

import altair as alt
import polars as pl

from errframe._display.document import printable, shortened

# Okabe and Ito's colours, which colour-blind readers can tell apart.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
BLUE, RED = PALETTE[0], PALETTE[-1]
SHAPES = ("circle", "square", "triangle-up", "diamond", "cross", "triangle-down")
INK, MUTED, RULE, GRID = "#1b2530", "#566270", "#98a2ad", "#e9edf1"
FONT = "Helvetica, Arial, sans-serif"
WIDTH, HEIGHT = 520, 300

Chart: TypeAlias = alt.LayerChart | alt.ConcatChart | alt.VConcatChart

_Mark = Literal["area", "circle", "line", "point", "rect", "rule", "text"]
_LABEL_STYLE: dict[str, Any] = {"labelFont": FONT, "labelFontSize": 11, "labelColor": MUTED}
# Vega's own labels spell out 1e140, and round a constant prediction of 5.37 to 5.
_NUMBER = "format(datum.value, inrange(abs(datum.value) || 1, [1e-6, 1e12]) ? ',.12~r' : '.6~e')"


def text(value: str, most: int = 80) -> str:
    """A user's text, safe within the <script> that Altair writes a chart into, unescaped.

    An invisible word joiner breaks up what a browser would read as markup. Unlike an override of
    `to_html`, it also holds in notebooks and once the chart is combined with others.
    """
    return re.sub("<(?=[/!]|script)", "<\u2060", shortened(printable(value), most), flags=re.IGNORECASE)


def distinct_texts(values: Iterable[str], most: int) -> dict[str, str]:
    """Each value's label. Those that became alike by being cut short are numbered."""
    labels: dict[str, str] = {}
    for value in dict.fromkeys(values):
        label = text(value, most)
        labels[value] = f"{label} #{len(labels) + 1}" if label in labels.values() else label
    return labels


def marks(table: pl.DataFrame, mark: _Mark, **style: Any) -> alt.Chart:
    """A layer. Vega would build each mark's description as code, from the user's text in the titles."""
    return alt.Chart(table, mark=alt.MarkDef(type=mark, aria=False, **style))


def rule(**at: float) -> alt.Chart:
    """A line right across the chart, at one value of `x` or `y`."""
    ((channel, value),) = at.items()
    place: dict[str, Any] = {channel: "value:Q"}
    return marks(pl.DataFrame({"value": [value]}), "rule", color=RULE).encode(**place)


def diamonds(rows: pl.DataFrame, size: int = 90) -> alt.Chart:
    """The marks for what the reader should look at first."""
    return marks(
        rows, "point", shape="diamond", size=size, fill=RED, stroke="white", strokeWidth=0.75, opacity=1
    )


def colours(field: str, names: Sequence[str]) -> alt.Color:
    scale = alt.Scale(domain=list(names), range=list(PALETTE))
    return alt.Color(f"{field}:N", scale=scale, legend=legend() if len(names) > 1 else None)


def axis(title: str | None, **style: Any) -> alt.Axis:
    shared: dict[str, Any] = {
        "title": title and text(title, 60),
        "titleFont": FONT,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "titleColor": INK,
        "titlePadding": 8,
        "labelPadding": 6,
        "gridColor": GRID,
        "domain": False,
        "ticks": False,
    }
    return alt.Axis(**_LABEL_STYLE | shared | style)


def number_axis(title: str | None, **style: Any) -> alt.Axis:
    return axis(title, **{"tickCount": 5, "labelExpr": _NUMBER, "labelFlush": False} | style)


def legend() -> alt.Legend:
    return alt.Legend(
        title=None, orient="top", columns=3, labelLimit=0, offset=10, symbolOpacity=1, **_LABEL_STYLE
    )


def tooltip(**formats: str) -> list[alt.Tooltip]:
    """Fields with their number formats. An empty format marks text."""
    return [
        alt.Tooltip(f"{name}:Q", format=form) if form else alt.Tooltip(f"{name}:N")
        for name, form in formats.items()
    ]


def layered(layers: Sequence[alt.Chart], width: int = WIDTH, height: int = HEIGHT) -> Chart:
    return alt.LayerChart(
        layer=list(layers), width=width, height=height, view=alt.ViewBackground(stroke=None)
    )


def headed(chart: Chart, title: str, notes: Sequence[str] = (), size: int = 15) -> Chart:
    heading = alt.Title(
        text(title),
        subtitle=textwrap.wrap(" ".join(text(note, 300) for note in notes), 96) or alt.Undefined,
        anchor="start",
        offset=12 if notes else 6,
        font=FONT,
        fontSize=size,
        color=INK,
        subtitleFont=FONT,
        subtitleFontSize=12,
        subtitleColor=MUTED,
        subtitlePadding=6,
        subtitleLineHeight=16,
    )
    return chart.properties(title=heading)


def nothing(title: str, reason: str = "No rows could be scored.") -> Chart:
    note = marks(pl.DataFrame({"note": [reason]}), "text", font=FONT, fontSize=13, color=MUTED)
    return headed(layered([note.encode(text="note:N")], height=80), title)
