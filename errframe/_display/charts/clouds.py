"""Residuals and actuals against the prediction."""

from __future__ import annotations

import altair as alt
import numpy as np
import polars as pl

from errframe._display.charts import captions, style
from errframe._display.charts.style import BLUE, INK, Chart, marks, tooltip
from errframe._verbs.charts.panels import Panels
from errframe._verbs.charts.shapes import Cloud


def residuals(panels: Panels[Cloud]) -> Chart:
    return style.side_by_side(panels, f"Errors in {panels.target.name}", panel, captions.of_clouds)


def actual_vs_pred(panels: Panels[Cloud]) -> Chart:
    title = f"Actual and predicted {panels.target.name}"
    return style.side_by_side(panels, title, panel, captions.of_clouds, square=True)


def panel(cloud: Cloud, width: int, height: int) -> Chart:
    is_miss = cloud.of == "resid"
    x = alt.X(field="predicted", **style.along("Predicted", cloud.x, cloud.target))
    title = style.RESIDUAL if is_miss else "Actual"
    y = alt.Y(field="value", **style.along(title, cloud.y, cloud.target, is_miss=is_miss))
    halo = marks(cloud.trend, "line", color="white", strokeWidth=4, strokeJoin="round", opacity=0.75)
    trend = marks(cloud.trend, "line", color=INK, strokeWidth=2, strokeJoin="round")
    right = style.rule(y=0) if is_miss else _diagonal(cloud).encode(x, y)
    above = [layer.encode(x, y) for layer in (halo, trend, style.worst_rows(cloud.worst))]
    return style.layered([_dots(cloud).encode(x, y), right, *above], width, height)


def _dots(cloud: Cloud) -> alt.Chart:
    if not cloud.is_merged:
        few = cloud.points.height < 100
        return marks(cloud.points, "circle", size=50 if few else 26, opacity=0.8 if few else 0.4, color=BLUE)
    shade = alt.Scale(type="log", range=["#b5d8ef", "#4a9fd4", "#075a8f"], interpolate="lab")
    return marks(cloud.points, "circle", size=34, opacity=0.9).encode(
        alt.Color("rows:Q", scale=shade, legend=None), tooltip=tooltip(rows=",")
    )


def _diagonal(cloud: Cloud) -> alt.Chart:
    """Where actual equals predicted. It bends if the two axes differ."""
    along = np.linspace(cloud.x.low, cloud.x.high, 2 if cloud.x == cloud.y else 100)
    return marks(pl.DataFrame({"predicted": along, "value": along}), "line", color=style.RULE, strokeWidth=1)
