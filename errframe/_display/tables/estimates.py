"""The tables of `summary`, `compare` and `select` in one form: a value, with an interval, for each label."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
import polars as pl

from errframe._display.tables.target import Target
from errframe._frames.table import Table
from errframe._input.reading import read_cases
from errframe._input.request import Request
from errframe._input.segments import By
from errframe._verbs import compare as comparing
from errframe._verbs import summary as summarising
from errframe._verbs.select import select
from errframe._wording import key_text
from errframe.exceptions import ErrframeWarning, counted, warn
from errframe.metrics import Metric
from errframe.metrics.names import MetricLike, resolve

MOST_LINES = 40
MOST_MODELS = 6
MOST_PERIODS = 1200
COMPARED = ("n", "dropped", "score", "change", "p_raw", "p", "value", "low", "high", "verdict")


@dataclass(frozen=True, eq=False)
class Estimates:
    """What a chart of dots or lines draws.

    Attributes:
        table: `label`, `model`, `value`, `low`, `high` and `n`, in the order of drawing. If the labels
            lie along an axis, `at` holds their places.
        keys: What the labels are values of.
        notes: What was left out.
        reference: A value to draw a line at.
    """

    table: pl.DataFrame
    keys: str
    metric: Metric
    target: Target
    notes: Sequence[str] = ()
    reference: float | None = None


@contextmanager
def already_warned() -> Iterator[None]:
    """For a second look at rows that the user has been warned about."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ErrframeWarning)
        yield


def summary(request: Request, metrics: Sequence[Metric], by: By = None, ci: float | None = None) -> Table:
    cases = read_cases(request, by=by, metrics=metrics)
    result = summarising.tidied(cases, summarising.summary(cases, metrics, ci), with_intervals=bool(ci))
    for notice in result.notices:
        warn(notice)
    return result.labelled(request.frame)


def compare(request: Request, against: Any, level: float, by: By = None, horizon: int | None = None) -> Table:
    cases = read_cases(request, by=by, metrics=request.losses, against=against)
    result = comparing.compare(cases, level, horizon)
    for notice in result.notices:
        warn(notice)
    return result.labelled(request.frame)


