"""compare: whether each model is really better than a rival, on the same rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import polars as pl

from errframe._engine.measure import measure
from errframe._engine.scores import Scores, holm
from errframe._input.cases import Cases
from errframe._input.request import require_count, require_level
from errframe._verbs.result import Result
from errframe.exceptions import ErrframeValueError
from errframe.metrics import Estimate, Metric

# Less than this share of a value is rounding, and no difference.
ROUNDING = 1e-12


def compare(cases: Cases, level: float = 0.95, horizon: int | None = None) -> Result:
    """Each model against the cases' rival, as `tested` gives it, with Holm's `p` and the `verdict`."""
    scores = tested(cases, level, horizon).filter(cases.not_rival)
    loss = cases.losses[0]
    is_better = loss.badness(pl.col("value")) < loss.badness(pl.col("rival"))
    verdict = (
        pl.when(~(pl.col("p") < 1 - level).fill_null(False))
        .then(pl.lit("unclear"))
        .when("split")
        .then(pl.lit("split"))
        .when(is_better)
        .then(pl.lit("better"))
        .otherwise(pl.lit("worse"))
    )
    values = scores.table.with_columns(p=holm(scores.table["p_raw"])).with_columns(verdict=verdict)
    names = ["n", "dropped", "value", "change", "p_raw", "p", "diff", "low", "high", "verdict"]
    shown = {name: name for name in names} | {"value": loss.name}
    return Result.of(cases, values, shown, shows_model=True, metrics=judged_by(cases), notices=scores.notices)


def tested(cases: Cases, level: float, horizon: int | None) -> Scores[Cases]:
    """The values of `paired`, with `change`, `split`, and the difference's `low`, `high` and `p_raw`."""
    require_level("level", level)
    if horizon is not None:
        require_count("horizon", horizon)
        if cases.time is None:
            raise ErrframeValueError("`horizon` counts periods, so it needs `time`.")
    loss = cases.losses[0]
    scores = measure(cases, paired(cases.losses), infer=["diff", "sum"], horizon=horizon, paired=True)
    if "diff" not in scores.uncertainties:
        raise ErrframeValueError(
            f"{loss.name} rests on an extreme, so compare has no test for it. "
            "Compare on 'rmse' or a percentile such as 'p99', or read it in summary."
        )
    p_raw = scores.p("diff")
    if loss.goal == "zero":
        # One is nearer the target only if both their difference and their sum differ from it.
        p_raw = pl.select(pl.max_horizontal(p_raw, scores.p("sum").alias("sum"))).to_series()
    low, high = scores.interval("diff", level)
    table = scores.table.with_columns(p_raw=p_raw, low=low, high=high, **changes(cases.losses))
    return replace(scores, table=table)


def judged_by(cases: Cases) -> dict[str, Metric]:
    return dict(zip(("value", "second"), cases.losses, strict=False))


@lru_cache(maxsize=32)
def paired(losses: tuple[Metric, ...]) -> dict[str, Metric]:
    """`value`, `rival` and their `diff`. Any second loss gives `second` and `second_rival`."""
    loss = losses[0]
    metrics = {"value": loss, "rival": _of_rival(loss)}
    metrics["diff"] = Metric.combined(lambda s: difference(loss, loss(s), loss(s.rival)))
    if loss.goal == "zero":
        metrics["sum"] = Metric.combined(lambda s: loss(s) + loss(s.rival) - 2 * loss.target)
    for second in losses[1:]:
        metrics |= {"second": second, "second_rival": _of_rival(second)}
    return metrics


def difference(loss: Metric, own: Estimate, rival: Estimate) -> Estimate:
    """One value of a loss less another. Roots that are close get the test of their squares.

    A huge miss that both models share raises both roots alike, and would seem to leave no doubt.
    """
    if not loss.root:
        return own - rival
    middle = (own.value + rival.value) / 2
    is_close = (own.value - rival.value).abs() < 0.4 * middle
    return reweighted(own, rival, lambda value: pl.when(is_close).then(value / middle).otherwise(1.0))


def reweighted(own: Estimate, rival: Estimate, weight: Callable[[pl.Expr], pl.Expr]) -> Estimate:
    """The difference, tested on another scale: each side's error is multiplied by the weight of its value."""
    first, second = (each * Estimate(weight(each.value), {}) for each in (own, rival))
    return Estimate((own - rival).value, (first - second).gradient)


def changes(losses: tuple[Metric, ...]) -> dict[str, pl.Expr]:
    """From the values of `paired`: `change`, any `second_change`, and `split` where they point apart."""
    change = _relative_change(pl.col("value"), pl.col("rival"))
    if len(losses) == 1:
        return {"change": change, "split": pl.lit(False)}
    second = _relative_change(pl.col("second"), pl.col("second_rival"))
    split = (change.sign() * second < -ROUNDING) & (change.abs() > ROUNDING)
    return {"change": change, "second_change": second, "split": split.fill_null(False)}


def _relative_change(value: pl.Expr, rival: pl.Expr) -> pl.Expr:
    return pl.when(rival != 0).then((value - rival) / rival.abs())


def _of_rival(metric: Metric) -> Metric:
    return replace(metric, formula=lambda s: metric(s.rival), combines=True)
