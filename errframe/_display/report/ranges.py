"""What the report says of prediction intervals."""

from __future__ import annotations

from errframe._display.report.document import Figure, Grid, Section
from errframe._display.report.grids import count_column, label_column, number_column, percent_column
from errframe._display.text import TextColumn
from errframe._verbs.review import Overview
from errframe._verbs.review.scores import LEVEL, Score
from errframe._wording import NOT_DEFINED, percent, shortened


def sentences(review: Overview) -> list[str]:
    ranges = review.ranges
    if ranges is None or ranges.level is None or ranges.gaps is None:
        return []
    held = Score.of(ranges.table.filter(level=ranges.level).row(0, named=True), "coverage")
    text = f"The {_level(ranges.level)} range holds {percent(held.value)} of actuals"
    for row in ranges.gaps.table.head(1).iter_rows(named=True):
        text += f", and {percent(row['value'])} where {shortened(row['segment'], 120)}"
    return [f"{text}."]


def section(review: Overview) -> Section | None:
    if (ranges := review.ranges) is None:
        return None
    heading, figures = "Whether its ranges hold", [Figure("Actuals below each quantile", ranges.quantiles)]
    if ranges.level is None or ranges.gaps is None:
        return Section(heading, ["Its quantiles do not pair up into a central range."], figures=figures)
    table = ranges.table
    held = [Score.of(row, "coverage") for row in table.iter_rows(named=True)]
    spans = [
        NOT_DEFINED if each.low is None else f"{percent(each.low)} to {percent(each.high)}" for each in held
    ]
    grids = [
        Grid(
            [
                label_column("Range", map(_level, table["level"])),
                percent_column("Holds", table["coverage"]),
                TextColumn(f"{percent(LEVEL)} interval", spans),
                number_column(review.target.labelled("Mean width"), table["width"]),
                TextColumn("Verdict", list(map(_verdict, held, table["level"])), numeric=False),
            ]
        )
    ]
    paragraphs = ["A range should hold the share of actuals that it names."]
    gaps, searched = ranges.gaps.table, f"the {_level(ranges.level)} range holds clearly fewer"
    if gaps.height:
        paragraphs.append(f"The second table has the segments where {searched} than elsewhere.")
        columns = [percent_column("Holds", gaps["value"]), percent_column("Elsewhere", gaps["rest"])]
        grids.append(Grid([label_column("Segment", gaps["segment"], 120), count_column(gaps["n"]), *columns]))
    elif ranges.gaps.tried:
        paragraphs.append(f"No segment was found where {searched} than elsewhere.")
    return Section(heading, [" ".join(paragraphs)], figures=figures, grids=grids)


def _level(level: float) -> str:
    return f"{100 * level:g}%"


def _verdict(held: Score, level: float) -> str:
    if not held.excludes(level):
        return "within chance"
    return "holds too few" if held.value < level else "holds too many"
