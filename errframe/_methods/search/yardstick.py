"""Give each row a score: how much worse it is than expected, as a share of the loss that is usual for it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from errframe._frames.rows import Rows
from errframe._input.cases import Cases
from errframe._methods.loss_terms import LossTerms, is_coverage
from errframe._methods.search.conditions import Bar
from errframe._methods.search.size import Profile
from errframe.metrics import Metric

# A weak segment has this many times its expected loss.
WEAK = 1.2
# Scores only approximate that ratio, so the tests ask for a little less.
_LEAST_SCORE = 0.15
# A bias counts from this share of the usual miss.
_LEAST_BIAS = 0.1
# A few rows that are very good must not make all the others look weak.
_FLOOR = 0.1


@dataclass(frozen=True)
class Miss:
    """The mean absolute error of some rows, and their mean absolute actual."""

    size: float
    actual: float


@dataclass(frozen=True)
class Growth:
    """How the smallest tenth of the predictions differs from the largest.

    Attributes:
        misses: Those of the two, if they clearly differ.
        loss_ratio: How many times worse the metric is in the largest, if clearly other than one.
    """

    misses: tuple[Miss, Miss] | None
    loss_ratio: float | None


@dataclass(frozen=True, eq=False)
class Yardstick:
    """What a segment is measured against.

    Attributes:
        steps: Columns to add in turn. They give `weight`, `score`, and for each term `usual{i}`.
        rows: How many rows count.
        by_size: The usual loss depends on the prediction.
    """

    loss: LossTerms
    steps: Sequence[Mapping[str, pl.Expr]]
    bar: Bar
    rows: int
    by_size: bool
    growth: Growth

    def scored(self, rows: Rows) -> Rows:
        return _extended(rows, self.steps)

    @property
    def sums(self) -> dict[str, pl.Expr]:
        """What to sum for a segment's share of the loss, and for `ratio_of_usual`."""
        names = ["term0", *(f"usual{i}" for i in range(len(self.loss.terms)))]
        return {name: pl.col("weight") * pl.col(name) for name in names}

    def ratio_of_usual(self, inside: Mapping[str, float], outside: Mapping[str, float]) -> float:
        """How many times the loss of the other rows a segment would have by its predictions alone."""
        ratio = 1.0
        for i, power in enumerate(self.loss.powers):
            own, other = (side[f"usual{i}"] / side["weight"] for side in (inside, outside))
            ratio *= (own / other) ** power if own and other else 1.0
        return ratio


def yardstick(
    cases: Cases, sample: pl.DataFrame, metric: Metric, loss: LossTerms, *, adjust: bool
) -> Yardstick | None:
    """For the scored rows of one model, and a sample of them. None if they have no loss."""
    prediction = cases.layout.models[0].prediction
    point = prediction.column("point")
    size = pl.mean_horizontal(prediction.columns) if point is None else pl.col(point)
    weight = pl.col("weight") / sample["weight"].max() if cases.layout.weighted else pl.lit(1.0)
    terms = {f"term{i}": term for i, term in enumerate(loss.terms)}
    typical = dict(terms)
    if loss.rival is not None:
        typical["term0"] = (loss.terms[0] + loss.rival.abs()) / 2
    steps = [loss.atoms, {**terms, "weight": weight}]

    watched = dict(typical)
    if point is not None:
        watched |= {"miss": (pl.col("y") - size).abs(), "actual": pl.col("y").abs()}
    weight = pl.col("weight")
    sums = {name: weight * value for name, value in watched.items()}
    # In units of the sample's largest, so that squares cannot overflow.
    largest = sample.with_columns(**loss.atoms).select(
        size=size.abs().max(), **{n: v.max() for n, v in watched.items()}
    )
    units = {name: value or 1.0 for name, value in largest.row(0, named=True).items()}
    squares = {f"{name}²": (sums[name] / units[name]) ** 2 for name in ("term0", "miss") if name in sums}
    profile = Profile.of(
        _extended(cases.rows, steps), size / units["size"], {"weight": weight, **sums, **squares}
    )
    if not all(0 < profile.mean(name) < math.inf for name in terms):
        return None

    # A range must cover as it promises at every size, and a loss below zero has no size to scale by.
    by_size = adjust and not is_coverage(metric) and (loss.signed is None or metric.goal == "zero")
    # A miss in y's unit has no reason to shrink as the prediction grows, but a relative one has.
    may_fall = not metric.unit_power or metric.needs_zero or cases.numbers.score_on != "raw"
    usual = {
        f"usual{i}": profile.curve(name, may_fall=may_fall) if by_size else pl.lit(profile.mean(name))
        for i, name in enumerate(terms)
    }
    steps += [usual, {"score": _score(loss, [1e-9 * profile.mean(name) for name in terms])}]
    bar = _bar(metric, loss, profile, adjust=adjust)
    return Yardstick(
        loss,
        steps,
        bar,
        int(profile.table["rows"].sum()),
        by_size,
        _growth(profile, loss, units, by_size=by_size),
    )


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
    return pl.sum_horizontal(
        power * relative(pl.col(f"term{i}") - pl.col(f"usual{i}"), i) for i, power in enumerate(loss.powers)
    )


def _bar(metric: Metric, loss: LossTerms, profile: Profile, *, adjust: bool) -> Bar:
    two_sided = loss.signed is not None and metric.goal == "zero"
    par = -math.inf
    if loss.rival is not None:
        par = 0.0
    elif is_coverage(metric):
        par = (1 - metric.target) / profile.mean("term0") - 1
    if not adjust:
        return Bar(two_sided, par=par)
    if loss.signed is not None:
        return Bar(two_sided, _LEAST_BIAS, par=par)
    return Bar(two_sided, _LEAST_SCORE, _FLOOR, par)


def _growth(profile: Profile, loss: LossTerms, units: Mapping[str, float], *, by_size: bool) -> Growth:
    if (ends := profile.ends(0.1)) is None:
        return Growth(None, None)

    def differs(name: str) -> bool:
        low, high = sorted(end[name] / end["weight"] / units[name] for end in ends)
        variance = sum(
            end[f"{name}²"] / end["weight"] ** 2
            - (end[name] / end["weight"] / units[name]) ** 2 / end["rows"]
            for end in ends
        )
        is_many = min(end["rows"] for end in ends) >= 10
        return is_many and high > WEAK * low and (high - low) ** 2 > 9 * variance

    misses, ratio = None, None
    if "miss" in units and differs("miss"):
        low, high = (Miss(end["miss"] / end["weight"], end["actual"] / end["weight"]) for end in ends)
        misses = (low, high)
    means = [[end[f"term{i}"] / end["weight"] for end in ends] for i in range(len(loss.terms))]
    if by_size and loss.signed is None and loss.rival is None and differs("term0") and all(map(all, means)):
        ratio = math.prod(
            (high / low) ** power for (low, high), power in zip(means, loss.powers, strict=True)
        )
    return Growth(misses, None if ratio is None or 1 / WEAK < ratio < WEAK else ratio)
