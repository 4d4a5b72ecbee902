"""A metric as Σ loss / Σ size over rows, or the root of that: the form whose change can be split exactly."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from operator import add

import numpy as np
import polars as pl

from errframe._engine.plan import Plan
from errframe._input.cases import Cases
from errframe._methods.losses.terms import gradient_of, terms_of, traced
from errframe.exceptions import ErrframeValueError
from errframe.metrics import Estimate, Metric


def with_loss_and_size(cases: Cases, metric: Metric) -> Cases:
    """Audited cases of one model, with each row's `loss` and `size`, before any weights.

    The form is found from the metric's formula, so a new metric needs nothing more to be explained.
    """
    estimate, view, plan = traced(cases, metric)
    if estimate.gradient is not None and not plan.fixed:
        keys, terms = list(gradient_of(estimate)), terms_of(estimate)
        means = [Estimate(pl.col(view.total(key)), {key: pl.lit(1.0)}) for key in keys]
        trials = _trials(plan, view.total(), [view.total(key) for key in keys])
        value = estimate * estimate if metric.root else estimate
        for size, mean_size in [(pl.lit(1.0), Estimate(pl.lit(1.0), {})), *zip(terms, means, strict=True)]:
            if (line := _as_line(value * mean_size, means, trials)) is not None:
                intercept, *slopes = line
                parts = [slope * term for slope, term in zip(slopes, terms, strict=True) if slope]
                loss = reduce(add, parts, pl.lit(intercept))
                return cases.with_columns(**plan.atoms).with_columns(loss=loss, size=size)
    raise ErrframeValueError(
        f"A change in {metric.name} cannot be split among rows. Use a metric that is a mean, the root of "
        "one, or a ratio of sums, such as 'mae', 'rmse' or 'wape'."
    )


def _trials(plan: Plan, weight: str, sums: Sequence[str]) -> pl.DataFrame:
    """Three made-up tables of sums to evaluate a formula on.

    The weight is one, so that each sum is also a mean. Counts of refused rows are zero.
    """
    rng = np.random.default_rng(0)
    columns = {name: np.zeros(3) for name in plan.statistics} | {weight: np.ones(3)}
    return pl.DataFrame(columns | {name: rng.uniform(0.1, 0.9, 3) for name in sums})


def _as_line(value: Estimate, means: Sequence[Estimate], trials: pl.DataFrame) -> list[float] | None:
    """The intercept and the slope on each mean, if those are the same in every trial."""
    slopes = [gradient_of(value)[key] for mean in means for key in gradient_of(mean)]
    intercept = reduce(
        add, (-slope * mean.value for slope, mean in zip(slopes, means, strict=True)), value.value
    )
    columns = {f"line {i}": each.cast(pl.Float64) for i, each in enumerate([intercept, *slopes])}
    lines = trials.with_columns(**columns).select(*columns).to_numpy()
    rounding = 1e-12 * np.abs(lines).max()
    if not (np.abs(lines - lines[0]) <= rounding).all():
        return None
    return [float(each) if abs(each) > rounding else 0.0 for each in lines[0]]
