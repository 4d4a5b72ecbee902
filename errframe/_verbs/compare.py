"""compare: whether each model is really better than a rival, on the same rows."""

from dataclasses import replace
from functools import lru_cache

import polars as pl

from errframe._engine.measure import measure
from errframe._engine.scores import holm
from errframe._frames.frame import Ref
from errframe._input.reading import read_cases
from errframe._input.request import Request, require_count, require_level
from errframe._input.segments import By
from errframe._input.table import Table, keyed_table
from errframe.exceptions import ErrframeTypeError, ErrframeValueError
from errframe.metrics import Metric
from errframe.metrics.names import MetricLike, resolve_directed


def compare(
    request: Request,
    *,
    against: Ref,
    by: By = None,
    metric: MetricLike = "mae",
    level: float = 0.95,
    horizon: int | None = None,
) -> Table:
    require_level("level", level)
    if against is None:
        raise ErrframeTypeError("compare needs `against`, the model to compare the others with.")
    if horizon is not None:
        require_count("horizon", horizon)
        if request.time is None:
            raise ErrframeValueError("`horizon` counts periods, so it needs `time`.")
    own = resolve_directed(metric)
    cases = read_cases(request, by=by, metrics=[own], against=against)
    scores = measure(cases, _paired(own), infer=["diff", "sum"], horizon=horizon).filter(cases.not_rival)
    if "diff" not in scores.uncertainties:
        raise ErrframeValueError(
            f"{own.name} is not a smooth function of means, so compare has no test for it. "
            "Compare on 'mae' or ef.metrics.pinball, or read it in summary."
        )
    p_raw = scores.p("diff")
    if own.goal == "zero":
        # One is nearer zero only if both their difference and their sum differ from zero.
        p_raw = pl.select(pl.max_horizontal(p_raw, scores.p("sum").alias("sum"))).to_series()
    low, high = scores.interval("diff", level)
    value, rival = pl.col("value"), pl.col("rival")
    is_better = own.badness(value) < own.badness(rival)
    table = scores.table.with_columns(p_raw=p_raw, p=holm(p_raw), low=low, high=high).with_columns(
        change=relative_change(value, rival),
        verdict=pl.when(pl.col("p") < 1 - level)
        .then(pl.when(is_better).then(pl.lit("better")).otherwise(pl.lit("worse")))
        .otherwise(pl.lit("unclear")),
    )
    names = ["n", "dropped", "value", "change", "p_raw", "p", "diff", "low", "high", "verdict"]
    columns = [(own.name if name == "value" else name, table[name]) for name in names]
    return keyed_table(scores.cases, table, columns, model=True)


def relative_change(value: pl.Expr, rival: pl.Expr) -> pl.Expr:
    return pl.when(rival != 0).then((value - rival) / rival.abs())


def of_rival(metric: Metric) -> Metric:
    return replace(metric, formula=lambda s: metric(s.rival))


@lru_cache(maxsize=32)
def _paired(metric: Metric) -> dict[str, Metric]:
    paired = {"value": metric, "rival": of_rival(metric)}
    paired["diff"] = Metric.derived(lambda s: metric(s) - metric(s.rival))
    if metric.goal == "zero":
        paired["sum"] = Metric.derived(lambda s: metric(s) + metric(s.rival))
    return paired
