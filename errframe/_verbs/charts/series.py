"""A few series of a backtest: their recent history, their actuals and each window's forecasts."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from errframe._engine.measure import measure
from errframe._input.cases import Cases, values_of
from errframe._input.models import Model, central_intervals
from errframe._input.names import as_read
from errframe._input.reading import read_cases
from errframe._input.request import Request, require_count
from errframe._methods.baselines.panel import Panel
from errframe._methods.baselines.timeline import Timeline
from errframe._verbs.charts.panels import MOST_COLOURS, on_axis
from errframe._verbs.result import Target
from errframe._wording import key_text, keys_text
from errframe.exceptions import ErrframeTypeError, ErrframeValueError, counted, suggestion
from errframe.metrics import Metric

MOST_SERIES = 24
_MOST_TIMES = 500
_MOST_WINDOWS = 12
_LEAST_HISTORY = 36
SERIES_WEIGHT = Metric.derived(lambda s: s.max(pl.col("average_weight")))


@dataclass(frozen=True, eq=False)
class Forecasts:
    """Each table has `panel`, a position in `labels`, and `at`, a number or milliseconds since 1970.

    Attributes:
        losses: For each series, the mean of its models' values of `metric`.
        actuals: `value`, and whether it `is_history`.
        forecasts: `model`, the number of the `window`, and `value`.
        bands: `model`, `window`, `level`, `low` and `high`, for the best model that has intervals.
        total: How many series the worst were taken from. None if they were named.
        is_dated: `at` holds times.
    """

    labels: Sequence[str]
    losses: Sequence[float | None]
    actuals: pl.DataFrame
    forecasts: pl.DataFrame
    bands: pl.DataFrame
    metric: Metric
    target: Target
    total: int | None
    time: str
    is_dated: bool
    omissions: Sequence[str]
    notices: Sequence[str]


def forecasts(request: Request, n: int = 6, names: Any = None) -> Forecasts | None:
    """The `n` worst series, or the named ones. None if no row could be scored."""
    if (record := request.backtest) is None:
        raise ErrframeTypeError("plot.series needs a backtest: cv.err.backtest(train=history).plot.series().")
    require_count("n", n)
    names = names if names is None or isinstance(names, list) else [names]
    if not 0 < (n if names is None else len(names)) <= MOST_SERIES:
        raise ErrframeValueError(f"plot.series draws from 1 to {MOST_SERIES} series at a time.")
    panel, timeline, _ = Panel.of_backtest(request, record)
    reader, loss = panel.learning.target.reader, request.losses[0]
    extra = {as_read(name): column for name, column in reader.columns.items()}
    cases = read_cases(request, by=list(record.series), metrics=[loss], extra=extra).pooled()
    weights = {} if request.average_weight is None else {"series_weight": SERIES_WEIGHT}
    scores = measure(cases, {"loss": loss, **weights})
    cases, table = scores.cases, scores.table.filter(pl.col("n") > 0)
    if table.is_empty():
        return None

    each = _each_series(cases, table, loss)
    chosen = (each.head(n) if names is None else _named(cases, each, names)).with_row_index("panel")
    matching = {f"match {key}": reader.values[key] for key in panel.keys}
    rows = _rows(
        cases, chosen, ticks=reader.values["time"], window=reader.values.get("cutoff", pl.lit(0)), **matching
    )
    recent = rows.filter(pl.col("window").rank("dense", descending=True).over("panel") <= _MOST_WINDOWS)
    recent = recent.filter(pl.col("ticks").rank("dense", descending=True).over("panel") <= _MOST_TIMES)
    actuals = recent.group_by("panel", "ticks").agg(
        value=pl.col("actual").fill_nan(None).max(), is_history=False
    )
    if cases.numbers.change.rate is None:
        actuals = pl.concat([_history(cases, panel, recent), actuals])
    lines, bands, omissions = _predictions(cases, table, recent, loss)
    if recent.height < rows.height:
        omissions.append("Only the latest forecasts are shown.")
    if names is None and (unranked := each["loss"].null_count()):
        omissions.append(f"{loss.name} is not defined for {counted(unranked, 'series')}.")
    return Forecasts(
        [keys_text(key) or Target.of(cases).name for key in _keys(cases, chosen)],
        chosen["loss"].to_list(),
        _placed(actuals, timeline),
        _placed(lines, timeline),
        _placed(bands, timeline),
        loss,
        Target.of(cases),
        each.height if names is None else None,
        f"{record.time} (hours)" if timeline.kind == "duration" else str(record.time),
        timeline.kind == "time",
        omissions,
        cases.notices,
    )


def series_names(cases: Cases, series: pl.DataFrame) -> list[Any]:
    """Each series of a table as a user names it: by its key, or by a tuple if it has several."""
    return [key[0] if len(key) == 1 else key for key in _keys(cases, series)]


def _each_series(cases: Cases, scores: pl.DataFrame, loss: Metric) -> pl.DataFrame:
    """The keys of the series with their mean `loss`, and those that add most to the average first."""
    badness = loss.badness(pl.col("loss")) * (pl.col("series_weight") if "series_weight" in scores else 1.0)
    means = scores.group_by(*cases.by, one=pl.lit(1), maintain_order=True).agg(
        pl.mean("loss"), badness=badness.mean()
    )
    return means.sort(-pl.col("badness").round_sig_figs(12), nulls_last=True, maintain_order=True)


def _keys(cases: Cases, series: pl.DataFrame) -> list[tuple[Any, ...]]:
    columns = [values_of(column, series[key]) for key, column in cases.segment_columns.items()]
    return list(zip(*columns, strict=True)) if columns else [()]


def _named(cases: Cases, series: pl.DataFrame, names: Sequence[Any]) -> pl.DataFrame:
    places = {name: i for i, name in enumerate(series_names(cases, series))}
    if not cases.by:
        raise ErrframeValueError("This backtest has one series, so leave out `series`.")
    for name in names:
        if not isinstance(name, Hashable) or name not in places:
            raise ErrframeValueError(f"There is no scored series {name!r:.80}. {suggestion(name, places)}")
    return series[[places[name] for name in dict.fromkeys(names)]]


def _rows(cases: Cases, chosen: pl.DataFrame, **columns: pl.Expr) -> pl.DataFrame:
    """The chosen series' rows, with their `panel`, and every prediction as an axis takes it."""
    keys, wanted = list(cases.by), chosen.lazy().select("panel", *cases.by)
    names = [name for model in cases.layout.models for name in model.prediction.columns]
    columns |= {name: on_axis(cases, name) for name in names} | {"actual": on_axis(cases, "y")}
    kept = cases.segmented(["panel"]).keys

    def step(part: pl.LazyFrame) -> pl.LazyFrame:
        placed = part.join(wanted, keys, nulls_equal=True) if keys else part.join(wanted, how="cross")
        return placed.select(*kept, **columns)

    return cases.rows.reduce(step).drop_nulls("ticks").with_columns(pl.col("window").rank("dense"))


