"""Score each model in each segment, with all its rows pooled."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import polars as pl

from errframe._engine import inference, passes
from errframe._engine.inference import Influence
from errframe._engine.lookup import sorted_by_key_hash
from errframe._engine.plan import Plan
from errframe._engine.scores import Scores
from errframe._engine.view import Stabilisation, View
from errframe._frames.rows import SMALL, computed, extended
from errframe._input.audit import audited, needs_audit
from errframe._input.models import Layout
from errframe._input.sample import Sample, SampleT
from errframe.exceptions import ErrframeValueError, counted
from errframe.metrics import Metric

# The one value that means something in a segment without scored rows.
UNCOVERED = Metric.derived(lambda s: s.uncovered())


@dataclass(frozen=True, eq=False)
class _Traced:
    """A plan, the formulas' values, each model's result columns from those, and what its intervals need."""

    plan: Plan
    values: dict[str, pl.Expr]
    columns: dict[str, list[pl.Expr]]
    influences: list[dict[str, Influence]]


def pooled(
    cases: SampleT, metrics: Mapping[str, Metric], infer: Collection[str] = (), horizon: int | None = None
) -> Scores[SampleT]:
    """As `measure`, without averaging over series.

    The rows are first taken to be clean, since a gap or a bad value shows in the sums. Only then
    are they audited and summed again.
    """
    if _starts_with_gaps(cases):
        cases = audited(cases)
    independent = not cases.cluster and cases.time is None

    def trace(*attempts: Stabilisation) -> _Traced:
        return _trace(cases.layout, tuple(metrics.items()), frozenset(infer), independent, attempts)

    attempts = [Stabilisation()]
    traced = trace(*attempts)
    summed = _for_passes(cases)
    table = passes.first_pass(traced.plan, summed)
    if needs_audit(cases) and _out_of_range(traced.plan, table):
        cases = audited(cases)
        if cases.layout.is_masked:
            traced, summed = trace(*attempts), _for_passes(cases)
            table = passes.first_pass(traced.plan, summed)
    while True:
        table = passes.completed(traced.plan, summed, table)
        for message in _messages(traced.plan, table, cases.layout, refuses=True):
            raise ErrframeValueError(message)
        stabilisation = attempts[-1]
        needed = Stabilisation(
            stabilisation.centred or _cancelled(traced.plan, table),
            stabilisation.scaled or _out_of_range(traced.plan, table),
        )
        if needed == stabilisation:
            break
        attempts.append(needed)
        traced = trace(*attempts)
    notices = (*cases.notices, *_messages(traced.plan, table, cases.layout, refuses=False))
    uncertainties = inference.uncertainties(traced.plan, traced.influences, summed, table, horizon)
    return Scores(cases, _stacked(traced, table, cases), metrics, uncertainties, notices)


@lru_cache(maxsize=64)
def _trace(
    layout: Layout,
    metrics: tuple[tuple[str, Metric], ...],
    infer: frozenset[str],
    independent: bool,
    attempts: tuple[Stabilisation, ...],
) -> _Traced:
    """Plan the latest attempt. It extends the plans of the earlier ones, so that their sums are reused."""
    *earlier, stabilisation = attempts
    plan = _trace(layout, metrics, infer, independent, tuple(earlier)).plan.copy() if earlier else Plan()
    influences, values = [], {}
    columns: dict[str, list[pl.Expr]] = defaultdict(list)
    for i, model in enumerate(layout.models):
        view = View(plan, layout, model, stabilisation, bool(infer))
        estimates = {name: metric(view) for name, metric in metrics}
        n, any_rows = pl.col(view.scored()), pl.col(view.total(degree=0)) > 0
        columns["n"].append(n)
        columns["dropped"].append(pl.col(plan.rows) - n)
        for name, metric in metrics:
            values[f"raw {i} {name}"] = estimates[name].value.cast(pl.Float64)
            value = pl.col(f"raw {i} {name}")
            defined = value.is_finite() if metric is UNCOVERED else value.is_finite() & any_rows
            columns[name].append(pl.when(defined).then(value.clip(*metric.bounds)))
        influences.append(
            {
                name: inference.influence(
                    view, estimates[name], independent=independent, skewed=metric.bounds[0] >= 0
                )
                for name, metric in metrics
                if name in infer and estimates[name].gradient is not None
            }
        )
        if not layout.is_masked and not earlier:
            view.expose_gaps()
    return _Traced(plan, values, columns, influences)


def _starts_with_gaps(cases: Sample) -> bool:
    """A glance that saves large frames with many gaps a wasted pass."""
    if not needs_audit(cases) or (cases.rows.height or 0) < 20 * SMALL:
        return False
    gap = (
        pl.col("y").is_nan() | ~pl.all_horizontal(m.prediction.is_present for m in cases.layout.models)
    ).any()
    return bool(cases.rows.reduce(lambda part: part.head(2000).select(gap)).item())


def _for_passes(cases: Sample) -> Sample:
    rows = sorted_by_key_hash(cases.rows, cases.keys)
    return cases if rows is cases.rows else replace(cases, rows=rows)


def _out_of_range(plan: Plan, table: pl.DataFrame) -> bool:
    """Whether any sum is not a number, or so large or small that higher powers may be lost."""
    sums = set(plan.names("sum"))
    size = np.abs([column.to_numpy() for column in table.get_columns() if column.name in sums])
    return not ((size < 1e100) & ((size > 1e-100) | (size == 0))).all()


def _cancelled(plan: Plan, table: pl.DataFrame) -> bool:
    return any(suspect.any() for suspect in computed(table, plan.suspects))


def _messages(plan: Plan, table: pl.DataFrame, layout: Layout, *, refuses: bool) -> list[str]:
    """The refusals, or else the notices, that some model's rows call for."""
    counts: dict[str, int] = {}
    for notice in plan.notices:
        if notice.refuses == refuses and table[notice.statistic].sum():
            count = table.select(layout.within_model(pl.col(notice.statistic).sum()).max()).item()
            counts[notice.message] = max(count, counts.get(notice.message, 0))
    return [message.replace("{rows}", counted(count)) for message, count in counts.items()]


def _stacked(traced: _Traced, table: pl.DataFrame, cases: Sample) -> pl.DataFrame:
    """One row for each segment and model, with the models of a segment side by side."""
    models = len(traced.influences)
    table = extended(table, traced.values)
    values = computed(table, [value for column in traced.columns.values() for value in column])
    columns = [
        pl.concat(values[i * models : (i + 1) * models]).alias(name) for i, name in enumerate(traced.columns)
    ]
    keys = [table[name] for name in cases.keys]
    if cases.layout.model_keys:
        return pl.DataFrame(keys + columns)
    segment, model = np.divmod(np.arange(table.height * models, dtype=np.uint32), models)
    if models > 1:
        keys = [key.gather(segment) for key in keys]
        columns = [column.gather(model * table.height + segment) for column in columns]
    return pl.DataFrame([*keys, pl.Series("model", model), *columns])
