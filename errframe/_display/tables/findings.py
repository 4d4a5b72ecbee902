"""Everything that a report says, as numbers and tables."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import polars as pl

from errframe._display.tables.standings import LEVEL, Standings, already_warned, by_position, standings
from errframe._engine.measure import measure
from errframe._engine.scores import Scores
from errframe._frames import wrap
from errframe._frames.frame import Frame, Ref
from errframe._frames.table import Item, Table
from errframe._input.cases import Cases
from errframe._input.reading import read_cases
from errframe._input.request import Request
from errframe._input.segments import Bins, By, Period
from errframe._methods.features import IDENTIFIER, read_candidates, surveyed
from errframe._methods.ranking import ranked
from errframe._verbs.breakdown import breakdown
from errframe._verbs.charts import shapes
from errframe._verbs.diagnose import diagnose
from errframe._verbs.find_segments import Settings, find_segments
from errframe._verbs.result import Target
from errframe._wording import MISSING, OTHER
from errframe.metrics import Metric, bias, mae
from errframe.metrics.estimate import Estimate
from errframe.metrics.metric import Formula
from errframe.metrics.names import resolve

MOST_SEGMENTS = 10
_WORST_ROWS = 10
_COLUMNS_BESIDE_THEM = 6
_SIZE = Metric("size", lambda s: Estimate(s.weight().value, None))  # no gradient, so no interval
_SPREAD = {
    **{name: resolve(name) for name in ("medae", "p90", "rss", "abs_var")},
    "median_mae": Metric.derived(lambda s: s.mean_abs(s.y - s.on_rows(s.quantile(s.y, 0.5)))),
}


@dataclass(frozen=True, eq=False)
class Findings:
    """What was found out about one model. All of it describes the same rows.

    Attributes:
        facts: Its row of the standings; `medae`, `p90` and `median_mae`; its `finding` and `advice`;
            and, of the rows that miss by more than `p90`, their share of the rows (`tail`), of the
            error (`tail_error`), and the share of them that were predicted too low (`tail_under`).
        segments: The table of `find_segments`, which `tried` so many and `skipped` some columns.
        breakdowns: Each feature's levels, with `is_high`. The one along which the miss varies most is first.
        contrasts: Levels that are commoner `in_tail` than `in_rest`, at most one a feature.
        worst: `row`, `actual`, `predicted`, `resid` and `rss_share` of the worst rows.
        beside: Their other columns, less `more_columns`.
    """

    request: Request
    target: Target
    standings: Standings
    facts: Mapping[str, Any]
    cloud: shapes.Cloud
    histogram: shapes.Histogram
    segments: pl.DataFrame
    tried: int
    skipped: Mapping[Hashable, str]
    breakdowns: Sequence[pl.DataFrame]
    contrasts: pl.DataFrame
    worst: pl.DataFrame
    beside: pl.DataFrame
    more_columns: int


def findings(request: Request, features: By, against: Ref) -> Findings | None:
    """None if no row could be scored."""
    request = replace(request, frame=_in_memory(request, features, against))
    models = standings(request, against)
    if models is None:
        return None
    with_baseline = models.alone()
    alone = replace(with_baseline, baseline=None)
    scores = measure(read_cases(alone, position=True), _SPREAD)
    facts = scores.table.row(0, named=True) | models.model(models.subject)
    tail_starts = facts["p90"] * (1 + 1e-9)  # rounding must not split equal misses
    facts |= _diagnosis(models, with_baseline) | _tail(scores, tail_starts)

    levels = _levels(alone, features, tail_starts)
    breakdowns = _most_telling(levels, facts)
    named = read_candidates(alone, features)
    cases = read_cases(alone, extra=named.columns)
    survey = surveyed(cases, named)
    search = find_segments(survey.only(survey.cases.models[0]), Settings(n=MOST_SEGMENTS, level=LEVEL), mae)
    labels = _beside(request, _columns_of(alone, features), search.skipped, breakdowns)
    worst = _worst(scores)
    beside = alone.frame.take(worst, labels[:_COLUMNS_BESIDE_THEM]).items()
    return Findings(
        request,
        Target.of(scores.cases),
        models,
        facts,
        *shapes.cloud_and_histogram(scores.cases),
        search.table.rename({"value": "mae"}),
        search.tried,
        search.skipped,
        breakdowns,
        _contrasts(levels, facts["tail"]),
        worst,
        Table(alone.frame, [Item(*item, True) for item in beside]).plain(),
        max(len(labels) - _COLUMNS_BESIDE_THEM, 0),
    )


def _in_memory(request: Request, features: By, against: Ref) -> Frame:
    """A query runs once: a report takes many passes, and they must see its rows in one order."""
    frame = request.frame
    if frame.in_memory:
        return frame
    named = [getattr(ref, "column", ref) for ref in frame.listed(features)]
    named += frame.listed(against if request.model is None else None)
    refs = named + [ref for ref in request.refs if frame.has(ref) or not isinstance(ref, Real)]
    query = frame.native
    # An expression may read any column, and a misspelt name needs them all for its suggestions.
    if features is not None and all(map(frame.has, refs)):
        unused = set(frame.labels) - request.non_features - set(named)
        query = query.select(pl.nth(i) for i, label in enumerate(frame.labels) if label not in unused)
    return wrap(query.collect())


def _diagnosis(models: Standings, alone: Request) -> dict[str, Any]:
    # A baseline that is another model's rows exists only beside them.
    request, position = (alone, 0) if models.baseline is None else (models.cases.request, models.subject)
    with already_warned():
        cases = read_cases(request, metrics=[*request.losses, resolve("skill")], position=True)
        return by_position(diagnose(cases).labelled(request.frame), ["finding", "advice"])[1].row(
            position, named=True
        )


def _in_tail(cut: float) -> Formula:
    return lambda s: s.mean(s.resid.abs() > cut)


def _tail(scores: Scores[Cases], cut: float) -> dict[str, Any]:
    formulas: dict[str, Formula] = {
        "tail": _in_tail(cut),
        "tail_error": lambda s: s.mean_abs(s.resid * (s.resid.abs() > cut)) / mae(s),
        "tail_under": lambda s: s.mean(s.resid > cut) / _in_tail(cut)(s),
    }
    metrics = {name: Metric.derived(formula) for name, formula in formulas.items()}
    return measure(scores.cases, metrics).table.select(*metrics).row(0, named=True)


def _levels(request: Request, features: By, cut: float) -> pl.DataFrame:
    """The breakdown, less its overall row, with each level's `size` and the part of it in the `tail`."""
    tail = replace(Metric.derived(_in_tail(cut)), name="tail")
    named = read_candidates(request, features)
    survey = surveyed(read_cases(request, extra=named.columns), named)
    found = breakdown(survey, [mae, bias, _SIZE, tail], LEVEL).labelled(request.frame).plain()
    levels = found.slice(1).filter(pl.col("mae").is_not_null()).with_columns(of=pl.col("feature").rle_id())
    # Texts have no order of their own, so the worst goes first.
    texts = [str(label) for label in _columns_of(request, features) if request.frame.kind(label) == "text"]
    is_text = pl.col("feature").is_in(texts) & ~pl.col("level").is_in([OTHER, MISSING])
    return levels.sort("of", pl.when(is_text).then(-pl.col("mae")), nulls_last=True, maintain_order=True)


