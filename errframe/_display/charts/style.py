"""What all charts share: colours, axes, headings, and the one way in for a user's text."""

from __future__ import annotations

import math
import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, TypeAlias, TypeVar

import altair as alt
import polars as pl
import polars.selectors as cs

from errframe._display.charts import captions
from errframe._display.text import printable
from errframe._verbs.charts.axes import Axis
from errframe._verbs.charts.panels import Panels
from errframe._verbs.result import Target
from errframe._wording import shortened
from errframe.exceptions import counted

# Okabe and Ito's colours, which colour-blind readers can tell apart.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
BLUE, RED = PALETTE[0], PALETTE[-1]
SHAPES = ("circle", "square", "triangle-up", "diamond", "cross", "triangle-down")
INK, MUTED, RULE, GRID = "#1b2530", "#566270", "#98a2ad", "#e9edf1"
FONT = "Helvetica, Arial, sans-serif"
WIDTH, HEIGHT = 520, 300
RESIDUAL = "Actual − predicted"

Chart: TypeAlias = alt.LayerChart | alt.ConcatChart | alt.VConcatChart

Shape = TypeVar("Shape")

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
    # As plain rows, which the user's Altair data transformer leaves alone.
    finite = table.with_columns(pl.when(cs.float().is_finite()).then(cs.float()))
    return alt.Chart({"values": finite.to_dicts()}, mark=alt.MarkDef(type=mark, aria=False, **style))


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


def worst_rows(rows: pl.DataFrame) -> alt.Chart:
    position = {"row": "d"} if "row" in rows else {}
    return diamonds(rows).encode(tooltip=tooltip(**position, resid=",.4~r"))


def colours(field: str, names: Sequence[str], palette: Sequence[str] = PALETTE) -> alt.Color:
    scale = alt.Scale(domain=list(names), range=list(palette))
    return alt.Color(f"{field}:N", scale=scale, legend=_legend(names))


def shapes(field: str, names: Sequence[str]) -> alt.Shape:
    """Beside colours, so that black and white tells the names apart too."""
    return alt.Shape(
        f"{field}:N", scale=alt.Scale(domain=list(names), range=list(SHAPES)), legend=_legend(names)
    )


def axis(title: str | None, kind: str | None = None, **style: Any) -> alt.Axis:
    """`kind` goes under the title of an axis that is not linear."""
    shared: dict[str, Any] = {
        "title": title and ([text(title, 60), f"({kind} axis)"] if kind else text(title, 60)),
        "titleFont": FONT,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "titleColor": INK,
        "titlePadding": 8,
        "labelPadding": 6,
        "labelSeparation": 4,
        "gridColor": GRID,
        "domain": False,
        "ticks": False,
    }
    return alt.Axis(**_LABEL_STYLE | shared | style)


def number_axis(title: str | None, **style: Any) -> alt.Axis:
    shared: dict[str, Any] = {"tickCount": 5, "labelExpr": _NUMBER, "labelFlush": False}
    return axis(title, **shared | style)


def share_axis(title: str, **style: Any) -> alt.Axis:
    shared: dict[str, Any] = {"tickCount": 5, "format": "~%"}
    return axis(title, **shared | style)


def along(title: str, extent: Axis, target: Target, *, is_miss: bool = False) -> dict[str, Any]:
    """The type, axis and scale for actuals, predictions or misses. The scale grows to hold every mark."""
    domain = alt.DomainUnionWith(unionWith=[extent.low, extent.high])
    scale: dict[str, Any] = {"domain": domain, "padding": 10, "nice": False}
    if target.are_times and not is_miss:
        dates = axis(f"{title} time (UTC)" if target.has_zone else f"{title} time", tickCount=5)
        return {"type": "temporal", "axis": dates, "scale": alt.Scale(type="utc", **scale)}
    title = target.labelled(title)
    if extent.linear_range is None:
        return {"type": "quantitative", "axis": number_axis(title), "scale": alt.Scale(zero=False, **scale)}
    kind = "log" if extent.low > 10 * extent.linear_range else "log-like"
    ticks = number_axis(
        title, kind=kind, values=_log_ticks(extent, extent.linear_range), tickCount=20, labelOverlap="greedy"
    )
    symlog = alt.Scale(type="symlog", constant=extent.linear_range, zero=False, **scale)
    return {"type": "quantitative", "axis": ticks, "scale": symlog}


