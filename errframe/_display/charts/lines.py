"""Series over time: history, actuals and forecasts."""

from __future__ import annotations

from typing import Any

import altair as alt
import polars as pl

from errframe._display.charts import captions, style
from errframe._display.charts.style import INK, RULE, Chart, marks, number_axis, tooltip
from errframe._verbs.charts.series import Forecasts
from errframe._wording import rounded

# What a panel's axis labels and the gap to the next take of a page's width.
_MARGIN = 70


def chart(data: Forecasts | None) -> Chart:
    if data is None:
        return style.nothing("Forecasts")
    shown, title = len(data.labels), f"Forecasts of {data.target.name}"
    if data.total is not None and data.total > shown:
        title += f": the worst {shown} of {data.total:,} series by {data.metric.name}"
    return style.headed(panel(data, 800, 260 if shown == 1 else 140), title, captions.notes(data))


def panel(data: Forecasts, width: int, height: int) -> Chart:
    """Two series abreast in this width, each of this height and on axes of its own."""
    columns, name = min(len(data.labels), 2), style.text(data.metric.name, 20)
    drawn = [
        style.headed(
            _series(data, i, width // columns - _MARGIN, height),
            f"{style.text(label, 44)}: {name} {rounded(loss)}",
            size=12,
        )
        for i, (label, loss) in enumerate(zip(data.labels, data.losses, strict=True))
    ]
    return alt.concat(*drawn, columns=columns, spacing=20)


def _series(data: Forecasts, panel: int, width: int, height: int) -> Chart:
    models = style.distinct_texts(data.forecasts["model"], 28)
    actuals = data.actuals.filter(panel=panel)
    forecasts, bands = (
        table.filter(panel=panel).with_columns(pl.col("model").replace(models))
        for table in (data.forecasts, data.bands)
    )
    x, up = _time(data), _values(data)
    y, colour = alt.Y(field="value", **up), style.colours("model", list(models.values()))
    scored = actuals.filter(~pl.col("is_history"))
    # Overlapping windows must not add up to a solid band.
    overlap = max(forecasts.height / len(models) / max(scored.height, 1), 1)
    # A window of one step has no line to show, and so gets a dot and an upright band.
    is_lone = pl.len().over("model", "window") == 1
    is_lone_band = pl.len().over("level", "window") == 1
    span: dict[str, Any] = {"y": alt.Y(field="low", **up), "y2": "high:Q", "detail": ["window:N", "level:N"]}
    details = tooltip(model="", value=",.4~r")
    layers = [
        marks(bands.filter(~is_lone_band), "area", opacity=0.16 / overlap**0.7).encode(x, colour, **span),
        marks(bands.filter(is_lone_band), "rule", opacity=0.2, strokeWidth=6).encode(x, colour, **span),
        marks(actuals, "line", color=RULE, strokeWidth=1.25, strokeJoin="round").encode(x, y),
        marks(scored, "line", color=INK, strokeWidth=1.5, strokeJoin="round").encode(x, y),
        marks(forecasts, "line", strokeWidth=1.5, strokeJoin="round").encode(
            x, y, colour, detail="window:N", tooltip=details
        ),
        marks(forecasts.filter(is_lone), "circle", size=24, opacity=1).encode(x, y, colour, tooltip=details),
    ]
    if scored.height <= 60:
        layers.append(marks(scored, "circle", color=INK, size=12, opacity=1).encode(x, y))
    return style.layered(layers, width, height)


def _time(data: Forecasts) -> alt.X:
    if data.is_dated:
        return alt.X(
            "at:T", axis=style.axis(None, tickCount=5, grid=False), scale=alt.Scale(type="utc", padding=4)
        )
    ticks = style.axis(data.time, tickCount=5, format="~f", grid=False)
    return alt.X("at:Q", axis=ticks, scale=alt.Scale(zero=False, nice=False, padding=4))


def _values(data: Forecasts) -> dict[str, Any]:
    if data.target.are_times:
        return {"type": "temporal", "axis": style.axis(None, tickCount=4), "scale": alt.Scale(type="utc")}
    title = data.target.labelled(data.target.name)
    ticks = number_axis(None if title == data.target.name else title, tickCount=4)
    return {"type": "quantitative", "axis": ticks, "scale": alt.Scale(zero=False, nice=False, padding=6)}
