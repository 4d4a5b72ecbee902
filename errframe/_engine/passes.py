"""Run a plan: one grouped query for each pass."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from errframe._engine.lookup import attach
from errframe._engine.plan import Plan, Statistic
from errframe._frames.rows import Rows, extended, grouped, is_small
from errframe._input.sample import Sample


def first_pass(plan: Plan, cases: Sample) -> pl.DataFrame:
    """The table of segments, in key order, with the sums and maxima that need no other statistic."""
    return _aggregate(plan, cases.rows, cases.keys, plan.names("sum", 0) + plan.names("max", 0))


def completed(plan: Plan, cases: Sample, table: pl.DataFrame) -> pl.DataFrame:
    """The table with all that the plan has and it still lacks."""
    known = set(table.columns)
    for number in range(max(plan.passes.values()) + 1):
        # Quantiles hold whole columns, so they must not keep the sums from streaming.
        for kinds in (["sum", "max"], ["quantile"]):
            names = [name for kind in kinds for name in plan.names(kind, number) if name not in known]
            if names:
                rows = attach(cases.rows, table, cases.keys, _fixed_inputs(plan, names))
                found = _aggregate(plan, rows, ["segment"] * bool(cases.keys), names)
                table = table.hstack([found[name] for name in names])
        for name, value in plan.fixed.items():
            if plan.passes[name] == number and name not in known:
                table = extended(table, {name: value})
    return table


def cells(plan: Plan, cases: Sample, table: pl.DataFrame, within: Sequence[str]) -> pl.DataFrame:
    """The plan's sums for each `segment` of the table and each value of `within`, in that order."""
    names = plan.names("sum")
    rows = attach(cases.rows, table, cases.keys, _fixed_inputs(plan, names))
    return _aggregate(plan, rows, ["segment", *within], names)


def _atoms(plan: Plan, names: Sequence[str]) -> list[str]:
    return sorted({atom for name in names for atom in plan.statistics[name].atoms})


def _fixed_inputs(plan: Plan, names: Sequence[str]) -> list[str]:
    inputs = {name for atom in _atoms(plan, names) for name in plan.atoms[atom].meta.root_names()}
    return sorted(inputs & plan.fixed.keys())


def _merged(statistic: Statistic) -> pl.Expr:
    """A segment's quantile comes from one partition, so its maximum is itself."""
    return pl.col(statistic.name).sum() if statistic.kind == "sum" else pl.col(statistic.name).max()


def _aggregate(plan: Plan, rows: Rows, keys: Sequence[str], names: Sequence[str]) -> pl.DataFrame:
    statistics = [plan.statistics[name] for name in names]
    atoms = {name: plan.atoms[name] for name in _atoms(plan, names)}
    rows = rows.pipe(lambda part: part.with_columns(**atoms))

    def in_order(part: pl.LazyFrame, aggregates: list[pl.Expr]) -> pl.LazyFrame:
        table = grouped(part, keys, aggregates)
        return table.sort(keys, nulls_last=True) if keys else table

    aggregates = [statistic.aggregate for statistic in statistics]
    if is_small(rows) and plan.rows not in names:
        # polars hands bare sums to its streaming engine, which is slow to start. A cast count stops that.
        statistics.append(plan.statistics[plan.rows])
        aggregates.append(statistics[-1].aggregate)
    if statistics[0].kind == "quantile":
        rows = rows.pipe(lambda part: part.select(*keys, *atoms)).repartition(keys)
    merges = [_merged(statistic) for statistic in statistics]
    return rows.reduce(lambda part: in_order(part, aggregates), lambda parts: in_order(parts, merges))
