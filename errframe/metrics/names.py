"""From what a user writes to the metric that it means."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import cast

import polars as pl

from errframe.exceptions import ErrframeTypeError, ErrframeValueError, suggestion
from errframe.metrics import catalogue, quantile_scores
from errframe.metrics.catalogue import mae, percentile, skill
from errframe.metrics.estimate import Estimate
from errframe.metrics.metric import ANY, NOT_NEGATIVE, Metric, Stats

MetricLike = str | Metric
NAMED = (*catalogue.NAMED, *quantile_scores.OF_QUANTILES)
WITH_ARGUMENT = (*catalogue.WITH_ARGUMENT, quantile_scores.below(0.9))
_BY_NAME = {metric.name: metric for metric in NAMED}


def base(metric: MetricLike) -> Metric:
    """The baseline's value of a metric. The name `"base_mae"` stands for `base("mae")`."""
    own = resolve(metric)
    return replace(
        own,
        name=f"base_{own.name}",
        formula=lambda s: s.of_baseline(own),
        doc="of the baseline",
        is_mean=False,
        combines=True,
    )


def rel(metric: MetricLike) -> Metric:
    """A metric over the baseline's value of it. The name `"rel_mae"` stands for `rel("mae")`."""
    own = resolve(metric)
    is_size = own.bounds[0] >= 0

    def formula(s: Stats) -> Estimate:
        divisor = s.of_baseline(own)
        if own.unit_power is not None and not (is_size and own.goal):
            # The bias and R² of a mean baseline are zero up to rounding, so a tiny divisor gives null.
            divisor = divisor.where(divisor.value.abs() > 1e-9 * s.of_baseline(mae).value ** own.unit_power)
        return own(s) / divisor

    # A divisor that can be negative would turn the direction round.
    goal = None if own.target or (own.goal == "max" and not is_size) else own.goal
    bounds = NOT_NEGATIVE if is_size else ANY
    name, doc = f"rel_{own.name}", f"{own.name} / base_{own.name}"
    return replace(
        own,
        name=name,
        formula=formula,
        doc=doc,
        unit_power=0,
        goal=goal,
        bounds=bounds,
        is_mean=False,
        target=0.0,
        combines=True,
    )


@lru_cache(maxsize=32)
def skill_on(loss: Metric) -> Metric:
    """The share of the baseline's loss that the model removes."""
    return replace(
        skill,
        formula=lambda s: 1 - loss(s) / s.of_baseline(loss),
        doc=f"1 − {loss.name} / base_{loss.name}",
        needs_zero=loss.needs_zero,
        scales=loss.scales,
    )


def resolve(metric: MetricLike) -> Metric:
    """The metric for a name or an object."""
    if isinstance(metric, str):
        return _named(metric)
    if isinstance(metric, Metric):
        # Plans are cached by identity, and a user's loss may read variables that have changed since.
        return replace(metric)
    hint = f" Call it: ef.metrics.{metric.__name__}(...)." if _is_factory(metric) else ""
    raise ErrframeTypeError(
        f"A metric is a name such as 'mae' or an object from ef.metrics, not {metric!r}."
        + (hint or " Wrap a function of your own in ef.metrics.loss.")
    )


def resolve_directed(metric: MetricLike) -> Metric:
    """The metric, which must be one that says which model is better."""
    found = resolve(metric)
    if found.goal is None:
        raise ErrframeValueError(
            f"{found.name} has no direction: it describes errors, but does not say which model is better. "
            "Use a metric such as 'mae' or 'rmse'."
        )
    return found


def resolve_all(metrics: MetricLike | Sequence[MetricLike]) -> list[Metric]:
    """The metrics for one name or object, or for a list of them.

    Those that differ only in their argument take it into their names: `pinball_0.1`, `pinball_0.9`.
    """
    several = isinstance(metrics, Sequence) and not isinstance(metrics, str)
    found = [resolve(metric) for metric in cast("Sequence[MetricLike]", metrics if several else [metrics])]
    for name in {metric.name for metric in found}:
        if len({metric.argument for metric in found if metric.name == name}) > 1:
            found = [_with_argument(metric) if metric.name == name else metric for metric in found]
    names = [metric.name for metric in found]
    for name in names:
        if names.count(name) > 1:
            raise ErrframeValueError(f"Two metrics are named {name!r}. Drop one, or rename it with .alias().")
    return found


def _with_argument(metric: Metric) -> Metric:
    return metric.alias(f"{metric.name}_{metric.argument}") if metric.argument else metric


def _is_factory(metric: object) -> bool:
    return callable(metric) and getattr(metric, "__module__", "").startswith("errframe.")


@lru_cache(maxsize=256)
def _named(name: str) -> Metric:
    prefix, _, rest = name.partition("_")
    if name in _BY_NAME:
        return _BY_NAME[name]
    if re.fullmatch(r"p\d+(\.\d+)?", name):
        return percentile(float(name[1:])).alias(name)
    if match := re.fullmatch(rf"({'|'.join(quantile_scores.OF_INTERVAL)})(\d+(\.\d+)?)", name):
        return quantile_scores.OF_INTERVAL[match[1]](float(match[2])).alias(name)
    if prefix in ("base", "rel") and rest:
        return base(rest) if prefix == "base" else rel(rest)
    if name in (metric.name for metric in WITH_ARGUMENT):
        raise ErrframeValueError(f"The metric {name!r} needs an argument: pass ef.metrics.{name}(...).")
    known = [metric.name for metric in NAMED + WITH_ARGUMENT]
    raise ErrframeValueError(
        f"There is no metric {name!r}. {suggestion(name, known)} ef.metrics.catalog() lists them all."
    )


def _goal_text(metric: Metric) -> str | None:
    return f"{metric.target:g}" if metric.target else metric.goal


def catalog() -> pl.DataFrame:
    """Every metric, with its formula (r = y − pred), the power of y's unit that it is in, and its goal.

    Examples:
        >>> ef.metrics.catalog().row(1, named=True)
        {'name': 'mse', 'formula': 'mean r²', 'unit_power': 2.0, 'goal': 'min'}
    """
    return pl.DataFrame(
        [
            (m.name, m.doc, None if m.name == "tweedie" else m.unit_power, _goal_text(m))
            for m in NAMED + WITH_ARGUMENT
        ],
        schema={"name": pl.String, "formula": pl.String, "unit_power": pl.Float64, "goal": pl.String},
        orient="row",
    )
