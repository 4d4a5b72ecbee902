"""Charts of single rows: residuals, actual against predicted, their distribution and concentration."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import altair as alt
import polars as pl

from errframe._display import style
from errframe._display.captions import cloud_notes, histogram_notes
from errframe._display.style import BLUE, INK, Chart, marks, number_axis, tooltip
from errframe._display.tables.shapes import Cloud, Histogram, Panels
from errframe._display.tables.target import Target
from errframe._wording import percent
from errframe.exceptions import counted

RESIDUAL = "Actual − predicted"


def residuals(panels: Panels, clouds: Sequence[Cloud]) -> Chart:
    drawn = [residual_panel(cloud, panels.target, *_size(panels)) for cloud in clouds]
    notes = cloud_notes(clouds, panels.target)
    return _arranged(panels, drawn, f"Errors in {panels.target.name}", notes)


def actual_vs_pred(panels: Panels, clouds: Sequence[Cloud]) -> Chart:
    target, side = panels.target, 380 if len(clouds) == 1 else 220
    values = [end for cloud in clouds for end in cloud.extent]
    ends = [min(values, default=0.0), max(values, default=0.0)]
    diagonal = marks(
        pl.DataFrame({"predicted": ends, "value": ends}), "line", color=style.RULE, strokeWidth=1
    )
    x, y = alt.X("predicted", **_along("Predicted", target)), alt.Y("value", **_along("Actual", target))
    drawn = [
        style.layered([layer.encode(x, y) for layer in (diagonal, *_cloud(cloud))], side, side)
        for cloud in clouds
    ]
    notes = cloud_notes(clouds, target, "the diagonal")
    return _arranged(panels, drawn, f"Actual and predicted {target.name}", notes)


def distribution(panels: Panels, histograms: Sequence[Histogram]) -> Chart:
    drawn = [histogram_panel(each, panels.target, *_size(panels)) for each in histograms]
    notes = histogram_notes(histograms, panels.target)
    return _arranged(panels, drawn, f"Distribution of the errors in {panels.target.name}", notes)


def concentration(panels: Panels, curves: Sequence[pl.DataFrame], power: int) -> Chart:
    error = "absolute error" if power == 1 else "squared error"
    title = f"How much of the {error} the worst rows hold"
    if not curves:
        return style.nothing(title)
    labels = style.distinct_texts((panel.label for panel in panels.shown), 28)
    table = pl.concat(
        curve.with_columns(line=pl.lit(labels[panel.label]))
        for panel, curve in zip(panels.shown, curves, strict=True)
    )
    if table.is_empty():
        return style.nothing(title, "There is no error to share out.")
    x = alt.X("row_share:Q", axis=_shares(f"Share of {_mass(panels.target)}, worst first"))
    y = alt.Y("error_share:Q", axis=_shares(f"Share of the {error}"))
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
    return style.headed(style.layered(layers, 440, 330), title, notes + _left_out(panels, "lines"))


def residual_panel(cloud: Cloud, target: Target, width: int, height: int) -> Chart:
    x = alt.X("predicted", **_along("Predicted", target))
    y = alt.Y("value:Q", axis=number_axis(target.labelled(RESIDUAL)), scale=alt.Scale(padding=8, nice=False))
    return style.layered([style.rule(y=0), *(layer.encode(x, y) for layer in _cloud(cloud))], width, height)


def histogram_panel(histogram: Histogram, target: Target, width: int, height: int) -> Chart:
    bars = histogram.bars
    across = number_axis(target.labelled(RESIDUAL), grid=False)
    worst = histogram.worst.with_columns(value=pl.col("resid").clip(*histogram.span))
    layers = [
        marks(bars, "rect", color=BLUE, stroke="white", strokeWidth=0.5).encode(
            alt.X("low:Q", axis=across, scale=alt.Scale(domain=list(histogram.span), padding=8, nice=False)),
            alt.X2("high"),
            alt.Y("share:Q", axis=_shares(f"Share of {_mass(target)}")),
            alt.Y2(datum=0),
            tooltip=tooltip(low=",.4~r", high=",.4~r", rows=","),
        ),
        style.rule(x=0),
        _worst(worst).encode(x="value:Q", y=alt.datum(0)),
    ]
    return style.layered(layers, width, height)


def _cloud(cloud: Cloud) -> list[alt.Chart]:
    if cloud.is_merged:
        shade = alt.Scale(type="log", range=["#b5d8ef", "#4a9fd4", "#075a8f"], interpolate="lab")
        dots = marks(cloud.points, "circle", size=34, opacity=0.9).encode(
            alt.Color("rows:Q", scale=shade, legend=None), tooltip=tooltip(rows=",")
        )
    else:
        few = cloud.points.height < 100
        dots = marks(cloud.points, "circle", size=50 if few else 26, opacity=0.8 if few else 0.4, color=BLUE)
    halo = marks(cloud.trend, "line", color="white", strokeWidth=4, strokeJoin="round", opacity=0.75)
    trend = marks(cloud.trend, "line", color=INK, strokeWidth=2, strokeJoin="round")
    return [dots, halo, trend, _worst(cloud.worst)]


def _worst(rows: pl.DataFrame) -> alt.Chart:
    return style.diamonds(rows).encode(tooltip=tooltip(row="d", resid=",.4~r"))


def _along(title: str, target: Target) -> dict[str, Any]:
    """An axis of actuals or predictions."""
    if target.are_times:
        scale = alt.Scale(type="utc", padding=10)
        return {
            "type": "temporal",
            "axis": style.axis(f"{title} time{' (UTC)' * target.has_zone}", tickCount=5),
            "scale": scale,
        }
    scale = alt.Scale(zero=False, padding=10, nice=False)
    return {"type": "quantitative", "axis": number_axis(target.labelled(title)), "scale": scale}


def _shares(title: str) -> alt.Axis:
    return style.axis(title, tickCount=5, format="~%")


def _mass(target: Target) -> str:
    return "rows" if target.weight is None else target.weight


def _size(panels: Panels) -> tuple[int, int]:
    return (style.WIDTH, style.HEIGHT) if len(panels.shown) == 1 else (250, 180)


def _left_out(panels: Panels, things: str) -> list[str]:
    shown = len(panels.shown)
    note = f"{shown} of {panels.total:,} {things} are shown: those with most rows, and then least error."
    return [note] * (panels.total > shown)


def _arranged(panels: Panels, drawn: Sequence[Chart], title: str, notes: list[str]) -> Chart:
    """One panel under the title, or several side by side on the same scales."""
    if not drawn:
        return style.nothing(title)
    if len(drawn) == 1:
        (only,) = panels.shown
        return style.headed(drawn[0], title, [f"{style.text(only.label)}, {counted(only.n)}.", *notes])
    named = [
        style.headed(chart, style.text(panel.label, 36), size=12)
        for panel, chart in zip(panels.shown, drawn, strict=True)
    ]
    grid = alt.concat(*named, columns=2 if len(named) == 4 else 3, spacing=24)
    shared = grid.resolve_scale(x="shared", y="shared")
    return style.headed(shared, title, notes + _left_out(panels, "panels"))