def _log_ticks(extent: Axis, linear_range: float) -> list[float]:
    """Zero, and the densest round numbers beyond the knee that do not crowd each other."""
    decades = range(
        math.floor(math.log10(linear_range)), math.ceil(math.log10(max(-extent.low, extent.high))) + 1
    )
    least = 2 * linear_range if extent.low < 0 else 0.7 * linear_range
    for factors, step in (((1, 2, 5), 1), ((1, 3), 1), ((1,), 1), ((1,), len(decades) // 4 + 1)):
        sizes = [size for d in decades[::step] for f in factors if (size := float(f"{f}e{d}")) >= least]
        ticks = [
            tick for tick in (0.0, *sizes, *(-size for size in sizes)) if extent.low <= tick <= extent.high
        ]
        if len(ticks) <= 8:
            break
    return sorted(ticks)


def _legend(names: Sequence[str]) -> alt.Legend | None:
    if len(names) < 2:
        return None
    columns = len(names) if sum(len(name) + 5 for name in names) <= 64 else 3
    return alt.Legend(
        title=None, orient="top", columns=columns, labelLimit=0, offset=10, symbolOpacity=1, **_LABEL_STYLE
    )


def tooltip(**formats: str) -> list[alt.Tooltip]:
    """Fields with their number formats. An empty format marks text."""
    return [
        alt.Tooltip(f"{name}:Q", format=form) if form else alt.Tooltip(f"{name}:N")
        for name, form in formats.items()
    ]


def weighed(target: Target) -> str:
    """What shares are shares of."""
    return "rows" if target.weight is None else target.weight


def layered(layers: Sequence[alt.Chart], width: int = WIDTH, height: int = HEIGHT) -> Chart:
    return alt.LayerChart(
        layer=list(layers), width=width, height=height, view=alt.ViewBackground(stroke=None)
    )


def headed(chart: Chart, title: str, notes: Sequence[str] = (), size: int = 15) -> Chart:
    heading = alt.Title(
        text(title),
        subtitle=textwrap.wrap(" ".join(text(note, 300) for note in notes), 96) or alt.Undefined,
        anchor="start",
        frame="bounds" if size > 12 else "group",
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


def grid(panels: Sequence[Chart], labels: Sequence[str], columns: int = 3) -> alt.ConcatChart:
    named = [headed(chart, text(label, 36), size=12) for chart, label in zip(panels, labels, strict=True)]
    return alt.concat(*named, columns=2 if len(named) == 4 else columns, spacing=24)


def side_by_side(
    panels: Panels[Shape],
    title: str,
    draw: Callable[[Shape, int, int], Chart],
    describe: Callable[[Sequence[Shape]], list[str]],
    *,
    square: bool = False,
) -> Chart:
    """One panel under the title, or several on the same scales."""
    if not panels.shapes:
        return nothing(title)
    notes = [*describe(panels.shapes), *captions.of_panels(panels, "panels")]
    if len(panels.shapes) == 1:
        chart = draw(panels.shapes[0], *((380, 380) if square else (WIDTH, HEIGHT)))
        return headed(chart, title, [f"{text(panels.labels[0])}, {counted(panels.counts[0])}.", *notes])
    drawn = [draw(shape, *((230, 230) if square else (250, 190))) for shape in panels.shapes]
    return headed(grid(drawn, panels.labels).resolve_scale(x="shared", y="shared"), title, notes)


def nothing(title: str, reason: str = "No rows could be scored.") -> Chart:
    note = marks(pl.DataFrame({"note": [reason]}), "text", font=FONT, fontSize=13, color=MUTED)
    return headed(layered([note.encode(text="note:N")], height=80), title)
