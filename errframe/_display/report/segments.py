"""Where the subject is weak or worse than its rival, and how its error varies along each feature."""

from __future__ import annotations

import polars as pl

from errframe._display.report.document import Grid, LeftOut, Section
from errframe._display.report.grids import (
    count_column,
    intervals_note,
    label_column,
    metric_column,
    percent_column,
    with_bars,
)
from errframe._display.report.phrases import amount, bias_note, heading_of, listed_names, p_value, value_of
from errframe._display.segments import growth_sentence
from errframe._display.text import TextColumn
from errframe._verbs.find_segments import WeakSegments
from errframe._verbs.review import Review
from errframe._verbs.review.features import FeatureTable
from errframe._verbs.review.scores import LEVEL, column_of
from errframe._wording import rounded, shortened
from errframe.exceptions import counted
from errframe.metrics import actual_to_expected
from errframe.metrics.words import words

_WEAK, _VARIES = "Where it is weak", "How the error varies"
_NO_FEATURES = "no column could serve as a feature"


def growth(review: Review) -> str | None:
    """It goes without saying where y is mostly zero, or across series that differ in size."""
    return (
        None if review.diagnosis.mostly_zero or review.losses[0].is_scaled else growth_sentence(review.weak)
    )


def sentences(review: Review) -> list[str]:
    said = [growth(review)]
    for row in review.weak.table.head(1).iter_rows(named=True):
        said.append(f"It is weak where {shortened(row['segment'], 120)}: {_there(review, review.weak, row)}.")
    if (found := review.regressions) is not None and (contest := review.ranking.contest) is not None:
        for row in found.table.head(1).iter_rows(named=True):
            where = f"worse than {shortened(contest.name, 60)} where {shortened(row['segment'], 120)}"
            said.append(f"It is {where}: {_there(review, found, row)}.")
    return [sentence for sentence in said if sentence]


def weak(review: Review) -> Section | LeftOut:
    found = review.weak
    if not found.tried:
        return LeftOut(_WEAK, _why_unsearched(review, found))
    others = f"other rows with like {found.alike}" if found.by_size else "the other rows"
    if found.metric.goal == "zero":
        return _section(review, found, _WEAK, "clearly predicted too high or too low", "Elsewhere")
    return _section(
        review, found, _WEAK, f"clearly worse than {others}", "Like rows" if found.by_size else "Elsewhere"
    )


def regressions(review: Review) -> Section | LeftOut | None:
    contest, found = review.ranking.contest, review.regressions
    if contest is None or not review.ranking.has_rival:
        return None
    rival = shortened(contest.name, 60)
    heading = f"Where it is worse than {rival}"
    if found is None:
        return LeftOut(heading, "the models' rows cannot be paired without a key")
    if not found.tried:
        return LeftOut(heading, _why_unsearched(review, found))
    return _section(
        review,
        found,
        heading,
        f"clearly worse for {review.name} than for {rival}, and by more than the other rows are",
        shortened(rival, 24),
    )


def _grid(review: Review, found: WeakSegments, expected: str) -> Grid:
    table, metric = found.table, found.metric
    columns = [
        label_column("Segment", table["segment"], 120),
        count_column(table["n"]),
        metric_column(metric, table["value"], review.target),
        metric_column(metric, table["expected"], review.target, expected, table["value"]),
        percent_column("Share of rows", table["row_share"], minor=True),
    ]
    if metric.goal != "zero":
        columns.append(percent_column("Share of error", table["error_share"], minor=True))
    return Grid([*columns, TextColumn("p", [p_value(p) for p in table["p"]], minor=True)])


