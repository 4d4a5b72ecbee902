"""The interval of a quantile: the two rows that enclose it, whatever the distribution of the values."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from errframe._engine import passes
from errframe._engine.influence import Evaluated
from errframe._engine.intervals import Ends, effective_rows, quantile_levels
from errframe._engine.plan import Plan
from errframe._engine.uncertainty import Uncertainty
from errframe._frames.rows import computed
from errframe._input.sample import Sample


def enclosing(
    plan: Plan, sample: Sample, estimates: Sequence[Evaluated], errors: Sequence[Uncertainty], level: float
) -> Ends:
    """The ends for one model after another. An end that too few rows cannot bound is infinite.

    The share of rows below the quantile has an interval that allows for weights and dependence. The
    quantiles at its ends are the quantile's interval (Woodruff, 1952).
    """
    plan, table, tail = plan.copy(), estimates[0].table, (1 - level) / 2
    wanted: list[tuple[pl.Expr, str, pl.Expr]] = []
    for estimate, error in zip(estimates, errors, strict=True):
        term = estimate.influence.quantile
        assert term is not None
        for levels in quantile_levels(term.q, effective_rows(estimate.means[:, 0], error, tail), tail):
            column = pl.Series(f"level {len(wanted)}", levels, nan_to_null=True)
            table, q = table.with_columns(column), pl.col(column.name)
            found = pl.col(term.at(plan, q.clip(0.0, 1.0)))
            end = pl.when(q < 0).then(-np.inf).when(q > 1).then(np.inf).when(q.is_not_null()).then(found)
            wanted.append((estimate.influence.value, term.statistic, end))
    table = passes.completed(plan, sample, table)
    ends = [
        computed(table.with_columns(end.alias(statistic)), [value])[0].to_numpy()
        for value, statistic, end in wanted
    ]
    first, second = np.concatenate(ends[::2]), np.concatenate(ends[1::2])
    # A metric may fall as its quantile rises.
    return np.minimum(first, second), np.maximum(first, second)
