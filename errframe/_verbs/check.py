"""check: a gate that a model must pass, overall and in each segment."""

import math
from functools import lru_cache
from numbers import Real
from typing import Any

import polars as pl

from errframe._engine.measure import UNCOVERED, measure
from errframe._engine.scores import Scores, holm
from errframe._frames.frame import Ref
from errframe._input.cases import Cases, values_of
from errframe._input.reading import read_cases
from errframe._input.request import Request, require_level
from errframe._input.segments import By
from errframe._input.table import Table, keyed_table
from errframe._verbs.compare import of_rival, relative_change
from errframe._wording import percent, rounded
from errframe.exceptions import CheckFailed, ErrframeValueError, counted, warn
from errframe.metrics import Metric
from errframe.metrics.estimate import Estimate
from errframe.metrics.metric import Stats
from errframe.metrics.names import MetricLike, resolve_directed
from errframe.units import unit_label

_FAILING = ["empty", "missing", "over limit", "worse"]
_MOST_LISTED = 20
# Rounding must not fail a model that equals its rival or its limit.
_ROUNDING = 1e-12


def check(
    request: Request,
    *,
    against: Ref = None,
    limit: float | None = None,
    by: By = None,
    metric: MetricLike = "mae",
    tolerance: float = 0.05,
    level: float = 0.95,
) -> Table:
    require_level("level", level)
    if against is None and limit is None:
        raise ErrframeValueError("check needs `against`, a rival model, or `limit`, a value of the metric.")
    if limit is not None and not (isinstance(limit, Real) and math.isfinite(limit)):
        raise ErrframeValueError(f"`limit` must be a finite number, not {limit!r}.")
    if not (isinstance(tolerance, Real) and 0 <= tolerance < math.inf):
        raise ErrframeValueError(f"`tolerance` must be a fraction, zero or more, not {tolerance!r}.")
    if tolerance > 1:
        warn(f"tolerance={tolerance} passes a model that is {percent(tolerance)} worse. For 5%, pass 0.05.")
    own = resolve_directed(metric)
    cases = read_cases(request, by=by, metrics=[own], against=against)
    metrics = _measured(own, float(tolerance) if against is not None else None)

    overall = measure(cases.segmented({}), metrics).filter(cases.not_rival)
    # A long frame without rows has no models either, and must still fail.
    parts = [
        (overall.table if overall.table.height else overall.table.clear(1)).with_columns(
            scope=pl.lit("overall")
        )
    ]
    if cases.by:
        segments = measure(overall.cases.segmented(cases.by), metrics, infer=["excess"], quiet=True)
        parts.append(_tested(segments.filter(cases.not_rival)).with_columns(scope=pl.lit("segment")))
    table = pl.concat([parts[-1].clear(), *parts], how="diagonal").with_columns(
        pl.col("n", "dropped").fill_null(0)
    )
    table = table.with_columns(
        pl.lit(None, pl.Float64).alias(name) for name in ("rival", "excess", "p") if name not in table
    )
    table = table.with_columns(
        change=relative_change(pl.col("value"), pl.col("rival")),
        status=_status(own, limit, level, has_rival=against is not None),
    )

    names = ["scope", "n", "dropped", "value", *["rival", "change", "p"] * (against is not None), "status"]
    labels = {"value": own.name, "rival": f"against_{own.name}"}
    result = keyed_table(cases, table, [(labels.get(name, name), table[name]) for name in names])
    failed = table.filter(pl.col("status").is_in(_FAILING))
    if failed.height:
        listed = _listed(failed, cases, own, limit, tolerance)
        raise CheckFailed(f"The check failed:\n{listed}", result.native())
    unclear = table.filter(status="unclear")
    if unclear.height:
        listed = _listed(unclear, cases, own, limit, tolerance)
        warn(f"The check passed, but is unclear in {counted(unclear.height, 'segment')}:\n{listed}")
    return result


@lru_cache(maxsize=32)
def _measured(metric: Metric, tolerance: float | None) -> dict[str, Metric]:
    measured = {"value": metric, "uncovered": UNCOVERED}
    if tolerance is None:
        return measured

    def excess(s: Stats) -> Estimate:
        rival = metric(s.rival)
        return metric.badness(metric(s)) - metric.badness(rival) - max(tolerance, _ROUNDING) * rival.abs()

    return measured | {"rival": of_rival(metric), "excess": Metric.derived(excess)}


def _tested(segments: Scores) -> pl.DataFrame:
    if "excess" not in segments.uncertainties:
        return segments.table
    return segments.table.with_columns(p=holm(segments.p("excess", "above")))


def _status(metric: Metric, limit: float | None, level: float, *, has_rival: bool) -> pl.Expr:
    overall, value = pl.col("scope") == "overall", pl.col("value")
    past = pl.col("excess") > 0
    undefined = value.is_null() | (pl.col("rival").is_null() & has_rival)
    bound = metric.badness(pl.lit(limit, pl.Float64))
    statuses = {
        "empty": overall & undefined,
        "missing": pl.col("uncovered") > 0,
        "over limit": metric.badness(value) > bound + _ROUNDING * bound.abs(),
        "worse": past & (overall | (pl.col("p") < 1 - level)),
        "unclear": past | (undefined & (pl.col("n") > 0)),
    }
    return pl.coalesce(
        *(pl.when(holds).then(pl.lit(status)) for status, holds in statuses.items()), pl.lit("ok")
    )


def _listed(rows: pl.DataFrame, cases: Cases, metric: Metric, limit: float | None, tolerance: float) -> str:
    shown = rows.head(_MOST_LISTED)
    keys = [
        [f"{column.label}={repr(v) if isinstance(v, str) else v}" for v in values_of(column, shown[name])]
        for name, column in cases.by.items()
    ]
    models, lines = cases.model_names(shown["model"]), []
    for i, row in enumerate(shown.iter_rows(named=True)):
        where = "overall" if row["scope"] == "overall" else "in " + ", ".join(key[i] for key in keys)
        lines.append(
            f"  {row['status']}: {models[i]!r} {where}: {_cause(row, cases, metric, limit, tolerance)}"
        )
    more = [f"  and {rows.height - shown.height:,} more"] * (rows.height > shown.height)
    return "\n".join(lines + more)


def _cause(row: dict[str, Any], cases: Cases, metric: Metric, limit: float | None, tolerance: float) -> str:
    if row["status"] == "missing":
        return f"no prediction for {counted(int(row['uncovered']))}"
    over_limit = row["status"] == "over limit"
    if not over_limit and row["excess"] is None:
        return f"{metric.name} is not defined" if row["n"] else "no row could be scored"
    other = limit if over_limit else row["rival"]
    # A near miss must not read as a tie.
    digits = next((d for d in range(4, 17) if rounded(row["value"], d) != rounded(other, d)), 17)
    value = filter(None, [rounded(row["value"], digits), unit_label(cases.numbers.unit, metric.unit_power)])
    found = f"{metric.name} is {' '.join(value)} on {counted(row['n'])}"
    if over_limit:
        return f"{found}, and the limit is {limit}" + (" in size" if metric.goal == "zero" else "")
    change = row["change"]
    evidence = [
        *([] if change is None else ["+" * (change > 0) + percent(change)]),
        f"tolerance {percent(tolerance)}",
        *([] if row["p"] is None else [f"p = {rounded(row['p'], 2)}"]),
    ]
    return f"{found}, against {rounded(other, digits)} for {cases.rival!r} ({', '.join(evidence)})"
