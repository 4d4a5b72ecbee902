"""The sections on single misses: their shape, and the worst of them."""

from __future__ import annotations

from errframe._display.report import lead, segments
from errframe._display.report.document import Figure, Grid, LeftOut, Section
from errframe._display.report.grids import label_column, number_column, value_column
from errframe._display.report.phrases import amount
from errframe._display.text import TextColumn
from errframe._verbs.review import Review
from errframe._wording import percent
from errframe.exceptions import counted
from errframe.metrics.words import words

_WORST = "The worst rows"
_ONE_SIDED = 0.6


def diagnosis(review: Review) -> Section:
    found = review.diagnosis
    finding, verdict = found.finding, f"The diagnosis is “{found.finding}”."
    is_in_lead = (
        finding in lead.DOUBTS
        or (finding == "mostly zero" and review.goes_by_squares)
        or (finding == "mixed scales" and segments.growth(review) is not None)
    )
    if finding in ("ok", "too few rows"):
        paragraphs = [f"{verdict} {found.meaning}"]
    elif is_in_lead:
        paragraphs = [f"The diagnosis is “{finding}”, as told above.", _for_modeller(found.remedy)]
    else:
        paragraphs = [f"{verdict} {found.meaning}", _for_modeller(found.advice)]
    figures = [
        Figure("Misses by prediction", review.cloud),
        Figure("How often each miss occurs", review.histogram),
    ]
    return Section("What the misses look like", paragraphs, figures=figures if review.accuracy.mean else [])


def _for_modeller(advice: str) -> str:
    return f"For the modeller: {advice.replace('`', '')}"


def worst_rows(review: Review) -> Section | LeftOut:
    target, worst, loss = review.target, review.worst, review.losses[0]
    values, beside = worst.values, worst.columns
    if values.is_empty():
        return LeftOut(_WORST, f"no row adds to the {words(loss).noun}")

    def on_scale(header: str, name: str) -> TextColumn:
        if target.are_times:
            return value_column(header, values[name])
        header = f"{header} ({review.basis.unit})" if review.basis.unit else header
        return number_column(header, values[name], values["actual"] - values["predicted"])

    columns = [
        label_column("Row", map(str, values["row"])),
        on_scale("Actual", "actual"),
        on_scale("Predicted", "predicted"),
        number_column(target.labelled("Miss"), values["resid"]),
        *(value_column(column.name, column) for column in beside.get_columns()),
    ]
    which = "largest miss" if values.height == 1 else f"{values.height} largest misses"
    if worst.by_loss and (target.weight or not review.accuracy.loss_is_miss):
        which = f"{counted(values.height)} that add most to the {words(loss).noun}"
    notes = [f"The {which}. A miss is actual − predicted, and rows count from 0."]
    if worst.more_columns:
        notes.append(f"Left out: {counted(worst.more_columns, 'more column')}.")
    return Section(_WORST, _tail(review), grids=[Grid(columns)], notes=notes)


def _tail(review: Review) -> list[str]:
    tail, target = review.accuracy.tail, review.target
    if tail is None or review.accuracy.n < lead.ROWS_FOR_A_TAIL:
        return []
    rows = f"rows, by {target.weight}," if target.weight else "rows"
    text = (
        f"The worst {percent(tail.rows)} of {rows} miss by more than {amount(review.accuracy.most, target)} "
        f"and hold {percent(tail.error)} of the error."
    )
    if (most := max(tail.under, 1 - tail.under)) >= _ONE_SIDED:
        text += f" Of these, {percent(most)} were predicted too {target.way(tail.under - 0.5)}."
    return [text]
