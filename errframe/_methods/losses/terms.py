"""A metric as values on each row, so that sums of them can tell where it is bad."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import mul
from typing import cast

import polars as pl

from errframe._engine import passes
from errframe._engine.plan import Plan, Product
from errframe._engine.view import View
from errframe._input.cases import Cases
from errframe.exceptions import ErrframeValueError
from errframe.metrics import Metric, mae
from errframe.metrics.estimate import Estimate


@dataclass(frozen=True, eq=False)
class LossTerms:
    """How far a metric is from `ideal`, as the product of the means of some terms, each to a power.

    RMSE is r² to the power ½, and WAPE is |r| over |y|. A metric that can be negative, such as the bias,
    is no such product. It is then the mean of `signed`, and the one term is the size of that.

    Attributes:
        atoms: The columns that the terms read.
        rival: The rival's value of `signed` or, without that, of the first term.
    """

    atoms: Mapping[str, pl.Expr]
    terms: Sequence[pl.Expr]
    powers: Sequence[float]
    ideal: float
    signed: pl.Expr | None = None
    rival: pl.Expr | None = None


def loss_terms(sample: Cases, metric: Metric) -> LossTerms | None:
    """The metric's terms for the one model of a sample. None if it is undefined or already ideal there."""
    estimate, view, plan = traced(sample, metric)
    if not _is_of_rows(estimate, plan):
        raise ErrframeValueError(
            f"find_segments needs a metric that is built from each row's own loss, but {metric.name} "
            "rests on its segment's size, spread, quantiles or mean. Use one such as 'mae', 'rmse' or 'wape'."
        )
    terms, theirs = terms_of(estimate), terms_of(metric(view.rival)) if sample.layout.rival else None
    gradient = gradient_of(estimate)
    numbers = [
        estimate.value,
        *gradient.values(),
        *(pl.col(view.total(key)) / pl.col(view.total()) for key in gradient),
    ]
    found = passes.first_pass(plan, sample.segmented()).select(
        each.alias(str(i)) for i, each in enumerate(numbers)
    )
    value, *rest = (math.nan if each is None else each for each in found.row(0))
    slopes, means = rest[: len(terms)], rest[len(terms) :]
    if not terms or not all(map(math.isfinite, [value, *rest])):
        return None

    is_share = counts_hits(metric)
    ideal = metric.bounds[1] if is_share or metric.goal == "max" else metric.target
    if is_share:
        return LossTerms(
            plan.atoms, [1 - terms[0]], [1.0], ideal, rival=None if theirs is None else 1 - theirs[0]
        )
    lowest = sample.rows.reduce(lambda part: part.with_columns(**plan.atoms).select(terms[0].min())).item()
    if metric.goal != "zero" and math.isfinite(ideal) and lowest >= 0:
        if value == ideal and theirs is None:
            return None
        powers = [
            slope * mean / (value - ideal) if value != ideal else 1.0
            for slope, mean in zip(slopes, means, strict=True)
        ]
        return LossTerms(plan.atoms, terms, powers, ideal, rival=None if theirs is None else theirs[0])

    def linear(each: Sequence[pl.Expr]) -> pl.Expr:
        changes = pl.sum_horizontal(
            s * (term - mean) for s, term, mean in zip(slopes, each, means, strict=True)
        )
        if metric.goal != "zero":
            return metric.badness(changes)
        # A ratio's overall miss is shared among the rows in proportion to their parts of the divisor.
        return changes + (value - ideal) * (each[1] / means[1] if len(each) > 1 else 1.0)

    signed, scales = linear(terms), metric.goal == "zero" and len(terms) == 1
    return LossTerms(
        plan.atoms,
        [signed.abs()],
        [float(scales)],
        metric.target,
        signed,
        None if theirs is None else linear(theirs),
    )


def is_of_rows(cases: Cases, metric: Metric) -> bool:
    """Whether the metric is built from each row's own loss, as `loss_terms` needs."""
    estimate, _, plan = traced(cases, metric)
    return _is_of_rows(estimate, plan)


def counts_hits(metric: Metric) -> bool:
    """Whether the metric is a share of hits, such as `within` or a coverage. Its loss is then a miss."""
    return metric.is_mean and metric.bounds == (0, 1) and (metric.goal == "max" or is_coverage(metric))


def is_coverage(metric: Metric) -> bool:
    return metric.name.startswith("coverage") and metric.goal == "zero"


def with_error(cases: Cases) -> Cases:
    """Audited cases with `error`: each row's weighted loss, summed over the models.

    It is the absolute error if the call's loss is not one of rows, or needs columns that were not read.
    """
    schema = cases.rows.schema
    for metric in (cases.losses[0], mae):
        plan = Plan()
        estimates = [metric(View(plan, cases.layout, model)) for model in cases.layout.models]
        is_read = all(scale.name in schema for scale in metric.scales)
        if is_read and all(_is_of_rows(estimate, plan) and estimate.gradient for estimate in estimates):
            break
    errors = [terms_of(estimate)[0].abs() for estimate in estimates]
    if counts_hits(metric):
        errors = [1 - error for error in errors]
    error = cases.layout.weighed(pl.sum_horizontal(errors))
    return cases.with_columns(**plan.atoms).with_columns(error=error.fill_nan(0.0))


def traced(cases: Cases, metric: Metric) -> tuple[Estimate, View, Plan]:
    """The metric's formula on the first model, with the plan that it filled. No row is read."""
    plan = Plan()
    view = View(plan, cases.layout, cases.layout.models[0])
    return metric(view), view, plan


def gradient_of(estimate: Estimate) -> Mapping[Product, pl.Expr]:
    """The derivative by each mean, for an estimate that is known to rest on means alone."""
    return cast("Mapping[Product, pl.Expr]", estimate.gradient)


def terms_of(estimate: Estimate) -> list[pl.Expr]:
    """The values on each row whose means the estimate rests on."""
    return [reduce(mul, (factor.expression() for factor in factors)) for factors in gradient_of(estimate)]


def _is_of_rows(estimate: Estimate, plan: Plan) -> bool:
    return estimate.gradient is not None and len(estimate.gradient) <= 2 and not plan.fixed
