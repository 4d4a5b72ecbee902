"""Set aside a backtest's rows that have no scale, for the verbs that pool a scaled loss over series."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from errframe._frames.rows import COUNT, totals
from errframe._input.cases import Cases
from errframe.metrics import Metric


def with_scales(cases: Cases, losses: Sequence[Metric]) -> Cases:
    """Audited cases, in which those rows are dropped. One flat or new series would leave no loss defined."""
    scales = [pl.col(scale.name) for loss in losses for scale in loss.scales if scale.power]
    if cases.request.backtest is None or not scales:
        return cases
    usable = pl.all_horizontal(scale.is_finite() & (scale > 0) for scale in scales)
    kept, rows = totals(cases.rows, [], kept=usable.sum(), rows=COUNT).row(0)
    if kept in (0, rows):
        return cases
    if not cases.layout.is_masked:
        cases = cases.masked(cases.missing)
    masks = {str(model.mask): pl.col(str(model.mask)) & usable for model in cases.layout.models}
    notice = f"Series with a flat history or too little have no {losses[0].name}, so their rows are left out."
    return replace(cases.with_columns(**masks), notices=(*cases.notices, notice))
