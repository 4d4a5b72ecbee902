"""Give each row a score: how much worse it is than expected, as a share of the loss that is usual for it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from errframe._frames.rows import LocalRows, Rows
from errframe._input.cases import Cases
from errframe._methods.losses.terms import LossTerms, is_coverage
from errframe._methods.search.conditions import Threshold
from errframe._methods.search.growth import Growth, differ, growth
from errframe._methods.search.profile import Profile
from errframe.metrics import Metric

# A weak segment has this many times its expected loss.
WEAK_LIFT = 1.2
# Scores only approximate that ratio, so the tests ask for a little less.
_LEAST_SCORE = 0.15
# A bias counts from this share of the usual miss.
_LEAST_BIAS = 0.1
# A few rows that are very good must not make all the others look weak.
_FLOOR = 0.05
# The share of rows at each end of the weights that are compared, and the least factor to divide a loss by.
_LIGHTEST, _LEAST_USUAL = 0.25, 0.01


@dataclass(frozen=True, eq=False)
class ExpectedLoss:
    """What a segment is measured against.

    Attributes:
        steps: Columns to add in turn. They give `weight`, `score`, and for each term `usual{i}`.
        by_size: The usual loss depends on the prediction.
        by_weight: It is also larger on rows of little weight.
    """

    loss: LossTerms
    steps: Sequence[Mapping[str, pl.Expr]]
    threshold: Threshold
    by_size: bool
    by_weight: bool
    growth: Growth

    def scored(self, rows: Rows) -> Rows:
        return _extended(rows, self.steps)

    @property
    def summed(self) -> list[str]:
        """What to sum for a segment's share of the loss, and for `expected_ratio`."""
        return ["term0", *(f"usual{i}" for i in range(len(self.loss.terms)))]

    def expected_ratio(self, inside: Mapping[str, float], outside: Mapping[str, float]) -> float:
        """How many times the loss of the other rows a segment would have by its predictions alone."""
        ratio = 1.0
        for i, power in enumerate(self.loss.powers if self.by_size else ()):
            own, other = (side[f"usual{i}"] / side["weight"] for side in (inside, outside))
            ratio *= (own / other) ** power if own and other else 1.0
        return ratio

    def effect(self, rows: pl.DataFrame, inside: pl.Expr) -> pl.Expr:
        """How many times their usual loss these scored rows have, inside a segment and outside it."""
        ratio = (pl.col("term0") / pl.col("usual0")).fill_nan(1.0).clip(upper_bound=1e6)

        def mean(side: pl.Expr) -> float:
            weight = pl.col("weight") * side
            return max(float(rows.select((weight * ratio).sum() / weight.sum()).item()), 0.1)

        return pl.when(inside).then(mean(inside)).otherwise(mean(~inside))


def goes_by_size(metric: Metric, loss: LossTerms) -> bool:
    """A range must cover as it promises at every size, and a loss below zero has no size to scale by."""
    return not is_coverage(metric) and (loss.signed is None or metric.goal == "zero")


