"""What a review adds for a backtest: the error by horizon, over time and by series."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from errframe._frames.frame import Column
from errframe._input.cases import Cases
from errframe._input.reading import named_keys
from errframe._input.request import Request
from errframe._verbs.charts.estimates import Estimates, of_summary
from errframe._verbs.charts.series import SERIES_WEIGHT, Forecasts, forecasts, series_names
from errframe._verbs.result import Result
from errframe._verbs.review.scores import LEVEL, Score, scored
from errframe.metrics import Metric, base, mean_y, pbias

_WORST_SERIES = 6
_STEPS_AHEAD = Metric.derived(lambda s: s.mean(pl.col("ahead")))


@dataclass(frozen=True, eq=False)
class Steps:
    """The loss at each horizon or time.

    Attributes:
        table: In order, each `step` with `n`, `pbias`, the `loss` with its interval and the `baseline`'s.
            A time also has its mean horizon, `ahead`.
        lines: Those two losses, to be drawn.
    """

    table: pl.DataFrame
    lines: Estimates
    loss: Metric

    @property
    def grows(self) -> bool:
        """Whether the loss at the last step is clearly above that at the first."""
        if self.table.is_empty():
            return False
        first, last = (Score.of(self.table.row(end, named=True), "loss") for end in (0, -1))
        return first.is_below(last)

    @property
    def wins(self) -> int:
        """At how many steps the subject is better than the baseline."""
        return _wins(self.table, self.loss)

    def middle_and_worst(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The rows of the steps with the median loss and the worst loss."""
        ordered = self.table.sort(self.loss.badness(pl.col("loss")), maintain_order=True)
        return ordered.row(ordered.height // 2, named=True), ordered.row(-1, named=True)


@dataclass(frozen=True, eq=False)
class BySeries:
    """The series that have a loss.

    Attributes:
        worst: The worst few, with `n`, `mean_y`, `pbias`, the `loss` and the `baseline`'s.
        keys: Their names. A lone series has none.
        wins: In how many the subject is better than the baseline.
    """

    worst: pl.DataFrame
    keys: pl.DataFrame
    count: int
    wins: int
    pictures: Forecasts | None


@dataclass(frozen=True, eq=False)
class Backtested:
    """With `pools_steps`, each step pools the rows of all series, though the overall loss is their mean."""

    by_horizon: Steps
    over_time: Steps
    by_series: BySeries
    pools_steps: bool


def step_columns(request: Request) -> dict[str, Column]:
    """The keys to read beside the cases of a backtest."""
    if (backtest := request.backtest) is None:
        return {}
    frame = request.frame
    return {
        "horizon": frame.key(backtest.horizon),
        "ahead": frame.value(backtest.horizon),
        "period": frame.key(backtest.time),
        **_series_keys(request),
    }


def _series_keys(request: Request) -> dict[str, Column]:
    """Those of the backtest, which need not be what `average` goes over."""
    return named_keys(request.frame, "forecast", list(request.backtest.series) if request.backtest else None)


def backtested(cases: Cases, name: str) -> Backtested | None:
    """Of one model, which has this name. None unless it is a backtest."""
    if cases.request.backtest is None:
        return None
    loss = cases.losses[0]
    metrics = {"loss": loss, "baseline": base(loss), "pbias": pbias}
    each = cases.pooled().segmented(_series_keys(cases.request))
    weight = {} if cases.request.average_weight is None else {"weight": SERIES_WEIGHT}
    series = scored(each, {**metrics, "mean_y": mean_y, **weight}, None)
    # A series may have one row at a step, and the root of one square is an absolute error again.
    pools = loss.root and cases.average is not None and cases.average.scaled_only and not weight
    if pools:
        cases = each.within(series.values.drop_nulls("loss"))
    # The rows of one period have no order in time to allow for.
    by_period = replace(cases.segmented(["period"]), time=None)
    return Backtested(
        _steps(cases.segmented(["horizon"]), metrics, name),
        _steps(by_period, metrics | {"ahead": _STEPS_AHEAD}, name),
        _by_series(each, series),
        pools and loss.is_scaled,
    )


def _steps(cases: Cases, metrics: Mapping[str, Metric], name: str) -> Steps:
    found = scored(cases, metrics)
    own, theirs = (of_summary(found, metrics[each].name, LEVEL, steps=True) for each in ("loss", "baseline"))
    no_interval = dict.fromkeys(["low", "high"], pl.lit(None, pl.Float64))
    lines = [
        own.table.with_columns(model=pl.lit(name)),
        theirs.table.with_columns(model=pl.lit("the baseline"), **no_interval),
    ]
    table = found.values.with_columns(step=found.keys[0].plain).drop_nulls(["step", "loss"])
    return Steps(table, replace(own, table=pl.concat(lines)), metrics["loss"])


def _by_series(each: Cases, found: Result) -> BySeries:
    """The worst are those that add most to the average, so any weights of the series count."""
    loss = found.metrics["loss"]
    table = found.values.with_row_index().drop_nulls("loss")
    part = loss.badness(pl.col("loss")) * (pl.col("weight") if "weight" in found.metrics else 1.0)
    worst = table.sort(-part.round_sig_figs(12), "index").head(_WORST_SERIES)
    keys = pl.DataFrame({str(key.label): key.plain.gather(worst["index"]) for key in found.keys})
    return BySeries(worst, keys, table.height, _wins(table, loss), _pictures(each, worst))


def _wins(table: pl.DataFrame, loss: Metric) -> int:
    return int(table.select((loss.badness(pl.col("loss")) < loss.badness(pl.col("baseline"))).sum()).item())


def _pictures(cases: Cases, worst: pl.DataFrame) -> Forecasts | None:
    """They need the history beside the forecasts, and so a reading of their own."""
    if worst.is_empty():
        return None
    request, (model,) = cases.request, cases.layout.models
    names = series_names(cases, worst) if cases.by else None
    return forecasts(replace(request.only(model.name), metric=cases.losses[0]), names=names)
