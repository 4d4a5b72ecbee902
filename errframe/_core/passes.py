"""Run a plan: one grouped query for each pass."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import polars as pl

from errframe._core.cases import Cases
from errframe._core.lookup import attach
from errframe._core.plan import Plan, Statistic
from errframe._frames.rows import Rows, grouped


def run(plan: Plan, cases: Cases) -> Iterator[pl.DataFrame]:
    """Yield the table of segments, in key order: after the first sums, and again when it is complete."""
    table = _aggregate(plan, cases.rows, cases.keys, plan.names("sum", 0) + plan.names("max", 0))
    yield table
    for number in range(max(plan.passes.values()) + 1):
        merging = plan.names("sum", number) + plan.names("max", number) if number else []
        # Quantiles hold whole columns, so they must not keep the sums from streaming.
        for names in filter(None, (merging, plan.names("quantile", number))):
            fixed = _fixed_inputs(plan, names)
            rows, keys = cases.rows, cases.keys
            if fixed:
                rows, keys = attach(rows, table, keys, fixed), ["segment"] * bool(keys)
            table = table.hstack(_aggregate(plan, rows, keys, names).select(names))
        for name, value in plan.fixed.items():
            if plan.passes[name] == number:
                table = table.with_columns(value.alias(name))
    yield table


def cells(plan: Plan, cases: Cases, table: pl.DataFrame, within: Sequence[str]) -> pl.DataFrame:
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
    return pl.col(statistic.name).sum() if statistic.kind == "sum" else pl.col(statistic.name).max()


def _aggregate(plan: Plan, rows: Rows, keys: Sequence[str], names: Sequence[str]) -> pl.DataFrame:
    statistics = [plan.statistics[name] for name in names]
    atoms = {name: plan.atoms[name] for name in _atoms(plan, names)}
    rows = rows.pipe(lambda part: part.with_columns(**atoms))

    def aggregate(part: pl.LazyFrame) -> pl.LazyFrame:
        return grouped(part, keys, [statistic.aggregate for statistic in statistics])

    if statistics[0].kind == "quantile":
        table = rows.pipe(lambda part: part.select(*keys, *atoms)).together(keys).reduce(aggregate)
    else:
        table = rows.reduce(aggregate, lambda parts: grouped(parts, keys, map(_merged, statistics)))
    return table.sort(keys, nulls_last=True) if keys else table