def expected_loss(
    cases: Cases,
    sample: pl.DataFrame,
    metric: Metric,
    loss: LossTerms,
    *,
    adjust: bool,
    effect: pl.Expr | None = None,
) -> ExpectedLoss | None:
    """For the scored rows of one model, and a sample of them. None if they have no loss.

    Args:
        effect: A factor in each row's loss that is known not to come from its size.
    """
    prediction, y = cases.layout.models[0].prediction, pl.col("y")
    point = prediction.column("point")
    size = pl.mean_horizontal(prediction.columns) if point is None else pl.col(point)
    # Relative to the largest, so that squares cannot overflow.
    weight = pl.col("weight") / sample["weight"].max() if cases.layout.weighted else pl.lit(1.0)
    terms = {f"term{i}": term for i, term in enumerate(loss.terms)}
    steps = [loss.atoms, {**terms, "weight": weight}]

    values = {name: pl.col(name) for name in terms}
    if loss.rival is not None:
        values["term0"] = (values["term0"] + loss.rival.abs()) / 2
    if effect is not None:
        values["term0"] /= effect
    if point is not None:
        values |= {"miss": (y - size).abs(), "actual": y.abs()}
    some = sample.with_columns(**steps[0]).with_columns(**steps[1])
    by_size = adjust and goes_by_size(metric, loss)
    # A relative miss may shrink as the prediction grows. Any other has no reason to.
    may_fall = metric.needs_zero or cases.numbers.score_on != "raw"
    noise = None
    if by_size and cases.layout.weighted and loss.signed is None and loss.rival is None:
        noise = _noise_by_weight(some, size, values["term0"], may_fall=may_fall)
    if noise is not None:
        values["term0"] /= noise
    profile = Profile.of(_extended(cases.rows, steps), some, size, values, with_errors=("term0", "miss"))
    means = [profile.mean(name) for name in terms]
    if not all(0 < mean < math.inf for mean in means):
        return None

    usual = {
        f"usual{i}": profile.curve(name, may_fall=may_fall) if by_size else pl.lit(means[i])
        for i, name in enumerate(terms)
    }
    if noise is not None:
        usual["usual0"] *= noise
    # Among rare events, a stretch of small predictions without any would look like a sure bias.
    lowest = 1e-9 if loss.signed is None else max(1e-9, sample.select((y == 0).mean()).item())
    steps += [usual, {"score": _score(loss, [lowest * mean for mean in means])}]
    tells_loss = by_size and loss.signed is None and loss.rival is None
    trend = growth(profile, loss.powers if tells_loss else ())
    threshold = _threshold(metric, loss, means[0], adjust=adjust)
    return ExpectedLoss(loss, steps, threshold, by_size, noise is not None, trend)


def _noise_by_weight(sample: pl.DataFrame, size: pl.Expr, loss: pl.Expr, *, may_fall: bool) -> pl.Expr | None:
    """A factor in each row's loss that comes from its weight, if the lightest rows clearly have more loss.

    A rate over little exposure is noisy whatever the model, so short policies would all look weak.
    """
    rows = LocalRows.of(sample)
    by_size = Profile.of(rows, sample, size, {"loss": loss}, with_errors=())
    if not 0 < (mean := by_size.mean("loss")) < math.inf:
        return None
    ratio = loss / by_size.curve("loss", may_fall=may_fall).clip(lower_bound=_LEAST_USUAL * mean)
    profile = Profile.of(rows, sample, 1 / pl.col("weight"), {"ratio": ratio}, with_errors=["ratio"])
    ends = profile.ends(_LIGHTEST)
    if ends is None or ends[1]["ratio"] < ends[0]["ratio"] or not differ(ends, "ratio"):
        return None
    return profile.curve("ratio", may_fall=False).clip(lower_bound=_LEAST_USUAL)


def _extended(rows: Rows, steps: Sequence[Mapping[str, pl.Expr]]) -> Rows:
    def extend(part: pl.LazyFrame) -> pl.LazyFrame:
        for columns in steps:
            part = part.with_columns(**columns)
        return part

    return rows.pipe(extend)


def _score(loss: LossTerms, floors: Sequence[float]) -> pl.Expr:
    def relative(value: pl.Expr, i: int = 0) -> pl.Expr:
        return value / pl.col(f"usual{i}").clip(lower_bound=floors[i])

    if loss.signed is not None:
        return relative(loss.signed if loss.rival is None else loss.signed - loss.rival)
    if loss.rival is not None:
        return loss.powers[0] * relative(pl.col("term0") - loss.rival)
    parts = [p * relative(pl.col(f"term{i}") - pl.col(f"usual{i}"), i) for i, p in enumerate(loss.powers)]
    return sum(parts[1:], parts[0])


def _threshold(metric: Metric, loss: LossTerms, mean: float, *, adjust: bool) -> Threshold:
    two_sided = loss.signed is not None and metric.goal == "zero"
    # A segment must also be worse than the rival, or cover less than it promises.
    par = -math.inf
    if loss.rival is not None:
        par = 0.0
    elif is_coverage(metric):
        par = (1 - metric.target) / mean - 1
    if not adjust:
        return Threshold(two_sided, par=par)
    if loss.signed is not None:
        return Threshold(two_sided, _LEAST_BIAS, par=par)
    return Threshold(two_sided, _LEAST_SCORE, _FLOOR, par)