def breakdowns(review: Review) -> Section | LeftOut:
    found, target = review.breakdowns, review.target
    if not found.tables:
        return LeftOut(_VARIES, "no feature has a few levels to list" if found.labels else _NO_FEATURES)
    first = found.metrics[0]
    grids = with_bars([_card(review, feature) for feature in found.tables], first, found.overall)
    text = f"{heading_of(first, target)} along each feature."
    if len(found.tables) > 1:
        text += " First come those that tell most, beyond the size of the prediction and each other."
    legend = (
        [f"The upright line is the overall value. {intervals_note(grids, LEVEL)}"] if grids[0].bars else []
    )
    if any(bar.stressed for grid in grids for bar in grid.bars):
        side = "worse than" if first.goal in ("min", "max") else "to one side of"
        legend.append(f"A bar is dark if its whole interval is {side} the overall value.")
    notes = [
        f"“{plain.brief}” is {plain.meaning}."
        for metric in found.metrics
        if (plain := words(metric)).brief and not metric.unit_power
    ]
    if found.metrics[-1].goal == "zero":
        notes.append(bias_note(target))
    if any(feature.has_ranges for feature in found.tables):
        notes.append("A range holds its upper end, but not its lower.")
    if rest := found.labels[len(found.tables) :]:
        notes.append(
            f"Not shown, since they tell less or have too many levels: {listed_names(map(str, rest))}."
        )
    return Section(_VARIES, [text], grids=grids, are_cards=True, legend=" ".join(legend), notes=notes)


def _card(review: Review, feature: FeatureTable) -> tuple[list[TextColumn], pl.DataFrame]:
    table, metrics, overall = feature.table, review.breakdowns.metrics, review.breakdowns.overall
    first, columns = metrics[0], [label_column(str(feature.label), table["level"], 28)]
    for metric in metrics:
        # Numbers in one unit are rounded alike, in all the cards.
        like = pl.Series([overall], dtype=pl.Float64) if metric.unit_power == first.unit_power else None
        columns.append(
            metric_column(metric, table[column_of(metric)], review.target, words(metric).column, like)
        )
    return [*columns, count_column(table["n"])], table


def _why_unsearched(review: Review, found: WeakSegments) -> str:
    if found.overall is None:
        return f"the {words(found.metric).noun} is not defined on these rows"
    return "there are too few rows" if review.breakdowns.labels else _NO_FEATURES


def _there(review: Review, found: WeakSegments, row: dict[str, float]) -> str:
    metric, target = found.metric, review.target
    value, expected = row["value"], row["expected"]
    if metric.goal == "zero" and metric.unit_power == 1:
        return f"there it is too {target.way(value)} by {amount(abs(value), target)} on average"
    if metric.formula is actual_to_expected.formula:
        return f"there the actual total is {rounded(value, 2)} times the predicted one"
    where = f"on other rows with like {found.alike}" if found.by_size else "elsewhere"
    if found.rival and (contest := review.ranking.contest):
        where = f"for {shortened(contest.name, 60)}"
    if words(metric).is_miss:
        return f"there it misses by {amount(value, target)}, against {amount(expected, target)} {where}"
    own, other = (value_of(metric, each, target) for each in (value, expected))
    return f"there its {words(metric).noun} is {own}, against {other} {where}"


def _section(review: Review, found: WeakSegments, heading: str, claim: str, expected: str) -> Section:
    tried, count = f"{counted(found.tried, 'segment')} tried", found.table.height
    notes = []
    if review.basis.is_stated and found.metric.name != review.losses[0].name:
        stated, used = words(review.losses[0]).noun, words(found.metric).noun
        notes.append(f"This goes by the {used}, since {stated} cannot be told row by row.")
    if not count:
        return Section(heading, [f"Of {tried}, none is {claim}."], notes=notes)
    text = f"Of {tried}, {'one is' if count == 1 else f'{count} are'} {claim}. "
    text += "It held up" if count == 1 else "The largest excess error is first, and each held up"
    if count == found.settings.n:
        notes.append(f"At most {count} are listed.")
    if found.metric.goal == "zero" and not found.metric.target:
        notes.append(bias_note(review.target))
    grid = _grid(review, found, expected)
    return Section(heading, [f"{text} on rows that the search had not seen."], grids=[grid], notes=notes)