def _history(cases: Cases, panel: Panel, rows: pl.DataFrame) -> pl.DataFrame:
    """Each series' values before its first forecast, at as many times as are forecast, or a few more."""
    keys = {f"match {key}": pl.col(key) for key in panel.keys}
    count = pl.n_unique("ticks").clip(_LEAST_HISTORY, _MOST_TIMES)
    starts = rows.group_by("panel", *keys).agg(start=pl.min("ticks"), count=count).lazy()
    value = pl.col("y") * 1000 if cases.numbers.are_times else cases.numbers.scored(pl.col("y"))

    def step(part: pl.LazyFrame) -> pl.LazyFrame:
        part = part.select(**keys, ticks="time", value=value)
        own = part.join(starts, list(keys), nulls_equal=True) if keys else part.join(starts, how="cross")
        return own.filter(pl.col("ticks") < pl.col("start"))

    past = panel.observations().reduce(step)
    recent = past.filter(pl.col("ticks").rank("dense", descending=True).over("panel") <= pl.col("count"))
    return recent.select("panel", "ticks", "value", is_history=True)


def _predictions(
    cases: Cases, scores: pl.DataFrame, rows: pl.DataFrame, loss: Metric
) -> tuple[pl.DataFrame, pl.DataFrame, list[str]]:
    """The lines of the best models, the two widest bands of the best that has any, and what is left out."""
    badness = loss.badness(pl.col("loss")).mean().fill_null(float("inf"))
    models = cases.models
    ranked = sorted(
        range(len(models)), key=lambda i: scores.filter(models[i].in_table).select(badness).item()
    )

    def drawn(model: Model, **values: Any) -> pl.DataFrame:
        own = rows.filter(cases.is_row_of(model))
        return own.select("panel", "ticks", "window", model=pl.lit(key_text(model.name)), **values)

    lines = pl.concat(drawn(models[i], value=models[i].point) for i in sorted(ranked[:MOST_COLOURS]))
    bands = lines.clear().select(pl.exclude("value"), level="value", low="value", high="value")
    for model in (models[i] for i in ranked[:MOST_COLOURS]):
        if levels := sorted(central_intervals(model.prediction.levels))[-2:]:
            ends = [(each, model.quantile((1 - each) / 2), model.quantile((1 + each) / 2)) for each in levels]
            bands = pl.concat(drawn(model, level=level, low=low, high=high) for level, low, high in ends)
            break
    left_out = [f"The best {MOST_COLOURS} of {len(models):,} models are shown."]
    return lines, bands, left_out if len(models) > MOST_COLOURS else []


def _placed(table: pl.DataFrame, timeline: Timeline) -> pl.DataFrame:
    """Ticks as an axis takes them: the local clock's milliseconds, hours, or the numbers themselves."""
    table = table.sort([name for name in ("panel", "window", "ticks") if name in table], maintain_order=True)
    at = timeline.clock(table["ticks"]).cast(pl.Float64)
    ticks_a_step = {"time": timeline.second / 1000, "duration": timeline.second * 3600}.get(timeline.kind, 1)
    return table.with_columns(at=at / ticks_a_step).drop("ticks")
