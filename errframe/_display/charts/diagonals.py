"""Calibration: what happened against what was predicted, which should meet on the diagonal."""

from __future__ import annotations

from typing import Any

import altair as alt
import polars as pl

from errframe._display.charts import captions, style
from errframe._display.charts.style import Chart, marks, share_axis, tooltip
from errframe._verbs.charts.calibration import Calibration


def chart(data: Calibration) -> Chart:
    what = "Calibration of the quantiles of" if data.of == "quantiles" else "Calibration of"
    title = f"{what} {data.target.name}"
    if data.table.is_empty():
        return style.nothing(title)
    models = data.table["model"]
    named = [f"{style.text(models[0])}."] if models.n_unique() == 1 else []
    return style.headed(panel(data, 380, 380), title, [*named, *captions.notes(data)])


def panel(data: Calibration, width: int, height: int) -> Chart:
    ends = [data.axis.low, data.axis.high]
    models = style.distinct_texts(data.table["model"], 28)
    table = data.table.with_columns(
        pl.col("model").replace(models),
        pl.col("low").clip(*ends).alias("from"),
        pl.col("high").clip(*ends).alias("to"),
    )
    across, up = _axes(data)
    x, y = alt.X(field="predicted", **across), alt.Y(field="actual", **up)
    names = list(models.values())
    colour = style.colours("model", names)
    shape = style.shapes("model", names)
    details = tooltip(model="", predicted=",.4~r", actual=",.4~r", low=",.4~r", high=",.4~r", n=",")
    diagonal = pl.DataFrame({"predicted": ends, "actual": ends})
    layers = [
        marks(diagonal, "line", color=style.RULE, strokeWidth=1).encode(x, y),
        marks(table, "line", strokeWidth=1, opacity=0.5).encode(x, y, colour),
    ]
    # Models share the levels of their quantiles, so their intervals would hide each other.
    gap = 3 if data.of == "quantiles" else 0
    for i, name in enumerate(names):
        own, aside = table.filter(model=name), gap * (i - (len(names) - 1) / 2)
        spans = marks(own, "rule", strokeWidth=1.5, xOffset=aside)
        dots = marks(own, "point", filled=True, size=44, opacity=1, xOffset=aside)
        layers.append(spans.encode(x, alt.Y(field="from", **up), colour, y2="to:Q"))
        layers.append(dots.encode(x, y, colour, shape, tooltip=details))
    return style.layered(layers, width, height)


def _axes(data: Calibration) -> list[dict[str, Any]]:
    if data.of == "means":
        return [style.along(title, data.axis, data.target) for title in ("Mean prediction", "Mean actual")]
    return [
        {"type": "quantitative", "axis": share_axis(title), "scale": alt.Scale(domain=[0, 1])}
        for title in ("Level of the quantile", "Share of actuals at or below it")
    ]
