"""How large one model's misses are, which way they lean, and how they compare with the baseline's."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from errframe._input.cases import Cases
from errframe._verbs.review.scores import Contest, Pair, Score, scored
from errframe.metrics import Metric, Stats, base, bias, d2, mae, pbias, wape
from errframe.metrics.estimate import Estimate
from errframe.metrics.words import words
from errframe.units import has_true_zero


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
    dropped: int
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


def accuracy(cases: Cases, baseline: str, *, mostly_zero: bool) -> Accuracy:
    """Of one model. `baseline` is what to call the baseline."""
    losses = [loss for loss in cases.losses if not loss.uses_baseline] or [mae]
    first = losses[0]
    with_intervals = {
        "bias": bias,
        "pbias": pbias,
        "gap": Metric.combined(lambda s: first.badness(first(s)) - first.badness(s.of_baseline(first))),
    }
    values = {
        "loss": cases.losses[0],
        "mean": mae,
        "relative": wape,
        "median": Metric.derived(lambda s: s.quantile(s.resid.abs(), 0.5)),
        "most": Metric.derived(lambda s: s.quantile(s.resid.abs(), 0.9)),
        "negative": Metric.derived(lambda s: s.mean(s.y < 0)),
        **{f"own{i}": loss for i, loss in enumerate(losses)},
        **{f"base{i}": base(loss) for i, loss in enumerate(losses)},
    }
    # A guess that knows no more than the mean does may still beat it, where y is skewed.
    tries_median = cases.layout.baseline == "mean" and words(first).is_miss and cases.average is None
    if tries_median and not mostly_zero:
        values["d2"] = d2
    row = scored(cases, values, None).values.row(0, named=True)
    row |= scored(cases, with_intervals).values.row(0, named=True)

    numbers = cases.numbers
    is_amount = numbers.score_on == "raw" and not numbers.are_times and has_true_zero(numbers.unit)
    is_amount = is_amount and row["negative"] < 0.01 and row["relative"] is not None
    pairs = [
        Pair(loss, row[f"own{i}"], row[f"base{i}"])
        for i, loss in enumerate(losses)
        if row[f"own{i}"] is not None and row[f"base{i}"] is not None
    ]
    loss_is_miss = words(cases.losses[0]).is_miss
    has_median = row.get("d2") is not None and row["d2"] < 1
    return Accuracy(
        n=row["n"],
        dropped=row["dropped"],
        loss=row["loss"],
        loss_is_miss=loss_is_miss,
        mean=row["mean"],
        median=row["median"],
        most=row["most"],
        tail=_tail(cases, row) if loss_is_miss and not mostly_zero else None,
        relative=row["relative"] if is_amount else None,
        bias=Score.of(row, "bias"),
        relative_bias=Score.of(row, "pbias") if is_amount else None,
        against_baseline=Contest(baseline, pairs, Score.of(row, "gap").excludes(0)),
        against_median=Pair(mae, row["mean"], row["mean"] / (1 - row["d2"])) if has_median else None,
    )


def _tail(cases: Cases, overall: Mapping[str, Any]) -> Tail | None:
    cut: float = overall["most"] * (1 + 1e-9)  # rounding must not split equal misses

    def is_in(s: Stats) -> pl.Expr:
        return s.resid.abs() > cut

    def error(s: Stats) -> Estimate:
        return s.mean_abs(s.resid * is_in(s)) / s.mean_abs(s.resid)

    metrics = {
        "rows": Metric.derived(lambda s: s.mean(is_in(s))),
        "error": Metric.derived(error),
        "under": Metric.derived(lambda s: s.mean(s.resid > cut) / s.mean(is_in(s))),
    }
    tail = Tail(*scored(cases, metrics, None).values.select(*metrics).row(0))
    return tail if tail.rows else None
