"""compare without a rival: rank the models, and say which may be the best."""

from __future__ import annotations

from dataclasses import replace

import polars as pl

from errframe._engine.lookup import attach
from errframe._engine.measure import measure
from errframe._input.audit import audited
from errframe._input.cases import Cases
from errframe._verbs.compare import judged_by, tested
from errframe._verbs.result import Result
from errframe.exceptions import ErrframeValueError
from errframe.metrics import Metric

_SHOWN = ["rank", "n", "dropped", "value", "change", "p", "verdict", "win_rate"]


def standings(cases: Cases, level: float = 0.95, horizon: int | None = None) -> Result:
    """Each segment's models, best first, with what `compare` measures against the best.

    The best was picked as the luckiest of K models, so each test is one-sided at a (K − 1)th of the level.
    """
    cases, loss = audited(cases), cases.losses[0]
    cases.require_shared_cases()
    if not cases.is_paired:
        raise ErrframeValueError("Ranking models needs `key`, which identifies a case, to pair their rows.")
    own = measure(cases, judged_by(cases))
    segment = [pl.col(key) for key in cases.by] or [pl.lit(True)]
    ranked = own.table.with_columns(rank=_comparable(loss).rank("min").over(segment).cast(pl.Int64))
    ordered = ranked.sort(*cases.by, "rank", nulls_last=True, maintain_order=True)
    best = ordered.unique(cases.by, keep="first", maintain_order=True) if cases.by else ordered.head(1)
    if best.is_empty():
        raise ErrframeValueError("There is nothing to rank, since the frame has no rows.")
    rows = attach(cases.rows, best.rename({"model": "best"}), cases.by, ["best"])
    tests = tested(replace(cases, rows=rows).against_each(pl.col("best")), level, horizon).table

    is_best, rivals = pl.col("rank") == 1, pl.col("rank").count().over(segment) - 1
    trails = loss.badness(pl.col("value")) > loss.badness(pl.col("rival"))
    one_sided = pl.when(trails).then(pl.col("p_raw") / 2).otherwise(1 - pl.col("p_raw") / 2)
    is_behind = pl.col("p") < 1 - level
    verdict = (
        pl.when(is_best)
        .then(pl.lit("best"))
        .when(is_behind & pl.col("split"))
        .then(pl.lit("split"))
        .when(is_behind)
        .then(pl.lit("worse"))
        .otherwise(pl.lit("unclear"))
    )
    values = (
        tests.with_columns(ranked["rank"])
        .with_columns(p=pl.when(~is_best).then((one_sided * rivals).clip(upper_bound=1.0)))
        .with_columns(ranked.select("n", "dropped", *judged_by(cases)), verdict=verdict)
    )
    if (wins := _win_rates(cases, loss)) is not None:
        values = values.join(wins, [*cases.by, "model"], "left", nulls_equal=True, maintain_order="left")
    shown = {name: name for name in _SHOWN if name in values} | {"value": loss.name}
    values = values.sort(*cases.by, "rank", nulls_last=True, maintain_order=True)
    return Result.of(cases, values, shown, shows_model=True, metrics=judged_by(cases), notices=own.notices)


def _comparable(loss: Metric) -> pl.Expr:
    """The badness of `value`, without the last bits that would break a tie."""
    return loss.badness(pl.col("value")).round_sig_figs(12)


def _win_rates(cases: Cases, loss: Metric) -> pl.DataFrame | None:
    """The share of pairs of a series and a rival that each model wins, with ties as half."""
    if not (series := cases.series):
        return None
    keys = [*cases.by, *series]
    scores = measure(cases.pooled().segmented(keys), {"value": loss}).table.drop_nulls("value")
    scored = pl.len().over(keys)
    return (
        scores.with_columns(wins=scored - _comparable(loss).rank().over(keys), pairs=scored - 1)
        .group_by(*cases.by, "model")
        .agg(win_rate=(pl.sum("wins") / pl.sum("pairs")).fill_nan(None))
    )
