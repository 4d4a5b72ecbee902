"""Score each model in each segment, with all its rows pooled."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Generic

import numpy as np
import polars as pl

from errframe._engine import passes
from errframe._engine.inference import Inferred, Wanted, inferred
from errframe._engine.influence import Influence, count_non_zero, influence
from errframe._engine.lookup import sorted_by_key_hash
from errframe._engine.plan import Plan
from errframe._engine.scores import Scores
from errframe._engine.uncertainty import Array
from errframe._engine.view import Stabilisation, View
from errframe._frames.rows import SMALL, computed, is_small
from errframe._input.audit import audited, needs_audit
from errframe._input.models import Layout, Model
from errframe._input.sample import Sample, SampleT
from errframe.exceptions import ErrframeValueError, counted
from errframe.metrics import Metric

# The one value that means something in a segment without scored rows.
UNCOVERED = Metric.derived(lambda s: s.uncovered())
# Tracing and polars' planning grow faster than the number of models, so more than this go in batches.
_BATCH, _BATCH_WITH_INTERVALS = 128, 20


@dataclass(frozen=True, eq=False)
class _Traced:
    """A plan, and for each model what its results are read from.

    Attributes:
        values: Each metric's value, for one model after another.
        scored: The statistic that counts scored rows.
        counted: The statistic that counts those with a weight above zero.
    """

    plan: Plan
    values: list[pl.Expr]
    scored: list[str]
    counted: list[str]
    influences: list[dict[str, Influence]]


@dataclass(frozen=True, eq=False)
class _Batch(Generic[SampleT]):
    """The scores of some models.

    Attributes:
        segments: The keys of the segments.
        columns: `n`, `dropped` and each metric, with a row for each model.
        notices: The number of rows that each notice applies to.
    """

    cases: SampleT
    segments: list[pl.Series]
    columns: dict[str, Array]
    uncertainties: dict[str, Inferred]
    notices: dict[str, int]


def pooled(cases: SampleT, metrics: Mapping[str, Metric], wanted: Wanted) -> Scores[SampleT]:
    """As `measure`, without averaging over series."""
    models, size = cases.layout.models, _BATCH_WITH_INTERVALS if wanted.names else _BATCH
    # Models with unlike quantiles are scored on those that all share, which a batch would not know.
    if len(models) > size and len({model.prediction.levels for model in models}) == 1:
        cases = audited(cases)
        return _joined(cases, metrics, [_scored(batch, metrics, wanted) for batch in _batches(cases, size)])
    whole = _scored(audited(cases) if _head_has_gaps(cases) else cases, metrics, wanted)
    return _joined(whole.cases, metrics, [whole])


def _batches(cases: SampleT, size: int) -> Iterator[SampleT]:
    """A few models at a time, always under the same names, so that one traced plan serves them all."""
    if is_small(cases.rows):
        cases = replace(cases, rows=cases.rows.cached())
    for start in range(0, len(cases.layout.models), size):
        models, copies = list[Model](), dict[str, pl.Expr]()
        for i, model in enumerate(cases.layout.models[start : start + size]):
            prediction, mask = model.prediction.renamed(f"batched {i}"), model.mask
            copies |= zip(prediction.columns, map(pl.col, model.prediction.columns), strict=True)
            # A mask that all share keeps its name, so that the models share their sums of y too.
            if mask is not None and mask != cases.layout.models[0].mask:
                copies[mask := f"batched {i} scored"] = pl.col(str(model.mask))
            models.append(replace(model, prediction=prediction, mask=mask))
        yield replace(cases.with_columns(**copies), layout=replace(cases.layout, models=tuple(models)))


def _scored(cases: SampleT, metrics: Mapping[str, Metric], wanted: Wanted) -> _Batch[SampleT]:
    """Score one batch of models, with an audit and stabilisation only where the sums show a need.

    The rows are first summed as they are. A gap or a bad value shows in the sums, and only then are the
    rows audited and summed again.
    """
    by_row = wanted.needs_rows(cases)

    def trace(*attempts: Stabilisation) -> _Traced:
        return _trace(cases.layout, tuple(metrics.items()), wanted, by_row, attempts)

    attempts = [Stabilisation()]
    traced = trace(*attempts)
    summed = _in_fast_order(cases)
    table = passes.first_pass(traced.plan, summed)
    if needs_audit(cases) and _out_of_range(traced.plan, table):
        cases = audited(cases)
        if cases.layout.is_masked:
            traced, summed = trace(*attempts), _in_fast_order(cases)
            table = passes.first_pass(traced.plan, summed)
    while True:
        table = passes.completed(traced.plan, summed, table)
        for message in _messages(_notice_counts(traced.plan, table, cases.layout, refuses=True)):
            raise ErrframeValueError(message)
        found = computed(table, [*traced.values, *traced.plan.suspects])
        values, suspects = found[: len(traced.values)], found[len(traced.values) :]
        needed = Stabilisation(
            attempts[-1].centred or any(suspect.any() for suspect in suspects),
            attempts[-1].scaled or _out_of_range(traced.plan, table),
        )
        if needed == attempts[-1]:
            break
        attempts.append(needed)
        traced = trace(*attempts)
    columns = _columns(traced, table, metrics, values)
    return _Batch(
        cases,
        [table.get_column(key) for key in cases.keys],
        columns,
        inferred(traced.plan, traced.influences, columns, summed, table, wanted),
        _notice_counts(traced.plan, table, cases.layout, refuses=False),
    )


@lru_cache(maxsize=64)
def _trace(
    layout: Layout,
    metrics: tuple[tuple[str, Metric], ...],
    wanted: Wanted,
    by_row: bool,
    attempts: tuple[Stabilisation, ...],
) -> _Traced:
    """Plan the latest attempt. It extends the plans of the earlier ones, so that their sums are reused."""
    *earlier, stabilisation = attempts
    plan = _trace(layout, metrics, wanted, by_row, tuple(earlier)).plan.copy() if earlier else Plan()
    traced = _Traced(plan, [], [], [], [])
    for model in layout.models:
        view = View(plan, layout, model, stabilisation, bool(wanted.names))
        estimates = {name: metric(view) for name, metric in metrics}
        traced.values.extend(estimate.value.cast(pl.Float64) for estimate in estimates.values())
        traced.scored.append(view.scored())
        traced.counted.append(view.total(degree=0))
        traced.influences.append(
            {
                name: influence(view, metric, estimates[name], by_row=by_row)
                for name, metric in metrics
                if name in wanted.names and estimates[name].gradient is not None
            }
        )
        if not layout.is_masked and not earlier:
            view.expose_gaps()
    if wanted.paired and layout.rival is not None:
        count_non_zero(plan)
    return traced


def _head_has_gaps(cases: Sample) -> bool:
    """Whether a large frame's first rows have a gap. Auditing at once then saves a wasted pass."""
    if not needs_audit(cases) or (cases.rows.height or 0) < 20 * SMALL:
        return False
    gap = (
        pl.col("y").is_nan() | ~pl.all_horizontal(m.prediction.is_present for m in cases.layout.models)
    ).any()
    return bool(cases.rows.reduce(lambda part: part.head(2000).select(gap)).item())


