"""Charts of measured values with their intervals: segments, comparisons and tuning."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import altair as alt
import polars as pl

from errframe._display import style
from errframe._display.style import BLUE, MUTED, Chart, marks, number_axis, tooltip
from errframe._display.tables.estimates import Estimates
from errframe._wording import percent, rounded
from errframe.exceptions import counted

Channels = dict[str, Any]

_WIDTH = 420
_DETAILS = {"label": "", "model": "", "value": ",.4~r", "low": ",.4~r", "high": ",.4~r", "n": ","}


def segments(each_metric: Sequence[Estimates], ci: float | None) -> Chart:
    charts = []
    for estimates in each_metric:
        name = estimates.metric.name
        title = f"{name} of {estimates.target.name} by {estimates.keys}"
        notes = [*_interval_note(estimates, ci), *estimates.notes]
        if estimates.reference is not None:
            notes.insert(0, f"The grey line is the overall {name}, {rounded(estimates.reference)}.")
        charts.append(_chart(estimates, title, estimates.target.title_of(estimates.metric), notes))
    if len(charts) == 1:
        return charts[0]
    own_legends = alt.Resolve(scale={"color": "independent", "shape": "independent"})
    return alt.VConcatChart(vconcat=charts, spacing=32, resolve=own_legends)


def comparison(estimates: Estimates, rival: str, level: float) -> Chart:
    metric, target = estimates.metric, estimates.target
    better = {"min": ["Below zero is better."], "max": ["Above zero is better."]}.get(metric.goal or "", [])
    notes = [*better, *_interval_note(estimates, level), "Hollow marks are not a clear difference."]
    difference = target.labelled(f"Difference in {metric.name}", metric.unit_power)
    title = f"{metric.name} against {style.text(rival, 30)}, by {estimates.keys}"
    return _chart(estimates, title, difference, [*notes, *estimates.notes], pl.col("verdict") != "unclear")


def tuning(estimates: Estimates) -> Chart:
    table, metric = estimates.table, estimates.metric
    chosen = table.filter("chosen")
    notes = [f"The diamond marks the choice, {style.text(chosen['label'][0], 40)}."]
    if table["se"].is_not_null().any():
        notes.append("Lines span one standard error each way. Filled marks are within one of the best.")
    solid = pl.col("within_1se").fill_null(True)
    title = f"{metric.name} by {estimates.keys}"
    values = estimates.target.title_of(metric)
    return _chart(estimates, title, values, [*notes, *estimates.notes], solid, from_zero=False)


def _interval_note(estimates: Estimates, level: float | None) -> list[str]:
    shape = "Bands" if _has_bands(estimates.table) else "Lines"
    return [f"{shape} are {percent(level)} intervals."] * estimates.table["low"].is_not_null().any()


def _has_bands(table: pl.DataFrame) -> bool:
    """Periods and horizons run into each other. Candidates do not."""
    return "at" in table and "chosen" not in table


def _is_timeline(table: pl.DataFrame) -> bool:
    return "at" in table and table["at"].dtype == pl.Datetime


def _chart(
    estimates: Estimates,
    title: str,
    values: str,
    notes: Sequence[str],
    solid: pl.Expr | bool = True,
    *,
    from_zero: bool = True,
) -> Chart:
    """Dots with intervals: a line of the chart for each label or, where they have places, along an axis."""
    table = estimates.table
    if table["value"].null_count() == table.height:
        undefined = f"{style.text(estimates.metric.name)} is not defined for these rows."
        return style.nothing(title, undefined) if table["n"].sum() else style.nothing(title)
    labels, models = style.distinct_texts(table["label"], 36), style.distinct_texts(table["model"], 28)
    table = table.select(
        pl.col("label").replace(labels),
        pl.col("model").replace(models),
        *(name for name in ("value", "low", "high", "n", "at", "chosen") if name in table),
        solid=solid,
    )
    table, is_cut = _within_reach(table, estimates.reference, from_zero)
    scale = alt.Scale(zero=True) if from_zero else alt.Scale(zero=False, padding=12)
    value = {"field": "value", "type": "quantitative", "axis": number_axis(values), "scale": scale}
    # Where each label is a model, the axis names them, and they need no colours.
    coloured = list(models.values()) if len(models) > 1 and list(labels) != list(models) else []
    drawn = (_along_axis if "at" in table else _listed)(estimates, table, value, coloured)
    return style.headed(drawn, title, [*notes, *["The widest intervals are cut off."] * is_cut])


def _listed(estimates: Estimates, table: pl.DataFrame, value: Channels, models: list[str]) -> Chart:
    labels = table["label"].unique(maintain_order=True).to_list()
    names = style.axis(None, labelLimit=0, labelFontSize=12, labelColor=style.INK, labelPadding=10)
    y = alt.Y("label:N", axis=names, scale=alt.Scale(type="band", domain=labels, padding=0))
    place: Channels = {"y": y}
    if models:
        place["yOffset"] = alt.YOffset("model:N", scale=alt.Scale(domain=models, paddingOuter=0.5))
    layers = [
        *([_stripes(labels, y)] if models else []),
        *([] if estimates.reference is None else [style.rule(x=estimates.reference)]),
        marks(table, "rule", strokeWidth=1.5).encode(x="from:Q", x2="to", color=_colour(models), **place),
        *_dots(table, place | {"x": value}, models),
        *([_row_counts(table, y)] if table["n"].n_unique() > 1 else []),
    ]
    line = 10 + 10 * len(models) if models else 24
    return style.layered(layers, _WIDTH, max(line * len(labels), 48))


def _along_axis(estimates: Estimates, table: pl.DataFrame, value: Channels, models: list[str]) -> Chart:
    x, colour = _places(estimates), _colour(models)
    if _is_timeline(table):
        # As numbers, so that the reader's own time zone cannot shift them.
        table = table.with_columns(pl.col("at").dt.epoch("ms"))
    spans = marks(table, "area", opacity=0.18) if _has_bands(table) else marks(table, "rule", strokeWidth=1.5)
    layers = [
        *([] if estimates.reference is None else [style.rule(y=estimates.reference)]),
        spans.encode(x=x, y="from:Q", y2="to", color=colour),
        marks(table, "line", strokeWidth=1.5).encode(x=x, y=value, color=colour),
        *_dots(table, {"x": x, "y": value}, models, 56 if table["at"].n_unique() <= 60 else 10),
    ]
    return style.layered(layers)


def _dots(table: pl.DataFrame, place: Channels, models: list[str], size: int = 56) -> list[alt.Chart]:
    """Each model has a shape besides its colour, so that black and white tells them apart too."""
    place = place | {"tooltip": tooltip(**_DETAILS)}
    looks: Channels = {"color": _colour(models)}
    if models:
        shapes = alt.Scale(domain=models, range=list(style.SHAPES))
        looks["shape"] = alt.Shape("model:N", scale=shapes, legend=style.legend())
    dot: dict[str, Any] = {"size": size, "opacity": 1, "strokeWidth": 1.5}
    layers = [
        marks(table.filter("solid"), "point", filled=True, **dot).encode(**place, **looks),
        marks(table.filter(~pl.col("solid")), "point", fill="white", **dot).encode(**place, **looks),
    ]
    if "chosen" in table:
        layers.append(style.diamonds(table.filter("chosen"), 220).encode(**place))
    return layers


def _within_reach(table: pl.DataFrame, reference: float | None, from_zero: bool) -> tuple[pl.DataFrame, bool]:
    """Add each interval as drawn, `from` and `to`: one from two rows must not squeeze all the others."""
    values = pl.col("value").append(pl.lit(0.0 if from_zero else reference, pl.Float64))
    reach = pl.max_horizontal(
        0.75 * (values.max() - values.min()), 2 * (pl.col("high") - pl.col("low")).median()
    )
    drawn = pl.col("low", "high").clip(values.min() - reach, values.max() + reach)
    ends = table.select(drawn)
    return table.hstack(ends.rename({"low": "from", "high": "to"})), not ends.equals(
        table.select("low", "high")
    )


def _row_counts(table: pl.DataFrame, y: alt.Y) -> alt.Chart:
    """A column at the right, since a segment's size says how far to trust it."""
    counts = table.group_by("label", maintain_order=True).agg(pl.max("n"))
    texts = counts.with_columns(rows=pl.Series([counted(n) for n in counts["n"]]))
    words = marks(texts, "text", align="right", font=style.FONT, fontSize=11, color=MUTED)
    return words.encode(y=y, x=alt.value(_WIDTH + 22 + 6 * max(map(len, texts["rows"]))), text="rows:N")


def _stripes(labels: list[str], y: alt.Y) -> alt.Chart:
    """A tint behind every other segment, which holds its models' dots together."""
    return marks(pl.DataFrame({"label": labels[::2]}), "rect", color="#5b7690", opacity=0.07).encode(y=y)


def _places(estimates: Estimates) -> alt.X:
    if _is_timeline(estimates.table):
        dates = style.axis(estimates.keys, tickCount=6, grid=False)
        return alt.X("at:T", axis=dates, scale=alt.Scale(type="utc", padding=8))
    low, middle, high = estimates.table["at"].sort().gather([0, (estimates.table.height - 1) // 2, -1])
    if low > 0 and high / low > 50 and middle < high / 4:
        ticks = style.axis(f"{estimates.keys} (log axis)", tickCount=5, format="~g", grid=False)
        return alt.X("at:Q", axis=ticks, scale=alt.Scale(type="log", padding=14, nice=False))
    ticks = number_axis(estimates.keys, grid=False)
    return alt.X("at:Q", axis=ticks, scale=alt.Scale(zero=False, padding=14, nice=False))


def _colour(models: list[str]) -> alt.Color | alt.ColorValue:
    return style.colours("model", models) if models else alt.ColorValue(BLUE)
