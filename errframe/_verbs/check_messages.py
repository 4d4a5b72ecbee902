"""Why a model did not pass `check`, in a line for each segment."""

from __future__ import annotations

from typing import Any

import polars as pl

from errframe._input.cases import Cases, values_of
from errframe._wording import change_text, percent, rounded
from errframe.exceptions import counted, listed
from errframe.metrics.metric import FRACTION
from errframe.units import unit_label

_MOST_LISTED = 20


def explained(rows: pl.DataFrame, cases: Cases, limit: float | None, tolerance: float) -> str:
    """These rows of the table of statuses, each with its model, its segment and the cause."""
    shown = rows.head(_MOST_LISTED)
    keys = [
        [f"{column.label}={repr(v) if isinstance(v, str) else v}" for v in values_of(column, shown[name])]
        for name, column in cases.segment_columns.items()
    ]
    models, lines = cases.model_names(shown["model"]), []
    for i, row in enumerate(shown.iter_rows(named=True)):
        where = "overall" if row["scope"] == "overall" else "in " + ", ".join(key[i] for key in keys)
        lines.append(f"{row['status']}: {models[i]!r} {where}: {_cause(row, cases, limit, tolerance)}")
    return listed(lines, of=rows.height, between="\n  ")


def _cause(row: dict[str, Any], cases: Cases, limit: float | None, tolerance: float) -> str:
    metric, rival = cases.losses[0], cases.layout.rival and cases.layout.rival.name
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
    if over_limit and metric.target and metric.bounds == FRACTION:
        return f"{found}, and must be at {'least' if row['value'] < other else 'most'} {limit}"
    if over_limit:
        return f"{found}, and the limit is {limit}" + (
            " in size" if metric.goal == "zero" and not metric.target else ""
        )
    if row["status"] == "split":
        second = f"{cases.losses[1].name} is {rounded(row['second'], 4)}"
        return (
            f"{found}, against {rounded(other, digits)} for {rival!r} ({change_text(row['change'])}), but "
            f"{second}, against {rounded(row['second_rival'], 4)} ({change_text(row['second_change'])}). "
            "State in `metric` which loss counts."
        )
    change = row["change"]
    evidence = [
        *([] if change is None else [change_text(change)]),
        f"tolerance {percent(tolerance)}",
        *([] if row["p"] is None else [f"p = {rounded(row['p'], 2)}"]),
    ]
    return f"{found}, against {rounded(other, digits)} for {rival!r} ({', '.join(evidence)})"
