"""Charts of measured values with their intervals: segments, comparisons, rankings and tuning."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import altair as alt
import polars as pl

from errframe._display.charts import captions, style
from errframe._display.charts.style import BLUE, INK, MUTED, Chart, marks, number_axis, tooltip
from errframe._verbs.charts.estimates import Estimates
from errframe._wording import rounded
from errframe.exceptions import counted

Channels = dict[str, Any]

_LIST_WIDTH = 420
_DETAILS = {"label": "", "model": "", "value": ",.4~r", "low": ",.4~r", "high": ",.4~r", "n": ","}
_CARRIED = ("value", "low", "high", "n", "at", "chosen", "verdict", "score", "is_actual")


def segments(each_metric: Sequence[Estimates]) -> Chart:
    charts = [chart(estimates) for estimates in each_metric]
    if len(charts) == 1:
        return charts[0]
    own_legends = alt.Resolve(scale={"color": "independent", "shape": "independent"})
    return alt.VConcatChart(vconcat=charts, spacing=32, resolve=own_legends)


def chart(estimates: Estimates, rival: str = "") -> Chart:
    name, target, keys = estimates.metric.name, estimates.target.name, estimates.keys
    table = estimates.table
    title = {
        "summary": f"{name} of {target} by {keys}",
        "comparison": f"{name} against {style.text(rival, 30)}, by {keys}",
        "ranking": f"The models ranked by {name}" + ("" if _are_models(table) else f", in each {keys}"),
        "tuning": f"{name} by {keys}",
        "calibration": f"Actual and predicted {target} by {keys}",
    }[estimates.kind]
    if not table["value"].count():
        undefined = f"{style.text(name)} is not defined for these rows."
        return style.nothing(title, undefined) if table["n"].sum() else style.nothing(title)
    drawn = panel(estimates, style.WIDTH if "at" in table else _LIST_WIDTH, style.HEIGHT)
    return style.headed(drawn, title, captions.notes(estimates))


def panel(estimates: Estimates, width: int, height: int) -> Chart:
    """Dots with intervals, along an axis if they have places. A list is as high as its labels need."""
    table = estimates.table
    labels, models = style.distinct_texts(table["label"], 36), style.distinct_texts(table["model"], 28)
    low, high = estimates.reach
    table = table.select(
        pl.col("label").replace(labels),
        pl.col("model").replace(models),
        *(name for name in _CARRIED if name in table),
        pl.col("low").clip(low, high).alias("from"),
        pl.col("high").clip(low, high).alias("to"),
        solid=_is_solid(estimates),
    )
    value = _values(estimates)
    # Where each label is a model, the axis names them, and they need no colours.
    coloured = list(models.values()) if len(models) > 1 and not _are_models(estimates.table) else []
    if "at" in table:
        return style.layered(_along_axis(estimates, table, value, coloured), width, height)
    line = 10 + 10 * len(coloured) if coloured else 24
    return style.layered(
        _listed(estimates, table, value, coloured, width), width, max(line * len(labels), 48)
    )


def _are_models(table: pl.DataFrame) -> bool:
    return table["label"].equals(table["model"])


def _is_solid(estimates: Estimates) -> pl.Expr:
    if estimates.kind == "tuning":
        return pl.col("within_1se").fill_null(True)
    return ~pl.col("verdict").is_in(["unclear", "split"]) if "verdict" in estimates.table else pl.lit(True)


def _values(estimates: Estimates) -> Channels:
    metric, target = estimates.metric, estimates.target
    if estimates.kind == "calibration":
        return {"field": "value", **style.along(f"Mean {target.name}", estimates.extent, target)}
    names = {
        "comparison": f"Difference in {metric.name}",
        "ranking": f"Difference in {metric.name} from the best",
    }
    name = names.get(estimates.kind, metric.name)
    scale = alt.Scale(zero=True) if estimates.from_zero else alt.Scale(zero=False, padding=12)
    ticks = number_axis(target.labelled(name, metric.unit_power))
    return {"field": "value", "type": "quantitative", "axis": ticks, "scale": scale}


def _listed(
    estimates: Estimates, table: pl.DataFrame, value: Channels, models: list[str], width: int
) -> list[alt.Chart]:
    labels = table["label"].unique(maintain_order=True).to_list()
    names = style.axis(None, labelLimit=0, labelFontSize=12, labelColor=INK, labelPadding=10)
    y = alt.Y("label:N", axis=names, scale=alt.Scale(type="band", domain=labels, padding=0))
    place: Channels = {"y": y}
    layers = []
    if models:
        place["yOffset"] = alt.YOffset("model:N", scale=alt.Scale(domain=models, paddingOuter=0.5))
        # A tint behind every other segment holds its models' dots together.
        stripes = marks(pl.DataFrame({"label": labels[::2]}), "rect", color="#5b7690", opacity=0.07)
        layers.append(stripes.encode(y=y))
    if estimates.reference is not None:
        layers.append(style.rule(x=estimates.reference))
    start, colour = {"field": "from", "type": value["type"]}, _colour(table, models)
    layers.append(marks(table, "rule", strokeWidth=1.5).encode(x=start, x2="to:Q", color=colour, **place))
    layers += _dots(table, place | {"x": value}, models)
    if (margin := _margin(estimates, table)) is not None:
        words = marks(margin, "text", align="left", font=style.FONT, fontSize=11, color=MUTED)
        layers.append(words.encode(y=y, x=alt.value(width + 22), text="words:N"))
    return layers


def _along_axis(
    estimates: Estimates, table: pl.DataFrame, value: Channels, models: list[str]
) -> list[alt.Chart]:
    x, colour = _places(estimates), _colour(table, models)
    if table["at"].dtype == pl.Datetime:
        # As numbers, so that the reader's own time zone cannot shift them.
        table = table.with_columns(pl.col("at").dt.epoch("ms"))
    spans = (
        marks(table, "area", opacity=0.18 if len(models) <= 2 else 0.1)
        if estimates.has_bands
        else marks(table, "rule", strokeWidth=1.5)
    )
    return [
        *([] if estimates.reference is None else [style.rule(y=estimates.reference)]),
        spans.encode(x=x, y={"field": "from", "type": value["type"]}, y2="to:Q", color=colour),
        marks(table, "line", strokeWidth=1.5).encode(x=x, y=value, color=colour),
        *_dots(table, {"x": x, "y": value}, models, 56 if table["at"].n_unique() <= 30 else 12),
    ]


def _dots(table: pl.DataFrame, place: Channels, models: list[str], size: int = 56) -> list[alt.Chart]:
    if "is_actual" in table:
        table = table.sort("is_actual", maintain_order=True)  # so that no prediction hides them
    place = place | {"tooltip": tooltip(**_DETAILS)}
    looks: Channels = {"color": _colour(table, models)}
    if models:
        looks["shape"] = style.shapes("model", models)
    dot: dict[str, Any] = {"size": size, "opacity": 1, "strokeWidth": 1.5}
    layers = [
        marks(table.filter("solid"), "point", filled=True, **dot).encode(**place, **looks),
        marks(table.filter(~pl.col("solid")), "point", fill="white", **dot).encode(**place, **looks),
    ]
    if "chosen" in table:
        layers.append(style.diamonds(table.filter("chosen"), 220).encode(**place))
    if "verdict" in table:
        words = marks(table.filter(verdict="split"), "text", dy=-9, font=style.FONT, fontSize=10, color=INK)
        layers.append(words.encode(**place, text="verdict:N"))
    return layers


def _margin(estimates: Estimates, table: pl.DataFrame) -> pl.DataFrame | None:
    """Words at the right: a ranked model's own score, or a segment's size, which says how far to trust it."""
    if estimates.kind == "ranking" and _are_models(estimates.table):
        name = style.text(estimates.metric.name, 20)
        rows = table.select("score", "verdict").rows()
        return table.select("label", words=pl.Series([f"{name} {rounded(s, 4)}, {v}" for s, v in rows]))
    if table["n"].n_unique() == 1:
        return None
    counts = table.group_by("label", maintain_order=True).agg(pl.max("n"))
    return counts.with_columns(words=pl.Series([counted(n) for n in counts["n"]]))


def _places(estimates: Estimates) -> alt.X:
    if estimates.table["at"].dtype == pl.Datetime:
        dates = style.axis(estimates.keys, tickCount=6, grid=False)
        return alt.X("at:T", axis=dates, scale=alt.Scale(type="utc", padding=8))
    low, middle, high = estimates.table["at"].sort().gather([0, (estimates.table.height - 1) // 2, -1])
    if low > 0 and high / low > 50 and middle < high / 4:
        ticks = style.axis(f"{estimates.keys} (log axis)", tickCount=5, format="~g", grid=False)
        return alt.X("at:Q", axis=ticks, scale=alt.Scale(type="log", padding=14, nice=False))
    ticks = number_axis(
        estimates.keys, grid=False, tickMinStep=1 if (estimates.table["at"] % 1 == 0).all() else 0
    )
    return alt.X("at:Q", axis=ticks, scale=alt.Scale(zero=False, padding=14, nice=False))


def _colour(table: pl.DataFrame, models: list[str]) -> alt.Color | alt.ColorValue:
    if not models:
        return alt.ColorValue(BLUE)
    actuals = table.filter("is_actual")["model"].n_unique() if "is_actual" in table else 0
    return style.colours("model", models, [*[INK] * actuals, *style.PALETTE])
