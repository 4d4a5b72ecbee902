"""What a reader needs to be told about a chart, under its title or in the report."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import polars as pl

from errframe._verbs.charts.calibration import Calibration
from errframe._verbs.charts.estimates import Estimates
from errframe._verbs.charts.panels import Panels
from errframe._verbs.charts.series import Forecasts
from errframe._verbs.charts.shapes import Cloud, Histogram
from errframe._verbs.explain_change import Change
from errframe._wording import percent, quantity, rounded, shortened
from errframe.exceptions import counted

Drawable = Cloud | Histogram | Calibration | Estimates | Forecasts | Change


def notes(data: Drawable) -> list[str]:
    match data:
        case Cloud():
            return of_clouds([data])
        case Histogram():
            return of_histograms([data])
        case Calibration():
            return _of_calibration(data)
        case Forecasts():
            return [*_of_forecasts(data), *data.omissions]
        case Change():
            return ["Coloured steps are causes beyond chance. Grey steps are not."]
        case Estimates():
            return [*_of_estimates(data), *data.omissions, *_cut_off(data.table, *data.reach)]


def of_clouds(clouds: Sequence[Cloud]) -> list[str]:
    line = "zero" if clouds[0].of == "resid" else "the grey line"
    sentences = [f"Above {line}, the prediction is too {clouds[0].target.way(1)}."]
    if any(cloud.is_merged for cloud in clouds):
        sentences.append("Darker dots stand for more rows.")
    if any(cloud.trend.height for cloud in clouds):
        sentences.append("The black line follows the mean.")
    if any(cloud.worst.height for cloud in clouds):
        sentences.append("Diamonds mark the largest misses.")
    return sentences


def of_histograms(histograms: Sequence[Histogram]) -> list[str]:
    target = histograms[0].target
    sentences = [f"Right of zero, the prediction is too {target.way(1)}."]
    misses = [abs(resid) for each in histograms for resid in each.worst["resid"]]
    if beyond := sum(each.beyond for each in histograms):
        largest = quantity(max(misses), target.unit)
        sentences.append(f"The axis leaves out {counted(beyond)}, with misses of up to {largest}.")
    if misses:
        sentences.append(f"Diamonds mark the largest misses{', at its edge if beyond it' if beyond else ''}.")
    return sentences


def of_panels(panels: Panels[Any], things: str) -> list[str]:
    weighted = ["Rows are weighted as in the average over series."] if panels.by_series else []
    return [*weighted, *_left_out(len(panels.shapes), panels.total, things)]


def _left_out(shown: int, total: int, things: str) -> list[str]:
    if shown == total:
        return []
    return [f"{shown} of {total:,} {things} are shown: those with most rows, and then least error."]


def _cut_off(table: pl.DataFrame, low: float, high: float) -> list[str]:
    is_cut = table["low"].count() and ((table["low"] < low) | (table["high"] > high)).any()
    return ["The widest intervals are cut off."] if is_cut else []


def _of_calibration(data: Calibration) -> list[str]:
    table, target = data.table, data.target
    if data.of == "quantiles":
        sentences = [
            "Each dot is a quantile, and lies on the diagonal if it is right.",
            f"Above it, the quantile is too {target.way(-1)}.",
            "A flatter line means that the ranges are too narrow.",
        ]
    else:
        are_tenths = table.height == 10 * table["model"].n_unique()
        part = "a tenth" if are_tenths else "a range"
        by = f", by {shortened(target.weight, 40)}" if target.weight and are_tenths else ""
        sentences = [
            f"Each dot is {part} of the predictions{by}.",
            f"Above the diagonal, they are too {target.way(1)}.",
        ]
    if table["low"].count():
        sentences.append(f"Upright lines are {percent(data.level)} intervals.")
    sentences += _cut_off(table, data.axis.low, data.axis.high)
    return sentences + _left_out(table["model"].n_unique(), data.total, "lines")


def _of_forecasts(data: Forecasts) -> list[str]:
    models = data.forecasts["model"]
    whose = f"{shortened(models[0], 40)}'s " if models.n_unique() == 1 else ""
    each = ", one for each window" if data.forecasts["window"].n_unique() > 1 else ""
    sentences = [f"Grey is the history, black the actuals, and coloured lines are {whose}forecasts{each}."]
    if data.bands.height:
        levels = [percent(level) for level in data.bands["level"].unique().sort()]
        ranges = "ranges" if len(levels) > 1 else "range"
        sentences.append(
            f"Bands are the {' and '.join(levels)} {ranges} of {shortened(data.bands['model'][0], 40)}."
        )
    if models.n_unique() > 1:
        sentences.append(f"A series' {data.metric.name} is the mean over the models.")
    return sentences


def _of_estimates(data: Estimates) -> list[str]:
    table, metric = data.table, data.metric
    if data.kind == "tuning":
        choice = f"The diamond marks the choice, {shortened(table.filter('chosen')['label'][0], 40)}."
        errors = "Lines span one standard error each way. Filled marks are within one of the best."
        return [choice, errors] if table["low"].count() else [choice]
    sentences = []
    if data.kind == "summary" and data.reference is not None:
        line = "the target" if metric.target else f"the overall {metric.name}"
        sentences.append(f"The grey line is {line}, {rounded(data.reference)}.")
    if data.kind == "comparison" and metric.goal != "zero":
        sentences.append(f"{'Above' if metric.goal == 'max' else 'Below'} zero is better.")
    if table["low"].count():
        of = " of the mean actual" if data.kind == "calibration" else ""
        sentences.append(f"{'Bands' if data.has_bands else 'Lines'} are {percent(data.level)} intervals{of}.")
    if "verdict" in table:
        if (table["verdict"] == "unclear").any():
            unclear = "clearly worse than the best" if data.kind == "ranking" else "a clear difference"
            several = ", allowing for the number of comparisons" if table.height > 1 else ""
            sentences.append(f"Hollow marks are not {unclear}{several}.")
        if data.second and (table["verdict"] == "split").any():
            sentences.append(
                f"Where it says split, {data.second.name} points the other way: state a metric to settle it."
            )
    return sentences
