"""The results of `summary`, `compare` and `select` in one form: a value, with an interval, for each label."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import polars as pl

from errframe._frames.table import Item
from errframe._input.cases import Cases
from errframe._verbs.charts.axes import Axis
from errframe._verbs.charts.panels import MOST_COLOURS
from errframe._verbs.result import Result, Target
from errframe._verbs.select import Choice
from errframe._verbs.summary import summary
from errframe._wording import key_text, keys_text
from errframe.exceptions import counted
from errframe.metrics import Metric

Kind = Literal["summary", "comparison", "ranking", "tuning", "calibration"]

_FEW_LINES, _MOST_LINES = 12, 40
_MOST_PERIODS = 1200


@dataclass(frozen=True, eq=False)
class Estimates:
    """What a chart of dots or lines draws.

    Attributes:
        table: `label`, `model`, `value`, `low`, `high` and `n`, in the order of drawing. If the labels
            lie along an axis, `at` holds their places. A comparison or a ranking adds `verdict` and
            each model's own `score`, and tuning adds `chosen` and `within_1se`.
        keys: What the labels are values of.
        level: That of the intervals.
        omissions: Sentences on what was left out.
        reference: A value to draw a line at.
        second: The loss that points the other way where a verdict is `split`.
    """

    kind: Kind
    table: pl.DataFrame
    keys: str
    metric: Metric
    target: Target
    level: float | None = None
    omissions: Sequence[str] = ()
    reference: float | None = None
    second: Metric | None = None
    notices: Sequence[str] = ()

    @property
    def has_bands(self) -> bool:
        """Periods and horizons run into each other. Candidates do not."""
        return "at" in self.table and self.kind != "tuning"

    @property
    def from_zero(self) -> bool:
        return self.kind not in ("tuning", "calibration")

    @property
    def extent(self) -> Axis:
        return Axis.of_means(self.table["value"])

    @property
    def reach(self) -> tuple[float, float]:
        """How far intervals are drawn: one from two rows must not squeeze all the others."""
        values = pl.col("value").append(pl.lit(0.0 if self.from_zero else None, pl.Float64))
        widths = pl.col("high") - pl.col("low")
        reach = pl.max_horizontal(
            0.75 * (values.max() - values.min()), 2 * widths.filter(widths.is_finite()).median()
        )
        low, high = self.table.select(low=values.min() - reach, high=values.max() + reach).row(0)
        return (
            (low, high)
            if self.kind != "calibration" or self.extent.linear_range is None
            else (self.extent.low / 2, high)
        )


def of_segments(cases: Cases, metrics: Sequence[Metric], ci: float | None) -> list[Estimates]:
    """For each metric, its value in each segment. One model's overall value is the reference."""
    result = summary(cases, metrics, ci)
    backtest = cases.request.backtest
    steps = backtest is not None and [key.label for key in result.keys] == [backtest.horizon]
    each = [of_summary(result, metric.name, ci, steps=steps) for metric in metrics]
    if not cases.by or result.values["model"].n_unique() != 1:
        return each
    overall = summary(cases.segmented(), metrics).values
    return [
        replace(estimates, reference=overall[name][0]) if metric.is_mean and not metric.target else estimates
        for estimates, (name, metric) in zip(each, result.metrics.items(), strict=True)
    ]


def of_summary(result: Result, name: str, level: float | None = 0.95, *, steps: bool = False) -> Estimates:
    """One of a summary's metrics. `steps` says that its segments follow each other, as horizons do."""
    own, metric = next((own, each) for own, each in result.metrics.items() if each.name == name)
    values = result.values
    ends = {end: values.get_column(f"{own}_{end}", default=None) for end in ("low", "high")}
    table = values.select("n", value=own, badness=metric.badness(pl.col(own)), **ends)
    found = arranged("summary", result, table, metric, level, steps=steps)
    return replace(found, reference=metric.target or None)


def of_comparison(result: Result, level: float) -> Estimates:
    """Differences from a rival or, for a ranking, from each segment's best."""
    loss, values = result.metrics["value"], result.values
    worse_by = loss.badness(pl.col("value")) - loss.badness(pl.col("rival"))
    table = values.select("n", "low", "high", "verdict", score="value", value="diff", badness=worse_by)
    found = arranged("ranking" if "rank" in values else "comparison", result, table, loss, level)
    return replace(found, reference=0.0, second=result.metrics.get("second"))


def of_tuning(choice: Choice, target: Target) -> Estimates:
    """Each candidate's score, and one standard error on each side."""
    value, se, count = pl.col("value"), pl.col("se"), len(choice.candidates.names)
    labels = pl.Series(map(key_text, choice.candidates.names), dtype=pl.String)
    table = choice.scores.with_columns(label=labels, model=pl.lit(""), low=value - se, high=value + se)
    numbers = [name if type(name) in (int, float) else None for name in choice.candidates.names]
    places = pl.Series(numbers, dtype=pl.Float64)
    if is_grid := places.is_finite().sum() == count:
        table = table.with_columns(at=places)
    most = _MOST_PERIODS if is_grid else _MOST_LINES
    place = pl.when("chosen").then(0).otherwise(choice.metric.badness(value).rank("ordinal"))
    shown = table.filter(place.fill_null(count + 1).rank("ordinal") <= most)
    omissions = [f"The best {most:,} of {count:,} candidates are shown."] if count > most else []
    keys = "model" if choice.candidates.label is None else str(choice.candidates.label)
    return Estimates("tuning", shown, keys, choice.metric, target, omissions=omissions)