def by_position(table: Table, names: Sequence[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A result's keys, and its last columns under these names, whatever clash may have renamed them."""
    columns = table.plain().get_columns()
    own = zip(names, columns[-len(names) :], strict=True)
    return pl.DataFrame(columns[: -len(names)]), pl.DataFrame(dict(own))


def of_segments(request: Request, by: By, metrics: Sequence[Metric], ci: float | None) -> list[Estimates]:
    """For each metric, its value in each segment. One model's overall value is the reference."""
    request = replace(request, pred=request.preds)
    found = summary(request, by=by, metrics=metrics, ci=ci)
    keys, own = by_position(found, ["metric", "value", *["low", "high"] * bool(ci), "unit", "n", "dropped"])
    if not ci:
        own = own.with_columns(low=pl.lit(None, pl.Float64), high=pl.lit(None, pl.Float64))
    overall = [None] * len(metrics)
    if keys.width > 1 and keys.to_series(-1).n_unique() == 1:
        with already_warned():
            whole = summary(request, metrics=metrics)
        overall = by_position(whole, ["value", "unit", "n", "dropped"])[1]["value"].to_list()
    each = []
    for metric, value in zip(metrics, overall, strict=True):
        rows, badness = own["metric"] == metric.name, metric.badness(pl.col("value"))
        arranged = _arranged(request, found, keys.filter(rows), own.filter(rows), metric, badness)
        each.append(replace(arranged, reference=value if metric.is_mean else None))
    return each


def of_comparison(request: Request, metric: MetricLike, **arguments: Any) -> Estimates:
    found, own = compare(request, **arguments), resolve(metric)
    keys, values = by_position(found, COMPARED)
    worse_by = own.badness(pl.col("score")) - own.badness(pl.col("score") - pl.col("value"))
    return replace(_arranged(request, found, keys, values, own, worse_by), reference=0.0)


def of_tuning(request: Request, metric: MetricLike, **arguments: Any) -> Estimates:
    """Each candidate's score and one standard error on each side, with `chosen` and `within_1se`."""
    choice = select(request, **arguments)
    named, *columns = choice.labelled(request.frame).plain().get_columns()
    candidates = named.alias("")  # Series methods read some names as patterns
    names, own = ("n", "value", "se", "fold_mean", "within_1se", "chosen"), choice.metric
    value, se = pl.col("value"), pl.col("se")
    table = pl.DataFrame(dict(zip(names, columns, strict=True))).with_columns(
        label=_texts(candidates.to_frame()), model=pl.lit(""), low=value - se, high=value + se
    )
    is_grid = candidates.dtype.is_numeric() and candidates.cast(pl.Float64).is_finite().sum() == table.height
    if is_grid:
        table = table.with_columns(at=candidates.cast(pl.Float64))
    most = MOST_PERIODS if is_grid else MOST_LINES
    place = pl.when("chosen").then(0).otherwise(own.badness(value).rank("ordinal"))
    notes = [f"The best {most:,} of {table.height:,} candidates are shown."] * (table.height > most)
    shown = table.filter(place.fill_null(table.height + 1).rank("ordinal") <= most)
    return Estimates(shown, named.name, own, Target.of(request), notes)


def _texts(keys: pl.DataFrame) -> pl.Series:
    return pl.Series([" · ".join(map(key_text, row)) for row in keys.iter_rows()], dtype=pl.String)


def _arranged(
    request: Request, found: Table, keys: pl.DataFrame, own: pl.DataFrame, metric: Metric, badness: pl.Expr
) -> Estimates:
    """Label the rows, and keep as many as can be read: the best models, in their worst segments."""
    names = [f"key{i}" for i in range(keys.width)]
    keyed = pl.DataFrame(dict(zip(names, keys.get_columns(), strict=True))).hstack(own)
    table = keyed.with_row_index().with_columns(badness=badness)
    model, segment = names[-1], names[:-1] or names
    notes = []
    if keys.width > 1 and (models := table[model].n_unique()) > MOST_MODELS:
        pooled = (pl.col("badness") * pl.col("n")).sum().over(model)
        table = _leading(table, pooled, [model], MOST_MODELS)
        notes.append(f"The best {MOST_MODELS} of {models:,} models are shown.")

    lines, first = table.n_unique(segment), table[segment[0]]
    per_line = max(table.height // max(lines, 1), 1)
    listable = MOST_LINES // min(per_line, 3)
    on_axis = keys.width == 2 and lines > 2 and _is_axis(first, table["value"], per_line, lines > listable)
    most = MOST_PERIODS // per_line if on_axis else listable
    # Models are listed best first, and segments worst first.
    order = pl.col("badness") if keys.width == 1 else -pl.col("badness").max().over(segment)
    if lines > most:
        table, on_axis = _leading(table, order, segment, listable), False
        which = "best {} of {:,} models" if keys.width == 1 else "worst {} of {:,} segments"
        notes.append(f"The {which.format(table.n_unique(segment), lines)} are shown.")
    if on_axis and first.has_nulls():
        notes.append(f"Rows without a {keys.columns[0]} are not shown.")
        table = table.drop_nulls(segment)
    if lines > most or not _has_order(found, keys):
        table = table.sort(order, "index", nulls_last=True)
    if undefined := table["value"].null_count():
        notes.append(f"{metric.name} is not defined for {counted(undefined, 'point')}.")

    table = table.with_columns(label=_texts(table.select(segment)), model=_texts(table.select(model)))
    title = " and ".join(keys.columns[:-1]) or keys.columns[0]
    if on_axis:
        table = table.with_columns(at=_places(table[segment[0]]))
        title += " (hours)" * (first.dtype == pl.Duration)
    return Estimates(table.drop(names), title, metric, Target.of(request), notes)


def _is_axis(keys: pl.Series, values: pl.Series, per_key: int, too_many_to_list: bool) -> bool:
    """Times are. Numbers are if neighbours score alike, as horizons do and shop numbers do not."""
    if keys.dtype in (pl.Date, pl.Datetime):
        return True
    if not (too_many_to_list and (keys.dtype.is_numeric() or keys.dtype == pl.Duration)):
        return False
    likeness = values.gather_every(per_key).to_frame("v").select(pl.corr("v", pl.col("v").shift()))
    return (likeness.fill_nan(None).item() or 0) > 0.5


def _places(keys: pl.Series) -> pl.Series:
    if keys.dtype == pl.Duration:
        return keys.dt.total_milliseconds() / 3_600_000
    if keys.dtype.is_numeric():
        return keys.cast(pl.Float64)
    return (keys.cast(pl.Datetime) if keys.dtype == pl.Date else keys).dt.replace_time_zone(None)


def _leading(table: pl.DataFrame, order: pl.Expr, keys: list[str], most: int) -> pl.DataFrame:
    """The rows of the keys that come first in this order."""
    kept = table.sort(order, "index", nulls_last=True).select(keys).unique(maintain_order=True).head(most)
    return table.join(kept, on=keys, how="semi", nulls_equal=True).sort("index")


def _has_order(found: Table, keys: pl.DataFrame) -> bool:
    """Whether the order of the labels means something, as that of bins does and that of cities does not."""
    dtype = keys.dtypes[0]
    own = found.items[0].values.dtype
    ordered = getattr(own, "ordered", isinstance(own, pd.IntervalDtype))
    return keys.width > 2 or ordered or dtype not in (pl.String, pl.Categorical)
