"""A waterfall from the error before to the error after."""

from __future__ import annotations

import altair as alt
import polars as pl

from errframe._display.change import headline, waterfall_height
from errframe._display.charts import captions, style
from errframe._display.charts.style import Chart
from errframe._verbs.explain_change import Change
from errframe._wording import rounded, signed


def chart(change: Change) -> Chart:
    first, last = change.sides
    notes = [headline(change), *captions.notes(change)]
    drawn = panel(change, style.WIDTH, waterfall_height(change))
    return style.headed(drawn, f"{change.metric.name} from {first} to {last}", notes)


def panel(change: Change, width: int, height: int) -> Chart:
    steps = change.steps()
    before, after = change.overall.select("before", "after").row(0)
    has_own = "within" in steps["kind"]
    names = [
        _step_name(kind, subject, has_own=has_own)
        for kind, subject in steps.select("kind", "condition").rows()
    ]
    # Numbered, so that no two rows of the chart can share a label.
    labels = [
        f"{i:02} {style.text(name, 44)}" for i, name in enumerate([change.sides[0], *names, change.sides[1]])
    ]
    steps = steps.with_columns(
        label=pl.Series(labels[1:-1]),
        right=pl.max_horizontal("start", "end"),
        text=pl.Series([signed(each) for each in steps["amount"]]),
        colour=pl.when(~pl.col("is_cause"))
        .then(pl.lit(style.RULE))
        .when("is_worse")
        .then(pl.lit(style.RED))
        .otherwise(pl.lit(style.BLUE)),
    )
    ends = pl.DataFrame(
        {
            "label": [labels[0], labels[-1]],
            "right": [before, after],
            "text": [rounded(before), rounded(after)],
        }
    )
    links = pl.DataFrame({"label": labels[:-1], "next": labels[1:], "right": [before, *steps["end"]]})

    y = alt.Y(
        "label:N",
        scale=alt.Scale(domain=labels, paddingInner=0.35),
        axis=style.axis(None, labelExpr="slice(datum.value, 3)", labelLimit=0, grid=False),
    )
    axis = style.number_axis(change.target.title_of(change.metric))
    x = alt.X("right:Q", axis=axis, scale=alt.Scale(zero=False, padding=48, nice=False))
    bars = style.marks(steps.select("label", "start", "end", "amount", "colour"), "rect").encode(
        alt.X("start:Q", axis=axis),
        y,
        x2="end:Q",
        color=alt.Color("colour:N", scale=None),
        tooltip=style.tooltip(amount=",.4~r"),
    )
    texts = pl.concat([ends, steps.select(ends.columns)])
    layers = [
        style.marks(links, "rule", color=style.RULE).encode(x, y, y2="next:N"),
        bars,
        style.marks(ends, "circle", size=110, color=style.INK, opacity=1).encode(x, y),
        style.marks(texts, "text", align="left", dx=9, font=style.FONT, color=style.INK).encode(
            x, y, text="text:N"
        ),
    ]
    return style.layered(layers, width, height)


def _step_name(kind: str, subject: str | None, *, has_own: bool) -> str:
    if subject is None:
        return "all rows"
    if kind == "rest":
        return f"within other levels of {subject}" if has_own else f"within levels of {subject}"
    return f"mix of {subject}" if kind == "mix" else f"within {subject}"
