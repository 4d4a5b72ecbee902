"""Is the model no better than its baseline or, without one, than the best constant for the whole frame?"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from errframe._engine.measure import measure
from errframe._input.cases import Cases
from errframe._methods.diagnosis.fitting import fitted
from errframe._methods.diagnosis.flagged import gathered
from errframe._methods.diagnosis.significance import ALPHA
from errframe._methods.losses.pointwise import RowLoss
from errframe.metrics import Metric
from errframe.metrics.estimate import Estimate
from errframe.metrics.metric import Stats

# No test can show a tie, so the test is that the model beats the baseline by less than this share.
_LEAST_SKILL = 0.01


def has_baseline(cases: Cases) -> bool:
    return cases.request.baseline is not None or not isinstance(cases.layout.baseline, str)


def without_skill(
    cases: Cases, table: pl.DataFrame, asked: pl.Expr, losses: Sequence[RowLoss]
) -> pl.DataFrame:
    """Those of the asked segments that have no skill by any loss, with their figures for the first loss."""
    mean = float(table.select((pl.col("mean_y") * pl.col("weight")).sum() / pl.sum("weight")).item() or 0)
    if losses[-1].is_squared_error and not has_baseline(cases):
        asked &= pl.col("mse") > 0.9 * (pl.col("var_y") + (pl.col("mean_y") - mean) ** 2)
    found = table.filter(asked).select("index", *cases.keys)
    flagged, figures = (
        cases.within(found),
        dict.fromkeys(("loss", "base_loss", "constant"), pl.lit(None, pl.Float64)),
    )
    for loss in losses if found.height else ():
        constant = None if has_baseline(cases) else _best_constant(cases, table, loss, mean)
        scores = measure(flagged, _metrics(loss, constant), infer=["shortfall"])
        lacks = scores.p("shortfall", "above") < ALPHA
        found = found.with_columns(lacks.fill_null(False).alias(f"lacks {loss.metric.name}"))
        if loss is losses[0]:
            figures = {name: pl.lit(scores.table[name]) for name in ("loss", "base_loss")}
            figures["constant"] = pl.lit(constant, pl.Float64)
    found = found.with_columns(**figures).filter(pl.all_horizontal(True, pl.col("^lacks .*$")))
    return found.select("index", *figures)


def _metrics(loss: RowLoss, constant: float | None) -> dict[str, Metric]:
    def scored(s: Stats, pred: pl.Expr) -> Estimate:
        mean = s.mean(loss.of(s.y, pred).fill_null(0))
        return mean.sqrt() if loss.metric.root else mean

    def own(s: Stats) -> Estimate:
        return scored(s, s.pred)

    def base(s: Stats) -> Estimate:
        return s.of_baseline(own) if constant is None else scored(s, pl.lit(constant))

    return {
        "loss": Metric.derived(own),
        "base_loss": Metric.derived(base),
        "shortfall": Metric.derived(lambda s: own(s) - base(s) + _LEAST_SKILL * base(s).abs()),
    }


def _best_constant(cases: Cases, table: pl.DataFrame, loss: RowLoss, mean: float) -> float:
    """The constant with the least loss on the whole frame. A segment's own would be hindsight."""
    if loss.is_squared_error:
        return mean
    whole = cases.as_one_segment()
    facts = table.select(pl.sum("count"), pl.mean("zero_share"), lowest_pred=mean, highest_pred=mean)
    (drawn,) = gathered(whole, facts)
    flat = replace(drawn, rows=drawn.rows.with_columns(pred=np.full(drawn.rows.height, mean)))
    return float(np.clip(mean + fitted(flat, loss, (0,)).shifts[0, 0], flat.y.min(), flat.y.max()))
