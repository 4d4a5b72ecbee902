"""A breakdown along the few features that tell most about one model's error."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from errframe._input.cases import Cases
from errframe._methods.features import Feature, Survey
from errframe._methods.features.levels import ROUND, Categories
from errframe._methods.losses.terms import with_error
from errframe._verbs.breakdown import score_levels
from errframe._verbs.review.scores import LEVEL, by_column, column_of, scored
from errframe._wording import MISSING, OTHER
from errframe.metrics import Metric

# Features that the user named are wanted; of those merely found, only the most telling are.
_MOST_NAMED, _MOST_FOUND = 12, 6
_CONTENDERS, _SIZES = 20, 20
_ROWS_TO_ORDER = 50_000


@dataclass(frozen=True, eq=False)
class FeatureTable:
    """Each `level` of a feature in words, with `n`, the metrics, and an interval for the first of them.

    A level is `stressed` if that whole interval is worse than the overall value or, for a bias, beside it.
    """

    label: Hashable
    table: pl.DataFrame
    has_ranges: bool


@dataclass(frozen=True, eq=False)
class Breakdowns:
    """Tables for the first few features.

    Attributes:
        labels: Those of all the features, the most telling first.
        overall: The first of the `metrics` on all rows.
    """

    labels: Sequence[Hashable]
    tables: Sequence[FeatureTable]
    metrics: Sequence[Metric]
    overall: float | None


def breakdowns(survey: Survey, metrics: Sequence[Metric], *, named: bool) -> Breakdowns:
    """Of one model. If the first metric is a bias, the features are chosen by theirs."""
    by_name = by_column(metrics)
    features = survey.features(ROUND)
    # A table that is mostly "(other)" would show a few levels that were picked for their bad luck.
    listable = [each for each in features if named or not _is_mostly_folded(each, survey.sample)]
    readable = _most_informative(survey, listable, of_totals=metrics[0].goal == "zero")
    tables = [
        _along(survey.cases, each, by_name) for each in readable[: _MOST_NAMED if named else _MOST_FOUND]
    ]
    overall = scored(survey.cases, {"value": metrics[0]}, None).values["value"].item() if tables else None
    labels = [each.label for each in dict.fromkeys([*readable, *features])]
    tables = [_marked(each, metrics[0], overall) for each in tables]
    return Breakdowns(labels, tables, list(by_name.values()), overall)


def _marked(feature: FeatureTable, metric: Metric, overall: float | None) -> FeatureTable:
    line, name = pl.lit(overall, pl.Float64), column_of(metric)
    above, below = pl.col(f"{name}_low") > line, pl.col(f"{name}_high") < line
    stressed = {"min": above, "max": below}.get(str(metric.goal), above | below)
    return replace(feature, table=feature.table.with_columns(stressed=stressed))


def _is_mostly_folded(feature: Feature, sample: Cases) -> bool:
    levels = feature.levels
    if not (isinstance(levels, Categories) and levels.folded):
        return False
    is_other = levels.holds(len(levels.kept), len(levels.kept) + 1)
    return bool(sample.rows.reduce(lambda part: part.select(is_other.mean() > 0.5)).item())


def _most_informative(survey: Survey, features: Sequence[Feature], *, of_totals: bool) -> list[Feature]:
    """The features, by how far their levels' errors are from what the prediction and earlier ones explain.

    Without those allowances, all features that go with size, or with each other, would tell the same
    story. The order is judged on the sample, and chooses only what is shown.

    Args:
        of_totals: Look at the actual totals against the predicted ones, rather than at the loss.
    """
    if len(features) < 2:
        return list(features)
    codes = {each.name: each.levels.code for each in features}
    # The sample is in a random order, so its first rows are a fair part of it.
    sample = replace(survey.sample, rows=survey.sample.rows.pipe(lambda part: part.head(_ROWS_TO_ORDER)))
    rows = _with_excess(sample.scored(), of_totals=of_totals).select("usual", "excess", **codes)
    excess, usual = pl.col("excess"), pl.col("usual")
    # Less each row's own square, which is what chance alone would give.
    beyond_chance = (excess.sum() ** 2 - (excess**2).sum()) / usual.sum()

    def strength(feature: Feature) -> float:
        by_level = rows.group_by(feature.name).agg(part=beyond_chance)["part"]
        return float(f"{by_level.filter(by_level.is_finite()).sum():.6g}")

    ordered = sorted(features, key=strength, reverse=True)
    for place in range(1, min(_MOST_FOUND, len(ordered) - 1)):
        explained = usual * (excess.sum() / usual.sum()).over(ordered[place - 1].name).fill_nan(0)
        rows = rows.with_columns(excess=excess - explained)
        ordered[place:_CONTENDERS] = sorted(ordered[place:_CONTENDERS], key=strength, reverse=True)
    return ordered


def _along(cases: Cases, feature: Feature, metrics: Mapping[str, Metric]) -> FeatureTable:
    name, first = next(iter(metrics.items()))
    scores = score_levels(cases, feature, metrics, [name])
    none = pl.lit(None, pl.Float64)
    low, high = scores.interval(name, LEVEL) if name in scores.uncertainties else (none, none)
    table = (
        scores.table.with_columns(low.alias(f"{name}_low"), high.alias(f"{name}_high"))
        .sort("level")
        .with_columns(level=pl.lit(feature.levels.words()).gather("level"))
        .filter(pl.col("n") > 0)
    )
    if feature.kind == "text":
        # Texts have no order of their own, so the worst, or the furthest under-predicted, goes first.
        worst_first = pl.when(~pl.col("level").is_in([OTHER, MISSING])).then(
            pl.col(name) if first.goal == "max" else -pl.col(name)
        )
        table = table.sort(worst_first.round_sig_figs(9), nulls_last=True, maintain_order=True)
    has_ranges = not feature.levels.words().equals(feature.levels.names())
    return FeatureTable(feature.label, table, has_ranges)


def _with_excess(sample: Cases, *, of_totals: bool) -> pl.DataFrame:
    """The rows, each with its `usual` part of a total, and its `excess`: how much more it has."""
    pred = pl.col(sample.pred)
    weight = sample.layout.weight
    rows = with_error(sample).rows.reduce(lambda part: part).with_columns(weight=weight)
    if of_totals:
        return rows.with_columns(usual=weight * pred.abs(), excess=weight * (pl.col("y") - pred))
    size = pred.abs().rank("min").cast(pl.Int64) * _SIZES // (pl.len() + 1)
    usual = pl.col("weight") * (pl.sum("error") / pl.sum("weight")).over("size")
    return rows.with_columns(size=size).with_columns(usual=usual, excess=pl.col("error") - usual)
