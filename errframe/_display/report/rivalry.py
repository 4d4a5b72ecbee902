"""How the subject stands against the other models: a sentence for the lead, and their table."""

from __future__ import annotations

import polars as pl

from errframe._display.report.document import Section
from errframe._display.report.grids import (
    count_column,
    intervals_note,
    label_column,
    metric_column,
    percent_column,
    with_bars,
)
from errframe._display.report.phrases import bias_note, meaning, more_or_less, p_value, value_of
from errframe._display.text import TextColumn
from errframe._verbs.review import Overview, Review
from errframe._verbs.review.scores import LEVEL, Contest, Pair, column_of
from errframe._wording import NOT_DEFINED, shortened
from errframe.metrics import bias, pbias
from errframe.metrics.words import words

_MOST_MODELS = 12


def sentences(review: Overview) -> list[str]:
    contest = review.ranking.contest
    if contest is None:
        return []
    if not contest.pairs:
        return [f"{review.name} cannot be measured against {_name(contest)}, which has no score."]
    if contest.is_split:
        return [_split(review, contest)]
    return [_versus(review, contest) if review.ranking.has_rival else _winner(review, contest)]


def both_ways(contest: Contest) -> str:
    """'<one loss> is 5% less, but its <other loss> is 9% more'."""
    better, worse = (
        f"{words(pair.metric).full} is {more_or_less(pair.change or 0.0, '').rstrip()}"
        for pair in sorted(contest.pairs, key=lambda pair: -pair.side)
    )
    return f"{better}, but its {worse}"


def why_split(review: Overview) -> str:
    first, second = (words(loss) for loss in review.losses)
    return f"{first.heading} rewards {first.rewards}; {second.noun} rewards {second.rewards}."


def section(review: Overview) -> Section | None:
    ranking, target = review.ranking, review.target
    if ranking.table.height == 1:
        return None
    table = ranking.table.filter(
        pl.col("is_subject") | pl.col("is_rival") | (pl.int_range(pl.len()) < _MOST_MODELS)
    )
    loss, *others = ranking.losses
    leans = [pbias if review.leans_in_percent else bias] if isinstance(review, Review) else []
    like = table[column_of(loss)] if loss.unit_power == 1 else None
    columns = [label_column("Model", table["name"]), metric_column(loss, table[column_of(loss)], target)]
    columns += [
        metric_column(metric, table[column_of(metric)], target, like=like, minor=True)
        for metric in (*others, *leans)
        if metric.name != loss.name
    ]
    notes = [meaning(metric) for metric in ranking.losses if not words(metric).short]
    if leans:
        notes.append(bias_note(target))
    if table["n"].n_unique() > 1:
        columns.append(count_column(table["n"]))
    if "win_rate" in table:
        columns.append(percent_column("Wins", table["win_rate"], minor=True))
        notes.append("Wins is how often a model beats another one in a series.")
    if (verdicts := table["verdict"]).is_not_null().any():
        reference = table.filter("is_rival") if ranking.has_rival else table
        changes = table.select(pl.when(pl.col("verdict") != "best").then("change")).to_series()
        columns += [
            percent_column(f"Against {shortened(reference['name'][0], 24)}", changes, signed=True),
            TextColumn("Verdict", verdicts.fill_null(NOT_DEFINED).to_list(), numeric=False),
        ]
        if "unclear" in verdicts:
            notes.append("Unclear means that the difference could be chance.")
        if "split" in verdicts:
            notes.append("Split means that the two measures point opposite ways.")
    if table.height < ranking.table.height:
        notes.insert(0, f"{table.height} of {ranking.table.height:,} models are shown, the best first.")
    grids = with_bars([(columns, table.with_columns(stressed="is_subject"))], loss)
    notes.append(f"The rest of this page is about {review.name}.")
    return Section("The models", grids=grids, legend=intervals_note(grids, LEVEL), notes=notes)


def _name(contest: Contest) -> str:
    return shortened(contest.name, 60)


def _gap(review: Overview, pair: Pair, other: str = "") -> str:
    """What the subject has: '12% less error than b', or 'an R² of 0.9, against 0.8 for b'."""
    if pair.change is not None:
        return more_or_less(pair.change) + (f" than {other}" if other else "")
    own, theirs = (value_of(pair.metric, value, review.target) for value in (pair.own, pair.other))
    return f"{words(pair.metric).with_article} of {own}, against {theirs}" + (
        f" for {other}" if other else ""
    )


def _sureness(review: Overview, contest: Contest) -> str:
    if not review.basis.share_rows and contest.p is None:
        return "but each was scored on its own rows, so that proves little"
    if contest.p is None:
        return "but no test could tell whether that is chance"
    p = f"p {p_value(contest.p)}" if contest.p < 0.001 else f"p = {p_value(contest.p)}"
    return f"and that is more than chance ({p})" if contest.is_clear else f"but that could be chance ({p})"


def _split(review: Overview, contest: Contest) -> str:
    text = f"Against {_name(contest)}, the two measures disagree: {review.name}'s {both_ways(contest)}."
    if contest.is_clear is False:
        text += f" The difference in {words(contest.pairs[0].metric).noun} could be chance."
    if not review.goes_by_squares:
        text += f" {why_split(review)}"
    if not review.ranking.has_rival:
        deciding = words(review.ranking.losses[0]).noun
        text += f" This page is about {review.name}, which has the least {deciding}."
    return text + _close(review, contest)


def _versus(review: Overview, contest: Contest) -> str:
    pair, rival = contest.pairs[0], _name(contest)
    if pair.side == 0:
        return f"{review.name} and {rival} have the same error."
    verdict = "cannot be told apart from"
    if contest.is_clear:
        verdict = "beats" if pair.side > 0 else "is worse than"
    text = f"{review.name} {verdict} {rival}: it has {_gap(review, pair)}, {_sureness(review, contest)}."
    if others := review.ranking.others:
        deciding = words(review.ranking.losses[0]).noun
        text += f" Of the {others + 1:,} models set against {rival}, it has the best {deciding}."
    return text


def _winner(review: Overview, contest: Contest) -> str:
    ranking, pair, second = review.ranking, contest.pairs[0], _name(contest)
    among = f"the {ranking.others + 1:,} models"
    if pair.side == 0:
        return f"{review.name} and {second} tie for the best score of {among}."
    if pair.change == -1:
        return f"It is the only one of {among} without error."
    if contest.is_clear and not ranking.close:
        standing = f"is the {'best' if ranking.others > 1 else 'better'} of {among}"
    else:
        standing = f"has the {'best score' if pair.change is None else 'least error'} of {among}"
    gap = _gap(review, pair, f"the next, {second}" if ranking.others > 1 else second)
    text = f"{review.name} {standing}: it has {gap}, {_sureness(review, contest)}."
    return text + _close(review, contest)


def _close(review: Overview, contest: Contest) -> str:
    if not (rest := [name for name in review.ranking.close if name != contest.name]):
        return ""
    who = (
        " or ".join(shortened(name, 60) for name in rest) if len(rest) < 3 else f"{len(rest):,} of the others"
    )
    return f" It is not clearly better than {who}{'' if contest.is_clear else ' either'}."