def arranged(
    kind: Kind,
    result: Result,
    values: pl.DataFrame,
    metric: Metric,
    level: float | None,
    *,
    steps: bool = False,
) -> Estimates:
    """Label a result's rows, and keep as many as can be read: the best models, in their worst segments.

    Args:
        values: For each row, what `Estimates.table` holds beside the labels, and its `badness`.
    """
    keys = result.keys or [result.model]
    segment = [f"key{i}" for i in range(len(keys))]
    table = values.with_row_index().with_columns(
        pl.col("low", "high").cast(pl.Float64),
        **{name: key.plain for name, key in zip(segment, keys, strict=True)},
        model=result.model.plain,
    )
    omissions = []
    models = table["model"].n_unique() if result.keys else 1
    most_models = MOST_COLOURS - 1 if kind == "calibration" else MOST_COLOURS
    if models > most_models:
        pooled = (pl.col("badness") * pl.col("n")).sum().over("model")
        table = _first_keys(table, pooled, ["model"], most_models)
        omissions.append(f"The best {most_models} of {models:,} models are shown.")

    lines, first = table.n_unique(segment), table[segment[0]]
    per_line = max(table.height // max(lines, 1), 1)
    listable = _MOST_LINES // min(per_line, 3)
    on_axis = len(result.keys) == 1 and lines > 2 and (steps or _is_axis(table, lines > _FEW_LINES))
    most = _MOST_PERIODS // per_line if on_axis else listable
    # Models are listed best first, and segments worst first.
    order = -pl.col("badness").max().over(segment) if result.keys else pl.col("badness")
    if lines > most:
        table, on_axis = _first_keys(table, order, segment, listable), False
        which = "worst {} of {:,} segments" if result.keys else "best {} of {:,} models"
        omissions.append(f"The {which.format(table.n_unique(segment), lines)} are shown.")
    if on_axis and first.has_nulls():
        omissions.append(f"Rows without a {keys[0].label} are not shown.")
        table = table.drop_nulls(segment)
    if lines > most or (kind == "ranking" and not result.keys) or not _have_order(keys):
        table = table.sort(order, "index", nulls_last=True)
    if undefined := table["value"].null_count():
        omissions.append(f"{metric.name} is not defined for {counted(undefined, 'point')}.")

    table = table.with_columns(label=_texts(table.select(segment)), model=_texts(table.select("model")))
    title = " and ".join(str(key.label) for key in keys)
    if on_axis:
        table = table.with_columns(at=_places(table[segment[0]]))
        title += " (hours)" if first.dtype == pl.Duration else ""
    table = table.drop(*segment, "badness")
    return Estimates(kind, table, title, metric, result.target, level, omissions, notices=result.notices)


def _texts(keys: pl.DataFrame) -> pl.Series:
    return pl.Series([keys_text(row) for row in keys.iter_rows()], dtype=pl.String)


def _is_axis(table: pl.DataFrame, are_many: bool) -> bool:
    """Whether the keys should lie along an axis.

    Times always do. Numbers do if neighbours score alike, as horizons do and shop numbers do not.
    """
    dtype = table["key0"].dtype
    if dtype in (pl.Date, pl.Datetime):
        return True
    if not (are_many and (dtype.is_numeric() or dtype == pl.Duration)):
        return False
    value = pl.col("value")
    centred = table.select("model", value - value.mean().over("model"))
    likeness = centred.select(pl.corr(value, value.shift().over("model")))
    return (likeness.fill_nan(None).item() or 0) > 0.5


def _places(keys: pl.Series) -> pl.Series:
    if keys.dtype == pl.Duration:
        return keys.dt.total_milliseconds() / 3_600_000
    if keys.dtype.is_numeric():
        return keys.cast(pl.Float64)
    return (keys.cast(pl.Datetime) if keys.dtype == pl.Date else keys).dt.replace_time_zone(None)


def _first_keys(table: pl.DataFrame, order: pl.Expr, keys: list[str], most: int) -> pl.DataFrame:
    """The rows of the keys that come first in this order."""
    kept = table.sort(order, "index", nulls_last=True).select(keys).unique(maintain_order=True).head(most)
    return table.join(kept, on=keys, how="semi", nulls_equal=True).sort("index")


def _have_order(keys: Sequence[Item]) -> bool:
    """Whether the order of the labels means something, as that of bins does and that of cities does not."""
    return len(keys) > 1 or keys[0].is_ordered
