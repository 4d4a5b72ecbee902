"""explain_change: why a metric differs between two sets of rows."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from errframe._engine.measure import measure
from errframe._engine.scores import Scores
from errframe._engine.uncertainty import Array
from errframe._frames.frame import Ref, free_label
from errframe._input.audit import audited
from errframe._input.cases import Cases
from errframe._input.names import as_raw
from errframe._input.reading import read_cases
from errframe._input.request import Request, require_level
from errframe._input.scales import with_scales
from errframe._input.segments import Bins, By, Period
from errframe._methods.change.causes import Candidate, Split, candidates, confirmed, distinct, screened
from errframe._methods.change.contrasts import like_for_like_weights
from errframe._methods.change.decomposition import LevelSums, safe_ratio, weighted
from errframe._methods.change.overall import Difference, between_sides, clusters_span_sides, over_clusters
from errframe._methods.change.sides import Over, Sides, read_over, restates_side, two_sides
from errframe._methods.features import Candidates, Feature, Survey, levels, read_candidates, surveyed
from errframe._methods.losses.ratio import with_loss_and_size
from errframe._verbs.explain_change.result import Cause, Change, Pair
from errframe._verbs.one_model import one_model
from errframe._verbs.result import Target
from errframe.exceptions import ErrframeValueError
from errframe.metrics import Metric, bias, mse

__all__ = ["NOTHING_IN_COMMON", "Cause", "Change", "explain_change", "read_and_explain", "read_over"]

NOTHING_IN_COMMON = "no value in common between the sides"
_MOST_CAUSES = 4
_TABLE = {
    "feature": pl.String,
    "level": pl.String,
    "n_before": pl.Int64,
    "n_after": pl.Int64,
} | dict.fromkeys(("before", "after", "mix", "within", "effect"), pl.Float64)
_SCALES = {
    "mean_loss": Metric.derived(lambda s: s.mean_abs(pl.col("loss"))),
    "mean_size": Metric.derived(lambda s: s.mean_abs(pl.col("size"))),
    "weight": Metric.derived(lambda s: s.weight()),
}


def read_and_explain(
    request: Request, over: Ref | Bins | Period, before: Any, after: Any, features: By, level: float
) -> Change:
    over_column, columns = read_over(request.frame, over), read_candidates(request, features, request.losses)
    cases = read_cases(request, metrics=request.losses, extra={**columns.columns, **over_column.columns})
    return explain_change(cases, columns, over_column, before, after, level)


def explain_change(
    cases: Cases, columns: Candidates, over: Over, before: Any = None, after: Any = None, level: float = 0.95
) -> Change:
    """For cases of one model that were read with the columns of `columns` and `over`."""
    require_level("level", level)
    metric, *others = cases.losses
    sides = two_sides(_scored_rows(cases), over, before, after)
    cases = with_loss_and_size(sides.cases, metric)
    losses = {"value": metric} | ({"second": others[0]} if others else {})
    paired = clusters_span_sides(cases)
    if metric.goal == "min" and cases.layout.models[0].column("point") and not metric.is_scaled:
        losses |= {"bias": bias, "mse": mse}
    by_side = measure(cases.segmented(["after"]), losses | _SCALES, infer=[] if paired else ["value"])
    _require_values(by_side, sides)
    cases, loss_unit = _near_one(cases, by_side.table)
    diff = over_clusters(cases, metric, loss_unit, level) if paired else between_sides(by_side, level)

    survey = surveyed(cases, columns)
    cases = replace(survey.cases, notices=())
    sample = survey.sample.rows.reduce(lambda part: part.with_columns(**weighted(cases)))
    features, restating = _features(survey, sample, sides, over, named=columns.named)
    splits = [Split(each, LevelSums.of(cases, each.levels), each.name == "prediction") for each in features]
    tried = [each for split in splits for each in candidates(split, (1 - level) / len(splits))]
    likely = screened(tried)
    causes = distinct(confirmed(likely, cases), sample)

    def rank(split: Split) -> tuple[bool, float]:
        named = [each for each in causes if each.split is split]
        strengths = (each.strength for each in named or tried if each.split is split)
        return not named, -round(max(strengths, default=-np.inf), 6)

    units = _Units(loss_unit, metric.root, float(by_side.table["value"].sum()))
    table = pl.concat(
        [pl.DataFrame(schema=_TABLE), *(_levels(split, units) for split in sorted(splits, key=rank))]
    )
    return Change(
        _overall(by_side, diff, level),
        table.group_by("feature", maintain_order=True).agg(pl.sum("mix", "within")),
        table,
        [_cause(each, units) for each in sorted(causes, key=lambda each: -abs(each.amount))[:_MOST_CAUSES]],
        bool(likely) and not causes,
        sides.names,
        metric,
        _shift(by_side.table),
        (others[0], tuple(by_side.table["second"])) if others else None,
        Target.of(cases),
        level,
        {str(label): reason for label, reason in {**survey.skipped, **restating}.items()},
        not cases.layout.weighted and by_side.table["mean_size"].eq(1).all(),
        (*by_side.notices, *survey.cases.notices),
    )


class _Units(NamedTuple):
    """Turns a scaled `loss / size` back into the metric."""

    unit: float
    root: bool
    sum_of_sides: float

    def value(self, mean: Array) -> Array:
        return np.sqrt(self.unit * mean) if self.root else self.unit * mean

    @property
    def of_change(self) -> float:
        """The factor for a change. For a root it uses b − a = (b² − a²) / (a + b)."""
        return self.unit / self.sum_of_sides if self.root and self.sum_of_sides else self.unit


def _scored_rows(cases: Cases) -> Cases:
    cases = with_scales(audited(cases.pooled()), cases.losses)
    if (model := one_model("explain_change", cases)) is None:
        raise ErrframeValueError("A change needs scored rows, and there are none.")
    cases = cases.only(model)
    mask = cases.layout.models[0].mask
    return cases if mask is None else cases.filter(pl.col(mask))


def _require_values(by_side: Scores[Cases], sides: Sides) -> None:
    for name, value in zip(sides.names, by_side.table["value"], strict=True):
        if value is None:
            why = " ".join(by_side.notices) or "Its weights or its divisor are zero there."
            raise ErrframeValueError(f"{by_side.metrics['value'].name} has no value in {name}. {why}")


def _near_one(cases: Cases, by_side: pl.DataFrame) -> tuple[Cases, float]:
    """Scale losses, sizes and weights to near one, so that squares fit, and give the unit of loss / size."""
    loss, size = (max(by_side[name]) or 1.0 for name in ("mean_loss", "mean_size"))
    scaled = {"loss": pl.col("loss") / loss, "size": pl.col("size") / size}
    if cases.layout.weighted:
        scaled["weight"] = pl.col("weight") / max(by_side["weight"] / by_side["n"])
    return cases.with_columns(**scaled), loss / size


def _features(
    survey: Survey, sample: pl.DataFrame, sides: Sides, over: Over, *, named: bool
) -> tuple[list[Feature], dict[Any, str]]:
    """The features to split by, and why the survey's others are left out."""
    if named:
        return survey.features(), {}
    features, restating = [], {}
    for feature in survey.features():
        value = feature.levels.value
        values = sample.select(value.fill_nan(None) if feature.levels.ordered else value).to_series()
        if survey.cases.request.frame.same(feature.label, over.column.label):
            continue
        if restates_side(values, sample["after"], sides, ordered=feature.levels.ordered):
            restating[feature.label] = "restates `over`" if feature.kind == "time" else NOTHING_IN_COMMON
        else:
            features.append(feature)
    # Dates have no size. Otherwise it is taken before any logarithm, as the user knows it.
    cases = survey.cases
    columns = cases.layout.models[0].prediction.columns
    name = cases.layout.models[0].column("point") or columns[len(columns) // 2]
    predictions = sample[name if cases.numbers.score_on == "raw" else as_raw(name)]
    if not cases.numbers.are_times and len(seen := predictions.unique()) > 1:
        label = free_label("prediction", [feature.label for feature in features])
        features.append(
            Feature("prediction", label, "number", levels.of_numbers(predictions, seen, levels.ROUND))
        )
    return features, restating


def _overall(by_side: Scores[Cases], diff: Difference, level: float) -> pl.DataFrame:
    table, metric = by_side.table, by_side.metrics["value"]
    before, after = table["value"]
    worse_by = table.select(metric.badness(pl.col("value")).diff()).item(1, 0)
    if diff.low is None or diff.high is None or diff.p is None or diff.p >= 1 - level:
        verdict = "unclear"
    elif (
        (before - metric.target) * (after - metric.target) < 0
        and metric.goal == "zero"
        and abs(worse_by) < (diff.high - diff.low) / 2
    ):
        verdict = "unclear"  # it crossed its target, and is about as far from it
    elif "second" in table and (table["second"].diff()[1] or 0) * worse_by < 0:
        verdict = "split"
    else:
        verdict = "worse" if worse_by > 0 else "better"
    values = {"before": before, "after": after, "diff": after - before, **diff._asdict()}
    counts = {"n_before": table["n"][0], "n_after": table["n"][1]}
    return pl.DataFrame(
        [counts | values | {"verdict": verdict}], schema_overrides=dict.fromkeys(values, pl.Float64)
    )


def _shift(by_side: pl.DataFrame) -> Pair | None:
    """MSE is the variance plus the squared bias, so the bias has an exact part in a change of it."""
    if "bias" not in by_side:
        return None
    changes = by_side.select(pl.col("value", "mse").diff(), pl.col("bias").pow(2).diff())
    of_loss, of_mse, of_bias = changes.row(1)
    before, after = by_side["bias"]
    return (before, after) if of_loss * of_mse > 0 and of_bias / of_mse > 0.5 else None


def _levels(split: Split, units: _Units) -> pl.DataFrame:
    sums = split.sums
    values = units.value(np.where(sums.size != 0, sums.means, np.nan))
    mix, within = units.of_change * sums.mix + 0.0, units.of_change * sums.within + 0.0
    names = split.feature.levels.names()
    columns = [
        [str(split.feature.label)] * len(names),
        names,
        *sums.rows,
        *values,
        mix,
        within,
        mix + within,
    ]
    table = pl.DataFrame(dict(zip(_TABLE, columns, strict=True)), schema=_TABLE)
    return table.filter(pl.col("n_before") + pl.col("n_after") > 0).fill_nan(None)


def _cause(found: Candidate, units: _Units) -> Cause:
    sums, feature = found.split.sums, found.split.feature
    weights = sums.size if found.kind == "mix" else np.tile(like_for_like_weights(sums), (2, 1))

    def metric_of(group: Array) -> Pair:
        totals = weights @ group
        before, after = units.value(
            np.where(totals != 0, safe_ratio((weights * sums.means) @ group, totals), np.nan)
        )
        return float(before), float(after)

    share_before, share_after = sums.shares @ found.group
    return Cause(
        found.kind,
        str(feature.label),
        feature.levels.describe(str(feature.label), found.start, found.stop),
        units.of_change * found.amount,
        (float(share_before), float(share_after)),
        metric_of(found.group),
        metric_of(1 - found.group),
    )
