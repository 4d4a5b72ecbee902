"""Run a plan: one grouped query for each pass, and a search for its quantiles."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import polars as pl

from errframe._engine.lookup import attach
from errframe._engine.plan import Plan, Statistic
from errframe._engine.quantiles import quantiles
from errframe._frames.rows import Rows, changing_rows, extended, grouped, is_small
from errframe._input.sample import Sample


def first_pass(plan: Plan, cases: Sample) -> pl.DataFrame:
    """The table of segments, in key order, with the sums and maxima that need no other statistic."""
    return _aggregate(plan, cases.rows, cases.keys, plan.names("sum", 0) + plan.names("max", 0))


def completed(plan: Plan, cases: Sample, table: pl.DataFrame) -> pl.DataFrame:
    """The table with all that the plan has and it still lacks."""
    while True:
        table = _with_fixed(plan, table)
        known = set(table.columns)
        # Quantiles go first, so that the sums that wait for them can share a pass with the others.
        if names := _ready(plan, plan.quantiles, known):
            table = table.hstack(_quantiles(plan, cases, table, names))
        elif names := _ready(plan, plan.statistics, known):
            table = table.hstack(_later_pass(plan, cases, table, names))
        else:
            return table


def cells(
    plan: Plan, cases: Sample, table: pl.DataFrame, within: Sequence[str], names: Sequence[str]
) -> pl.DataFrame:
    """The named sums for each `segment` of the table and each value of `within`, in that order."""
    rows = attach(cases.rows, table, cases.keys, _fixed_inputs(plan, names))
    return _aggregate(plan, rows, ["segment", *within], names)


def _with_fixed(plan: Plan, table: pl.DataFrame) -> pl.DataFrame:
    """The table with the fixed values that it has the statistics for, in as few queries as may be."""
    while True:
        known = set(table.columns)
        waiting = {name: value for name, value in plan.fixed.items() if name not in known}
        ready = {name: value for name, value in waiting.items() if known.issuperset(value.meta.root_names())}
        if not ready:
            return table
        table = extended(table, ready)


def _ready(plan: Plan, names: Iterable[str], known: set[str]) -> list[str]:
    return [name for name in names if name not in known and known.issuperset(_fixed_inputs(plan, [name]))]


def _later_pass(plan: Plan, cases: Sample, table: pl.DataFrame, names: Sequence[str]) -> list[pl.Series]:
    rows = attach(cases.rows, table, cases.keys, _fixed_inputs(plan, names))
    found = _aggregate(plan, rows, ["segment"] if cases.keys else [], [*names, plan.rows])
    if not found[plan.rows].equals(table[plan.rows]):
        raise changing_rows()
    return [found[name] for name in names]


def _quantiles(plan: Plan, cases: Sample, table: pl.DataFrame, names: Sequence[str]) -> list[pl.Series]:
    atoms = {name: plan.atoms[name] for name in _atoms(plan, names)}
    inputs = _inputs_of_atoms(plan, atoms)
    rows = attach(cases.rows, table, cases.keys, inputs) if inputs else cases.rows
    rows = rows.pipe(lambda part: part.with_columns(**atoms))
    wanted = {name: plan.quantiles[name] for name in names}
    return quantiles(rows, table, cases.keys, wanted, int(table[plan.rows].sum()))


def _atoms(plan: Plan, names: Sequence[str]) -> list[str]:
    sources = (plan.quantiles.get(name) or plan.statistics[name] for name in names)
    return sorted({atom for source in sources for atom in source.atoms})


def _inputs_of_atoms(plan: Plan, atoms: Iterable[str]) -> list[str]:
    return sorted({name for atom in atoms for name in plan.atoms[atom].meta.root_names()} & plan.fixed.keys())


def _fixed_inputs(plan: Plan, names: Sequence[str]) -> list[str]:
    levels = [plan.quantiles[name].q for name in names if name in plan.quantiles]
    return _inputs_of_atoms(plan, _atoms(plan, names)) + [q for q in levels if isinstance(q, str)]


def _merged(statistic: Statistic) -> pl.Expr:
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
    merges = [_merged(statistic) for statistic in statistics]
    return rows.reduce(lambda part: in_order(part, aggregates), lambda parts: in_order(parts, merges))
