"""How the errors are distributed, and how much of them the worst rows hold."""

from __future__ import annotations

from typing import Any

import altair as alt
import polars as pl

from errframe._display.charts import captions, style
from errframe._display.charts.style import BLUE, Chart, marks, number_axis, share_axis, tooltip
from errframe._verbs.charts.panels import Panels
from errframe._verbs.charts.shapes import Histogram
from errframe._wording import percent

_ROOT_TICKS = [0, 0.01, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1]


def distribution(panels: Panels[Histogram]) -> Chart:
    title = f"Distribution of the errors in {panels.target.name}"
    return style.side_by_side(panels, title, panel, captions.of_histograms)


def panel(histogram: Histogram, width: int, height: int) -> Chart:
    target = histogram.target
    across = number_axis(target.labelled(style.RESIDUAL), grid=False)
    title = f"Share of {style.weighed(target)}"
    up: dict[str, Any] = {"axis": share_axis(title)}
    if histogram.is_peaked:
        ticks = share_axis(title, kind="square-root", values=_ROOT_TICKS, tickCount=20)
        up = {"axis": ticks, "scale": alt.Scale(type="sqrt")}
    worst = histogram.worst.with_columns(value=pl.col("resid").clip(*histogram.span))
    layers = [
        marks(histogram.bars, "rect", color=BLUE, stroke="white", strokeWidth=0.5).encode(
            alt.X("low:Q", axis=across, scale=alt.Scale(domain=list(histogram.span), padding=8, nice=False)),
            alt.X2("high:Q"),
            alt.Y("share:Q", **up),
            alt.Y2(datum=0),
            tooltip=tooltip(low=",.4~r", high=",.4~r", rows=","),
        ),
        style.rule(x=0),
        style.worst_rows(worst).encode(x="value:Q", y=alt.datum(0)),
    ]
    return style.layered(layers, width, height)


def concentration(curves: Panels[pl.DataFrame], loss: str) -> Chart:
    title = f"How much of the {loss} the worst rows hold"
    if not curves.shapes:
        return style.nothing(title)
    labels = style.distinct_texts(curves.labels, 28)
    table = pl.concat(
        curve.with_columns(line=pl.lit(labels[label]))
        for label, curve in zip(curves.labels, curves.shapes, strict=True)
    )
    if table.is_empty():
        return style.nothing(title, "There is no error to share out.")
    x = alt.X("row_share:Q", axis=share_axis(f"Share of {style.weighed(curves.target)}, worst first"))
    y = alt.Y("error_share:Q", axis=share_axis(f"Share of the {loss}"))
    colour = style.colours("line", list(labels.values()))
    even = pl.DataFrame({"row_share": [0, 1], "error_share": [0, 1]})
    tenth = table.filter(pl.col("row_share") == 0.1)
    details = tooltip(line="", row_share=".1%", error_share=".1%")
    layers = [
        marks(even, "line", color=style.RULE, strokeWidth=1).encode(x, y),
        marks(table, "line", strokeWidth=2).encode(x, y, colour, tooltip=details),
        marks(tenth, "circle", size=50, opacity=1).encode(x, y, colour, tooltip=details),
    ]
    shares = " to ".join(dict.fromkeys(map(percent, tenth["error_share"].sort().gather([0, -1]))))
    notes = [f"The worst tenth holds {shares}.", "Errors of equal size would follow the diagonal."]
    return style.headed(style.layered(layers, 440, 330), title, notes + captions.of_panels(curves, "lines"))
