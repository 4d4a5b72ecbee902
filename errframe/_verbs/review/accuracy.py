"""How large one model's misses are, which way they lean, and how they compare with the baseline's."""

from __future__ import annotations

from dataclasses import dataclass

import polars as pl

from errframe._engine.measure import measure
from errframe._input.cases import Cases
from errframe._verbs.review.scores import LEVEL, Contest, Pair, Score
from errframe.metrics import Metric, Stats, base, bias, d2, mae, pbias, wape
from errframe.metrics.estimate import Estimate
from errframe.metrics.words import words
from errframe.units import has_true_zero

ROWS_FOR_A_TYPICAL_ONE = 5


def _most(s: Stats) -> Estimate:
    return s.quantile(s.resid.abs(), 0.9)


def _in_tail(s: Stats) -> pl.Expr:
    return s.resid.abs() > s.on_rows(_most(s)) * (1 + 1e-9)  # rounding must not split equal misses


_OF_MISSES = {
    "mean": mae,
    "relative": wape,
    "bias": bias,
    "pbias": pbias,
    "median": Metric.derived(lambda s: s.quantile(s.resid.abs(), 0.5)),
    "most": Metric.derived(_most),
    "negative": Metric.derived(lambda s: s.mean(s.y < 0)),
}
_OF_TAIL = {
    "tail": Metric.derived(lambda s: s.mean(_in_tail(s))),
    "tail_error": Metric.derived(lambda s: s.mean_abs(s.resid * _in_tail(s)) / s.mean_abs(s.resid)),
    "tail_under": Metric.derived(lambda s: s.mean(_in_tail(s) & (s.resid > 0)) / s.mean(_in_tail(s))),
}


@dataclass(frozen=True)
class Tail:
    """The rows that miss by more than nine in ten do.

    Attributes:
        rows: Their share of the rows, which ties make less than a tenth.
        error: Their share of the absolute error.
        under: The share of them that were predicted too low.
    """

    rows: float
    error: float
    under: float


@dataclass(frozen=True)
class Accuracy:
    """One model's numbers over all of its rows.

    Attributes:
        loss: Its value of the leading loss, which `loss_is_miss` if it is the mean miss.
        mean: The mean size of a miss. `median` and `most` are what half and nine in ten stay within.
        relative: The mean miss over the mean actual. Like `relative_bias`, it is None unless y is an
            amount, of which a percentage means something.
        against_median: Its mean miss against that of always guessing the median, if that matters.
    """

    n: int
    loss: float | None
    loss_is_miss: bool
    mean: float
    median: float
    most: float
    tail: Tail | None
    relative: float | None
    bias: Score
    relative_bias: Score | None
    against_baseline: Contest
    against_median: Pair | None

    @property
    def is_typical(self) -> bool:
        """Whether the mean miss is like an ordinary row's. Under normal errors the median is 85% of it."""
        return self.n >= ROWS_FOR_A_TYPICAL_ONE and self.median >= 0.5 * self.mean

    @property
    def small_bias(self) -> float:
        """The largest bias that counts as small: a fifth of the mean miss, and at most 2% of the actuals."""
        return self.mean * min(0.2, 0.02 / self.relative if self.relative else 0.2)


def accuracy(cases: Cases, baseline: str, *, mostly_zero: bool) -> Accuracy:
    """Of one model. `baseline` is what to call the baseline."""
    loss, loss_is_miss = cases.losses[0], words(cases.losses[0]).is_miss
    # A skill has the baseline in it already, and the mean has no bias, which is no merit.
    is_comparable = not loss.uses_baseline and (loss.goal != "zero" or cases.layout.baseline != "mean")
    compared = cases.losses if is_comparable else ()
    metrics = {"loss": loss, **_OF_MISSES}
    for i, each in enumerate(compared):
        metrics |= {f"own{i}": each, f"base{i}": base(each)}
    if compared:
        metrics["gap"] = Metric.combined(lambda s: loss.badness(loss(s)) - loss.badness(s.of_baseline(loss)))
    if loss_is_miss and not mostly_zero:
        metrics |= _OF_TAIL
        # Where y is skewed, the median beats the mean without knowing any more.
        if cases.layout.baseline == "mean" and cases.average is None:
            metrics["d2"] = d2
    scores = measure(cases, metrics, infer=[name for name in ("bias", "pbias", "gap") if name in metrics])
    row = scores.table.row(0, named=True)

    def score(name: str) -> Score:
        ends = scores.interval(name, LEVEL) if name in scores.uncertainties else ()
        return Score(row.get(name, 0.0), *(end.item() for end in ends))

    numbers = cases.numbers
    has_zero = numbers.has_zero and has_true_zero(numbers.unit)
    is_amount = has_zero and row["negative"] < 0.01 and row["relative"] is not None
    pairs = [Pair(each, row[f"own{i}"], row[f"base{i}"]) for i, each in enumerate(compared)]
    has_median = row.get("d2") is not None and row["d2"] < 1
    return Accuracy(
        n=row["n"],
        loss=row["loss"],
        loss_is_miss=loss_is_miss,
        mean=row["mean"],
        median=row["median"],
        most=row["most"],
        tail=Tail(*(row[name] for name in _OF_TAIL)) if row.get("tail") else None,
        relative=row["relative"] if is_amount else None,
        bias=score("bias"),
        relative_bias=score("pbias") if is_amount else None,
        against_baseline=Contest(
            baseline, [pair for pair in pairs if None not in pair], score("gap").excludes(0)
        ),
        against_median=Pair(mae, row["mean"], row["mean"] / (1 - row["d2"])) if has_median else None,
    )
