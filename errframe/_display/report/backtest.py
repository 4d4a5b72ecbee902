"""The sections of a backtest: the error by horizon and over time, and the worst series."""

from __future__ import annotations

from typing import Any

import polars as pl

from errframe._display.report.document import Figure, Grid, LeftOut, Section
from errframe._display.report.grids import label_column, metric_column, number_column, value_column
from errframe._display.report.phrases import bias_note, value_of
from errframe._display.text import TextColumn
from errframe._verbs.review import Review
from errframe._verbs.review.backtest import BySeries, Steps
from errframe._wording import key_text, percent, rounded
from errframe.exceptions import counted
from errframe.metrics import pbias
from errframe.metrics.words import words

_MOST_HORIZONS = 18
_SERIES = "The worst series"


def sections(review: Review) -> list[Section | LeftOut]:
    if (found := review.backtest) is None:
        return []
    return [
        _by_horizon(review, found.by_horizon),
        _over_time(review, found.over_time, found.by_horizon),
        _series(review, found.by_series),
    ]


def _by_horizon(review: Review, steps: Steps) -> Section | LeftOut:
    heading, table, loss = "How the error changes with the horizon", steps.table, review.losses[0]
    if table.height < 2:
        return LeftOut(heading, "there is only one horizon")
    first, last = (table.row(end, named=True) for end in (0, -1))
    ends = [f"{_value(review, row)} at {counted(row['step'], 'step')}" for row in (first, last)]
    change = "grows with the horizon: it is" if steps.grows else "is"
    text = f"The {words(loss).noun} {change} {ends[0]} ahead, and {ends[1]}. {_wins(steps, 'horizon')}"
    shown = table
    if table.height > _MOST_HORIZONS:
        shown = table[[round(i * (table.height - 1) / (_MOST_HORIZONS - 1)) for i in range(_MOST_HORIZONS)]]
    notes = (
        [f"{shown.height} of {table.height:,} horizons are listed."] if shown.height < table.height else []
    )
    if review.backtest is not None and review.backtest.pools_steps:
        notes.append(
            f"Here and over time, the {words(loss).noun} pools all series, which puts it above their mean."
        )
    grid = Grid([value_column("Steps ahead", shown["step"]), *_scores(review, shown)])
    return Section(heading, [text], figures=[Figure("By horizon", steps.lines)], grids=[grid], notes=notes)


def _over_time(review: Review, steps: Steps, by_horizon: Steps) -> Section | LeftOut:
    heading, table, loss = "How the error changes over time", steps.table, review.losses[0]
    if table.height < 2:
        return LeftOut(heading, "there is only one period")
    middle, worst = steps.middle_and_worst()
    text = (
        f"The worst period is {key_text(worst['step'])}, with {words(loss).with_article} of "
        f"{_value(review, worst)}, against {_value(review, middle)} in a middling one. "
    )
    if worst["ahead"] and middle["ahead"] and worst["ahead"] >= middle["ahead"] + 1 and by_horizon.grows:
        text += (
            f"But it was also forecast from further back: {rounded(worst['ahead'], 2)} steps, against "
            f"{rounded(middle['ahead'], 2)}. "
        )
    figure = Figure("By period", steps.lines, (816, 240))
    return Section(heading, [text + _wins(steps, "period")], figures=[figure])


def _series(review: Review, series: BySeries) -> Section | LeftOut:
    if series.pictures is None:
        return LeftOut(_SERIES, f"no series has {words(review.losses[0]).with_article}")
    figures = [Figure("History, actuals and forecasts", series.pictures, (760, 130))]
    if series.count == 1:
        return Section("The series", ["Its recent history and each window's forecasts."], figures=figures)
    text = (
        f"{review.name} beats {review.accuracy.against_baseline.name} in {series.wins:,} of the "
        f"{series.count:,} series ({percent(series.wins / series.count)}). "
        f"These add most to its {words(review.losses[0]).noun}."
    )
    columns = [label_column(key.name, map(key_text, key), 70) for key in series.keys.get_columns()]
    columns += _scores(review, series.worst)
    columns.append(number_column(review.target.labelled("Mean actual"), series.worst["mean_y"], minor=True))
    return Section(
        _SERIES,
        [text],
        figures=figures,
        grids=[Grid(columns)],
        notes=[bias_note(review.target)] if review.leans_in_percent else [],
    )


def _value(review: Review, row: dict[str, Any]) -> str:
    return value_of(review.losses[0], row["loss"], review.target)


def _scores(review: Review, table: pl.DataFrame) -> list[TextColumn]:
    loss, target = review.losses[0], review.target
    columns = [
        metric_column(loss, table["loss"], target),
        metric_column(loss, table["baseline"], target, "Baseline's", table["loss"]),
    ]
    return [*columns, metric_column(pbias, table["pbias"], target)] if review.leans_in_percent else columns


def _wins(steps: Steps, step: str) -> str:
    wins, count = steps.wins, steps.table.height
    share = {0: "none of the", count: "all"}.get(wins, f"{wins:,} of the")
    return f"It does better than the baseline in {share} {counted(count, step)}."
