"""find_segments: where one model is unusually bad."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from errframe._engine.measure import measure
from errframe._input.cases import Cases
from errframe._input.scales import with_scales
from errframe._methods.features import Survey
from errframe._methods.features.levels import FINE
from errframe._methods.losses.terms import LossTerms, is_coverage, loss_terms
from errframe._methods.search.conditions import Segment, described, holds, refuse_many_pairs
from errframe._methods.search.confirmation import SegmentSums
from errframe._methods.search.expected_loss import WEAK_LIFT, ExpectedLoss
from errframe._methods.search.growth import Growth
from errframe._methods.search.stages import Outcome, Settings, searched
from errframe._verbs.result import Target
from errframe.exceptions import ErrframeValueError
from errframe.metrics import Metric

__all__ = ["Settings", "WeakSegments", "find_segments"]

_NUMBERS = ("row_share", "error_share", "value", "rest", "expected")


@dataclass(frozen=True, eq=False)
class WeakSegments:
    """What a search found. It holds nothing of the frame.

    Attributes:
        table: `segment`, `n`, `row_share`, `error_share`, `value`, `rest`, `expected`, then `lift` or, for
            a metric that can be negative, `diff`, and `p`. The largest excess error is first.
        conditions: Which rows of the cases each segment holds.
        overall: The metric on all `rows`. None if it is not defined.
        rival: The name of the model whose value is `expected`, in a list, if there is one.
        by_size: `expected` allows for the size of the predictions.
        by_weight: It also allows for the noise in rows of little weight.
        has_zero: A miss can be told in per cent of y.
        tried: How many candidates were scored.
    """

    table: pl.DataFrame
    conditions: Sequence[pl.Expr]
    metric: Metric
    settings: Settings
    overall: float | None
    rows: int
    rival: Sequence[Hashable]
    target: Target
    by_size: bool
    by_weight: bool
    has_zero: bool
    growth: Growth
    tried: int
    skipped: Mapping[Hashable, str]
    notices: Sequence[str]

    @property
    def alike(self) -> str:
        """What the rows behind `expected` have in common with a segment's, if it goes by size."""
        return "predictions and weights" if self.by_weight else "predictions"


def find_segments(survey: Survey, settings: Settings, metric: Metric | None = None) -> WeakSegments:
    """Search the survey of one model, against any rival. The metric is the call's by default."""
    metric = metric or survey.cases.losses[0]
    cases, sample = (with_scales(each, [metric]) for each in (survey.cases, survey.sample))
    survey = replace(survey, cases=cases, sample=sample)
    sample, rival = sample.scored(), cases.layout.rival
    is_two_sided = metric.goal == "zero" and not is_coverage(metric)
    if rival is not None and is_two_sided:
        raise ErrframeValueError(
            f"`against` needs a loss that can be compared row by row, which {metric.name} is not. "
            "Use one such as 'mae'."
        )
    features = survey.features(replace(FINE, rare=settings.min_rows))
    if settings.depth > 1:
        refuse_many_pairs(features)
    loss = loss_terms(sample, metric)
    scores = measure(cases, {"value": metric})
    overall, rows = scores.table.select("value", "n").row(0)

    outcome = Outcome()
    if loss is not None and overall is not None:
        outcome = searched(survey, features, metric, loss, rows, settings)
    can_be_negative = is_two_sided or (loss is not None and loss.signed is not None)
    numbers = (*_NUMBERS, "diff" if can_be_negative else "lift", "p")
    schema = {"segment": pl.String, "n": pl.Int64} | dict.fromkeys(numbers, pl.Float64)
    findings = _findings(cases, metric, outcome, settings)
    growth = Growth() if outcome.expectation is None else outcome.expectation.growth
    if metric.name in ("mae", "mse", "rmse"):
        growth = replace(growth, loss_ratio=None)  # it would only repeat how the miss grows
    y = pl.col("y")
    has_one_sign = sample.rows.reduce(lambda part: part.select((y >= 0).all() | (y <= 0).all())).item()
    return WeakSegments(
        table=pl.DataFrame(
            [[row[name] for name in schema] for row in findings.values()], schema, orient="row"
        ),
        conditions=[holds(segment) for segment in findings],
        metric=metric,
        settings=settings,
        overall=overall,
        rows=rows,
        rival=[] if rival is None else [rival.name],
        target=Target.of(cases),
        by_size=outcome.expectation is not None and outcome.expectation.by_size,
        by_weight=outcome.expectation is not None and outcome.expectation.by_weight,
        has_zero=has_one_sign and not cases.numbers.are_times,
        growth=growth,
        tried=outcome.tried,
        skipped=survey.skipped,
        notices=scores.notices,
    )


def _findings(
    cases: Cases, metric: Metric, outcome: Outcome, settings: Settings
) -> dict[Segment, dict[str, Any]]:
    """The confirmed segments that are weak on all rows too, in order, each with its row of the table."""
    expectation, holdout = outcome.expectation, outcome.holdout
    if expectation is None or holdout is None:
        return {}
    rows = {
        each: _row(cases, each, metric, expectation, holdout.whole) | {"p": p}
        for each, p in outcome.found.items()
    }
    weak = [segment for segment, row in rows.items() if _is_weak(row, metric, expectation.loss, settings)]
    weak.sort(key=lambda segment: -rows[segment]["excess"])
    return {segment: rows[segment] for segment in holdout.distinct(weak, 1 - settings.level)[: settings.n]}


def _row(
    cases: Cases, segment: Segment, metric: Metric, expectation: ExpectedLoss, cells: SegmentSums
) -> dict[str, Any]:
    """A finding's numbers, on all rows. It takes a pass."""
    measured = {"value": metric}
    if cases.layout.rival is not None:
        measured["rival"] = Metric.combined(lambda s: metric(s.rival))
    sides = measure(cases.segmented(["inside"], inside=holds(segment)), measured).table
    rest, own = sides.iter_rows(named=True)
    flags, names = cells.inside(segment), ["weight", *expectation.summed]
    inside, outside = ({name: cells.sum(name, side) for name in names} for side in (flags, ~flags))
    value, expected = own["value"], own.get("rival")
    if cases.layout.rival is None and rest["value"] is not None:
        ideal = expectation.loss.ideal
        expected = ideal + (rest["value"] - ideal) * expectation.expected_ratio(inside, outside)
        if is_coverage(metric):
            expected = min(expected, metric.target)
    is_known = value is not None and expected is not None
    return {
        "segment": described(segment),
        "n": own["n"],
        "row_share": own["n"] / (own["n"] + rest["n"]),
        "error_share": inside["term0"] / ((inside["term0"] + outside["term0"]) or 1.0),
        "value": value,
        "rest": rest["value"],
        "expected": expected,
        "lift": value / expected if is_known and expected else None,
        "diff": value - expected if is_known else None,
        # Rounded, so that the last bits of a sum cannot break a tie.
        "excess": float(f"{inside['weight'] * abs(value - expected):.9g}") if is_known else None,
    }


def _is_weak(row: Mapping[str, Any], metric: Metric, loss: LossTerms, settings: Settings) -> bool:
    if row["diff"] is None:
        return False
    if loss.signed is not None and metric.goal != "zero":
        return bool(row["diff"] > 0 if metric.goal == "min" else row["diff"] < 0)
    own, expected = (abs(row[name] - loss.ideal) for name in ("value", "expected"))
    return bool(own >= WEAK_LIFT * expected if settings.adjust else own > expected)
