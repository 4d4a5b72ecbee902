"""Score each model in each segment. Every verb's numbers come from here."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import polars as pl

from errframe._core import inference, passes
from errframe._core.audit import audited
from errframe._core.cases import Cases, Layout
from errframe._core.inference import Influence
from errframe._core.plan import Plan
from errframe._core.scores import Scores
from errframe._core.view import Care, View
from errframe._frames.rows import SMALL
from errframe.exceptions import ErrframeValueError, counted, warn
from errframe.metrics import Metric

# The one value that means something in a segment without scored rows.
UNCOVERED = Metric.derived(lambda s: s.uncovered())


@dataclass(frozen=True, eq=False)
class _Traced:
    """A plan, and for each model its result columns and what their intervals need."""

    plan: Plan
    columns: list[list[pl.Expr]]
    influences: list[dict[str, Influence]]


def measure(
    cases: Cases,
    metrics: Mapping[str, Metric],
    *,
    infer: Collection[str] = (),
    horizon: int | None = None,
    quiet: bool = False,
) -> Scores:
    """Compute metrics, under the given internal names.

    The rows are first taken to be clean, since a gap or a bad value shows in the sums. Only then
    are they audited and summed again.

    Args:
        infer: The names that need a standard error. Those that cannot have one are passed over.
        horizon: Use the Diebold–Mariano variance for `time`.
        quiet: Leave out the metrics' warnings, for a caller that has given them already.
    """
    if _starts_with_gaps(cases):
        cases = audited(cases)
    care, independent = Care(), not cases.cluster and cases.time is None
    while True:
        traced = _trace(cases.layout, tuple(metrics.items()), frozenset(infer), independent, care)
        run = passes.run(traced.plan, cases)
        if not cases.audited and _out_of_range(traced.plan, next(run)):
            cases = audited(cases)
            continue
        *_, table = run
        _give_notices(traced.plan, table, cases.layout, refuses=True)
        needed = Care(
            care.centred or _cancelled(traced.plan, table), care.scaled or _out_of_range(traced.plan, table)
        )
        if needed == care:
            break
        care = needed
    if not quiet:
        _give_notices(traced.plan, table, cases.layout, refuses=False)
    spreads = inference.spreads(traced.plan, traced.influences, cases, table, horizon)
    return Scores(cases, _stacked(traced, table, cases), metrics, spreads)


@lru_cache(maxsize=64)
def _trace(
    layout: Layout,
    metrics: tuple[tuple[str, Metric], ...],
    infer: frozenset[str],
    independent: bool,
    care: Care,
) -> _Traced:
    plan, columns, influences = Plan(), [], []
    for model, pred in enumerate(layout.preds):
        view = View(plan, layout, model, pl.col(pred), care, bool(infer))
        estimates = {name: metric(view) for name, metric in metrics}
        n = pl.col(view.scored())
        values = [
            pl.when(estimates[name].value.is_finite() & (metric is UNCOVERED or view.count().value > 0))
            .then(estimates[name].value.cast(pl.Float64).clip(*metric.bounds))
            .alias(name)
            for name, metric in metrics
        ]
        columns.append([n.alias("n"), (pl.col(plan.rows) - n).alias("dropped"), *values])
        influences.append(
            {
                name: inference.influence(
                    view, estimates[name], independent=independent, skewed=metric.bounds[0] >= 0
                )
                for name, metric in metrics
                if name in infer and estimates[name].gradient is not None
            }
        )
        if layout.masks is None and not care.scaled:
            for other in [pred, *["baseline"] * layout.has_baseline, *["rival"] * layout.has_rival]:
                replace(view, pred=pl.col(other)).probe()
    return _Traced(plan, columns, influences)


def _starts_with_gaps(cases: Cases) -> bool:
    """A glance that saves large frames with many gaps a wasted pass."""
    if cases.audited or (cases.rows.height or 0) < 20 * SMALL:
        return False
    gap = pl.any_horizontal(pl.col("y", *cases.layout.preds).is_nan()).any()
    return bool(cases.rows.reduce(lambda part: part.head(2000).select(gap)).item())


def _out_of_range(plan: Plan, table: pl.DataFrame) -> bool:
    """Whether any sum is not a number, or so large or small that higher powers may be lost."""
    for name in plan.names("sum"):
        if name in table and table[name].dtype == pl.Float64:
            size = np.abs(table[name].to_numpy())
            if not ((size < 1e100) & ((size > 1e-100) | (size == 0))).all():
                return True
    return False


def _cancelled(plan: Plan, table: pl.DataFrame) -> bool:
    return bool(plan.suspects) and bool(table.select(pl.any_horizontal(plan.suspects).any()).item())


def _give_notices(plan: Plan, table: pl.DataFrame, layout: Layout, *, refuses: bool) -> None:
    counts: dict[str, int] = {}
    for notice in plan.notices:
        if notice.refuses == refuses:
            rows = pl.col(notice.statistic).sum()
            count = table.select((rows.over("model") if layout.long else rows).max()).item() or 0
            counts[notice.message] = max(count, counts.get(notice.message, 0))
    for message in (message.format(rows=counted(count)) for message, count in counts.items() if count):
        if refuses:
            raise ErrframeValueError(message)
        warn(message)


def _stacked(traced: _Traced, table: pl.DataFrame, cases: Cases) -> pl.DataFrame:
    """One row for each segment and model, with the models of a segment side by side."""
    parts = [
        table.select(
            *cases.keys, *([] if cases.layout.long else [pl.lit(model, pl.UInt32).alias("model")]), *columns
        )
        for model, columns in enumerate(traced.columns)
    ]
    if len(parts) == 1:
        return parts[0]
    return pl.concat(parts)[np.arange(table.height * len(parts)).reshape(len(parts), -1).T.ravel()]