def _most_telling(levels: pl.DataFrame, facts: Mapping[str, Any]) -> list[pl.DataFrame]:
    """Features by the variance of the miss between their levels, less what chance alone would give."""
    between = (pl.col("size") / pl.sum("size") * (pl.col("mae") - facts["mae"]) ** 2).sum()
    chance = (pl.len() - 1) * facts["abs_var"] / facts["n"]
    levels = levels.with_columns(is_high=_clearly_above("mae", facts["mae"]))
    ordered = levels.filter(pl.len().over("of") > 1).sort((chance - between).over("of"), maintain_order=True)
    return ordered.partition_by("of", maintain_order=True)


def _contrasts(levels: pl.DataFrame, overall: float) -> pl.DataFrame:
    tail, size = pl.col("tail"), pl.col("size")
    shares = levels.with_columns(
        in_tail=(tail * size / (tail * size).sum()).over("of"),
        in_rest=((1 - tail) * size / ((1 - tail) * size).sum()).over("of"),
    )
    is_clear = _clearly_above("tail", overall) & (tail * pl.col("n") >= 5)
    clear = shares.filter(is_clear, pl.col("in_tail") > 1.5 * pl.col("in_rest"))
    ordered = clear.sort(pl.col("in_rest") - pl.col("in_tail"), maintain_order=True)
    return ordered.unique("of", keep="first", maintain_order=True).head(4)


def _clearly_above(name: str, overall: float) -> pl.Expr:
    """Many levels are looked at, so one counts only if twice its margin of error leaves it above."""
    return 2 * pl.col(f"{name}_low") - pl.col(name) > overall


def _worst(scores: Scores[Cases]) -> pl.DataFrame:
    """Actuals and predictions are in the reported unit, but never logs."""
    numbers = scores.cases.numbers

    def readable(name: str) -> pl.Expr:
        value = pl.col(name)
        unlogged = {"raw": value, "log": value.exp(), "log1p": value.exp() - 1}[numbers.score_on]
        return pl.col(f"{name}_in") if numbers.are_times else unlogged

    found = ranked(scores, _WORST_ROWS, carried=["y", "pred0", "y_in", "pred0_in"]).filter(
        pl.col("resid") != 0
    )
    return found.select("row", "resid", "rss_share", actual=readable("y"), predicted=readable("pred0"))


def _beside(
    request: Request, labels: list[Hashable], skipped: Mapping[Hashable, str], breakdowns: list[pl.DataFrame]
) -> list[Hashable]:
    """Columns for the worst rows: those that say which case it is, then the most telling features."""
    frame = request.frame
    naming = [ref for refs in (request.key, request.cluster, request.time) for ref in frame.listed(refs)]
    naming += [label for label, why in skipped.items() if why == IDENTIFIER][:1]
    places = {table["feature"][0]: place for place, table in enumerate(breakdowns)}
    telling = sorted(labels, key=lambda label: places.get(str(label), len(places)))
    return list(dict.fromkeys([*(frame.own(ref) for ref in naming if frame.has(ref)), *telling]))


def _columns_of(request: Request, features: By) -> list[Hashable]:
    frame, refs = request.frame, read_candidates(request, features).refs.values()
    columns = [ref.column if isinstance(ref, Bins | Period) else ref for ref in refs]
    plain = [ref for ref in columns if frame.has(ref) and frame.labels.count(frame.own(ref)) == 1]
    return [label for label in dict.fromkeys(plain) if frame.kind(label) != "other"]
