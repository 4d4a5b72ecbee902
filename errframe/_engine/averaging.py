"""Means over series. Each series is scored on its own, and those scores are then pooled like rows.

A metric that combines others, as a skill or a difference does, is computed from the means of those.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, NamedTuple, cast

import polars as pl

from errframe._engine.inference import Wanted, time_columns
from errframe._engine.intervals import is_share
from errframe._engine.pooling import pooled
from errframe._engine.row_loss import linearised
from errframe._engine.scores import Scores
from errframe._frames.rows import LocalRows, Rows, stacked
from errframe._input.models import Layout
from errframe._input.sample import Average, Sample, SampleT
from errframe.exceptions import ErrframeValueError
from errframe.metrics import Estimate, Metric, Stats
from errframe.metrics.metric import Formula


class _Term(NamedTuple):
    """A score that each series gets."""

    metric: Metric
    of: Literal["model", "rival", "baseline"]

    def as_metric(self) -> Metric:
        metric = self.metric
        if self.of == "baseline":
            return replace(metric, name=f"base_{metric.name}", formula=lambda s: s.of_baseline(metric))
        return metric if self.of == "model" else replace(metric, formula=lambda s: metric(s.rival))


@dataclass(frozen=True)
class _Means:
    """The part of `Stats` that a combining metric uses, answered with means over series."""

    mean: Callable[[_Term], Estimate]
    of: Literal["model", "rival", "baseline"] = "model"

    @property
    def rival(self) -> _Means:
        return replace(self, of="rival")

    def score(self, metric: Metric) -> Estimate:
        return metric.formula(cast("Stats", self)) if metric.combines else self.mean(_Term(metric, self.of))

    def of_baseline(self, formula: Formula) -> Estimate:
        return formula(cast("Stats", replace(self, of="baseline")))


def is_averaged(metric: Metric, average: Average | None) -> bool:
    if average is None or metric.pools:
        return False
    return metric.is_scaled or not average.scaled_only


def averaged(cases: SampleT, metrics: Mapping[str, Metric], wanted: Wanted) -> Scores[SampleT]:
    """As `measure`. The series are the observations of any interval, and so are the periods of `time`."""
    average, infer = cast("Average", cases.average), bool(wanted.names)
    terms, _ = _stages(tuple(metrics.items()))
    by_series = cases.segmented([*cases.by, *average.series])
    each = pooled(by_series, terms | _weights(cases.layout.weighted, average.weighted), Wanted())
    cases = replace(each.cases, by=cases.by)
    # Where each segment is one series, there is nothing to average, and its test is about its own rows.
    is_by_series = (
        wanted.paired and cases.by and not each.table.select(*cases.by, "model").is_duplicated().any()
    )
    if each.table.is_empty() or is_by_series:
        return pooled(cases, metrics, wanted)
    _refuse_weights(each.table, cases, average)

    without_interval: frozenset[str] = frozenset()
    # The series' scores hide periods, clusters and row counts. An interval that needs those uses rows.
    is_dependent = cases.time is not None or cases.cluster not in ((), average.series)
    has_shares = any(is_share(metrics[name]) for name in wanted.names)
    if infer and (is_dependent or has_shares or (wanted.paired and cases.by)):
        rows, without_interval = _pseudo_values(each.cases, terms, average)
        observed = Sample(rows, Layout.of_scores(weighted=True), cases.by, cases.cluster or average.series)
        observed = replace(observed, time=cases.time)
    else:
        scored = pl.any_horizontal(pl.col(*terms).is_not_null())
        table = each.table.with_columns(scored=scored, weight=pl.col("most") if average.weighted else 1.0)
        layout = Layout.of_scores(weighted=average.weighted)
        observed = Sample(LocalRows.of(table), layout, cases.by)
    means = pooled(observed, _stages(tuple(metrics.items()), without_interval)[1], wanted)
    keys = [*cases.by, "model"]
    counts = each.table.group_by(keys).agg(pl.col("n", "dropped").sum()).sort(keys, nulls_last=True)
    table = means.table.with_columns(counts["n"], counts["dropped"])
    notices = _left_out(each, terms, average) or each.notices[len(cases.notices) :]
    return Scores(cases, table, means.metrics, means.uncertainties, (*cases.notices, *notices))


@lru_cache(maxsize=64)
def _stages(
    metrics: tuple[tuple[str, Metric], ...], without_interval: frozenset[str] = frozenset()
) -> tuple[dict[str, Metric], dict[str, Metric]]:
    """What to measure for each series, and the metrics as formulas over those scores.

    Args:
        without_interval: The names of the scores whose means can have no interval.
    """
    names: dict[_Term, str] = {}

    def register(term: _Term) -> Estimate:
        return Estimate(pl.col(names.setdefault(term, f"term{len(names)}")), {})

    def over_series(metric: Metric) -> Metric:
        def formula(s: Stats) -> Estimate:
            def mean(term: _Term) -> Estimate:
                score = pl.col(names[term])
                found = s.mean(score.fill_null(0.0)) / s.mean(score.is_not_null())
                return Estimate(found.value, None) if names[term] in without_interval else found

            return _Means(mean).score(metric)

        _Means(register).score(metric)
        return replace(metric, formula=formula, root=False, is_mean=False, combines=False)

    means = {name: over_series(metric) for name, metric in metrics}
    return {name: term.as_metric() for term, name in names.items()}, means


@lru_cache
def _weights(of_rows: bool, of_series: bool) -> dict[str, Metric]:
    """The range of the weights within each series, for `_refuse_weights`."""

    def ends(column: str, least: str, most: str) -> dict[str, Metric]:
        value = pl.col(column).fill_nan(-1.0)
        return {
            least: Metric.derived(lambda s: 0 - s.max(-value)),
            most: Metric.derived(lambda s: s.max(value)),
        }

    return (ends("weight", "lightest", "heaviest") if of_rows else {}) | (
        ends("average_weight", "least", "most") if of_series else {}
    )


def _refuse_weights(scores: pl.DataFrame, cases: Sample, average: Average) -> None:
    series = average.series
    if cases.layout.weighted:
        own = scores.group_by(series).agg(pl.min("lightest"), pl.max("heaviest")).drop_nulls("lightest")
        if own["lightest"].equals(own["heaviest"]) and own["lightest"].n_unique() > 1:
            raise ErrframeValueError(
                "`weight` is constant within each series, so it has no effect on a mean over series. "
                "To weigh the series themselves, pass the column as `average_weight`."
            )
    if average.weighted:
        own = scores.group_by(series).agg(pl.min("least"), pl.max("most")).drop_nulls("least")
        least, most = own["least"], own["most"]
        if bad := ((least < 0) | most.is_infinite() | (most - least > 1e-9 * most)).sum():
            raise ErrframeValueError(
                f"`average_weight` must hold one finite weight of zero or more for each series, but is "
                f"missing, negative or varying in {bad:,} of them."
            )


def _pseudo_values(
    by_series: Sample, terms: Mapping[str, Metric], average: Average
) -> tuple[Rows, frozenset[str]]:
    """Rows whose weighted means equal the means over series, and the terms that have no such rows.

    A period's shock reaches every series, which their scores alone cannot show.
    """
    layout = by_series.layout
    total = Metric.derived(lambda s: s.weight())
    flat = {f"flat {name}": _without_gradient(metric) for name, metric in terms.items()}
    rows, forms = linearised(by_series, {**terms, **flat, "total": total}, with_quantiles=True)
    weight = layout.weight
    if average.weighted:
        weight *= pl.col("average_weight")
    keys, selections = [*dict.fromkeys([*by_series.by, *by_series.cluster]), *time_columns(by_series)], []
    for i, (model, form) in enumerate(zip(layout.models, forms, strict=True)):
        values = {name: form.get(name, form[f"flat {name}"]).pseudo_value.fill_nan(None) for name in terms}
        counts = layout.counts(model)
        defined = pl.any_horizontal(value.is_not_null() for value in values.values())
        selections.append(
            values
            | {
                "model": layout.key_of(i),
                "scored": defined if counts is None else defined & counts,
                "weight": weight / form["total"].pseudo_value,
            }
        )
    return rows.pipe(stacked({key: pl.col(key) for key in keys}, selections)), frozenset(
        terms.keys() - forms[0].keys()
    )


def _without_gradient(metric: Metric) -> Metric:
    return Metric.derived(lambda s: Estimate(metric(s).value, {}))


def _left_out(each: Scores[SampleT], terms: Mapping[str, Metric], average: Average) -> tuple[str, ...]:
    scored = each.table.filter(pl.col("n") > 0)
    if not any(scored[name].has_nulls() for name in terms):
        return ()
    undefined = {name: pl.struct(average.series).filter(pl.col(name).is_null()).n_unique() for name in terms}
    most = scored.group_by("model").agg(**undefined).max().row(0, named=True)
    counts = {metric.name: most[name] for name, metric in terms.items() if most[name]}
    parts = ", ".join(f"{name} for {count:,}" for name, count in counts.items())
    return (f"The average leaves out the series where a metric is not defined: {parts} series.",)