def _in_fast_order(cases: Sample) -> Sample:
    rows = sorted_by_key_hash(cases.rows, cases.keys)
    return cases if rows is cases.rows else replace(cases, rows=rows)


def _out_of_range(plan: Plan, table: pl.DataFrame) -> bool:
    """Whether any sum is not a number, or so large or small that higher powers may be lost."""
    sums = set(plan.names("sum"))
    size = np.abs([column.to_numpy() for column in table.get_columns() if column.name in sums])
    return not ((size < 1e100) & ((size > 1e-100) | (size == 0))).all()


def _notice_counts(plan: Plan, table: pl.DataFrame, layout: Layout, *, refuses: bool) -> dict[str, int]:
    """For each refusal, or each notice, that applies: the most rows of one model that it applies to."""
    counts: dict[str, int] = {}
    for notice in plan.notices:
        if notice.refuses == refuses and table[notice.statistic].sum():
            count = table.select(layout.within_model(pl.col(notice.statistic).sum()).max()).item()
            counts[notice.message] = max(count, counts.get(notice.message, 0))
    return counts


def _messages(*batches: Mapping[str, int]) -> list[str]:
    most = {
        message: max(each.get(message, 0) for each in batches) for counts in batches for message in counts
    }
    return [message.replace("{rows}", counted(count)) for message, count in most.items()]


def _columns(
    traced: _Traced, table: pl.DataFrame, metrics: Mapping[str, Metric], values: Sequence[pl.Series]
) -> dict[str, Array]:
    n, any_rows = (
        np.array([table.get_column(name).to_numpy() for name in names])
        for names in (traced.scored, traced.counted)
    )
    columns = {"n": n, "dropped": table.get_column(traced.plan.rows).to_numpy() - n}
    for i, (name, metric) in enumerate(metrics.items()):
        value = np.array([each.to_numpy() for each in values[i :: len(metrics)]])
        defined = np.isfinite(value) if metric is UNCOVERED else np.isfinite(value) & (any_rows > 0)
        columns[name] = np.where(defined, value.clip(*metric.bounds), np.nan)
    return columns


def _joined(
    cases: SampleT, metrics: Mapping[str, Metric], batches: Sequence[_Batch[SampleT]]
) -> Scores[SampleT]:
    """One row for each segment and model, with the models of a segment side by side."""
    first, models = batches[0], len(cases.layout.models)
    height = first.columns["n"].shape[1]
    keys = cases.layout.keys_of_scores(first.segments, height)
    segment, model = np.divmod(np.arange(height * models, dtype=np.uint32), models)
    columns = [
        pl.Series(name, np.vstack([batch.columns[name] for batch in batches]).T.ravel(), nan_to_null=True)
        for name in first.columns
    ]
    uncertainties = {
        name: Inferred.stacked([batch.uncertainties[name] for batch in batches]).take(
            model * height + segment
        )
        for name in first.uncertainties
    }
    notices = (*cases.notices, *_messages(*(batch.notices for batch in batches)))
    return Scores(cases, pl.DataFrame([*keys, *columns]), metrics, uncertainties, notices)
