"""The rules for bad and missing values: what is refused, what is dropped and what is said about it."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import cast

import polars as pl

from errframe._frames.rows import LocalRows, Rows, totals
from errframe._input.cases import Cases, with_counts
from errframe._input.models import Model
from errframe._input.names import as_raw
from errframe._input.numbers import Numbers
from errframe._input.sample import Sample, SampleT
from errframe.exceptions import ErrframeValueError, counted

# The square of a difference of two such values still fits in Float64.
LARGEST = 1e153


def needs_audit(sample: Sample) -> bool:
    return isinstance(sample, Cases) and not sample.audited


def audited(sample: SampleT) -> SampleT:
    """The sample with bad values refused, and masks that mark the rows to score."""
    return cast("SampleT", _audited(sample)) if isinstance(sample, Cases) and not sample.audited else sample


def _audited(cases: Cases) -> Cases:
    layout, numbers = cases.layout, cases.numbers
    models = list(layout.models)
    if layout.rival is not None and not layout.model_keys:
        models.append(layout.rival)
    predictions = [model.prediction for model in (*layout.references, *layout.models)]
    needed = ["y", *(column for prediction in predictions for column in prediction.columns)]
    flags = {f"lacks {i}": model.is_missing for i, model in enumerate(models)}
    flags |= {f"crossed {i}": _crossed(model) for i, model in enumerate(models) if model.prediction.levels}
    if layout.weighted:
        needed.append("weight")
        flags["gaps zero weight"] = pl.col("weight") == 0
    if isinstance(layout.baseline, Model):
        flags["has baseline"] = layout.baseline.prediction.is_present
    counts = count_and_refuse(
        cases.rows, numbers, flags | {f"gaps {name}": pl.col(name).is_nan() for name in needed}
    )
    crossed = [model for i, model in enumerate(models) if counts.get(f"crossed {i}")]
    cases = replace(cases, audited=True, notices=(*cases.notices, *_crossing_notices(cases, crossed)))
    if not any(count for name, count in counts.items() if name.startswith("gaps")):
        return cases
    if cases.request.missing == "raise":
        _refuse(
            numbers,
            {name: counts.get(f"gaps {name}", 0) for name in numbers.labels},
            "Values are missing in {}. Fill them, or pass missing='drop' to leave those rows out.",
        )
    notices = []
    if counts.get("has baseline") == 0:
        notices.append(
            "No row has a baseline, so none is scored. If with_baseline made it, check that `train` has the "
            "same series, at times that are whole seasons earlier."
        )
    gaps = {model.name: count for i, model in enumerate(models) if (count := counts[f"lacks {i}"])}
    if gaps:
        gaps = _counts_by_model(cases, models, lambda model: model.is_missing) if layout.model_keys else gaps
        notices.append(
            f"Some rows have an actual but no prediction from {with_counts(gaps)}. {_gap_rule(cases)}."
        )
    return replace(cases, gaps=gaps, notices=(*cases.notices, *notices)).masked(cases.missing)


def count_and_refuse(
    rows: Rows, numbers: Numbers, flags: Mapping[str, pl.Expr] | None = None
) -> dict[str, int]:
    """Raise if any value is invalid. In the same pass, count the rows that each flag marks."""
    problems = _problems(numbers)
    flags = dict(flags or {}) | {
        f"problem {i} {name}": flag
        for i, by_name in enumerate(problems.values())
        for name, flag in by_name.items()
    }
    counts = totals(rows, [], **{name: flag.sum() for name, flag in flags.items()}).row(0, named=True)
    for i, (message, by_name) in enumerate(problems.items()):
        _refuse(numbers, {name: counts[f"problem {i} {name}"] for name in by_name}, message)
    return counts


def checked(rows: pl.LazyFrame, numbers: Numbers, *, at_once: bool) -> pl.LazyFrame:
    """The same rows, with invalid values refused: now if `at_once`, else when the query is collected."""

    def check(batch: pl.DataFrame) -> pl.DataFrame:
        count_and_refuse(LocalRows.of(batch), numbers)
        return batch

    if at_once:
        count_and_refuse(LocalRows(rows), numbers)
        return rows
    return rows.map_batches(check, streamable=True, slice_pushdown=True)


def _problems(numbers: Numbers) -> dict[str, dict[str, pl.Expr]]:
    raw = {name: pl.col(as_raw(name)) for name in numbers.labels}
    problems = {
        "There are infinite values in {}. Replace them with a number, or with null to drop those rows.": {
            name: value.is_infinite() for name, value in raw.items()
        },
        "Weights must be zero or more, but are negative in {}.": {"weight": raw["weight"] < 0}
        if "weight" in raw
        else {},
        "A rate must be above zero, but is not in {}.": {"rate": raw["rate"] <= 0} if "rate" in raw else {},
    }
    if numbers.score_on == "raw":
        message = (
            f"Values beyond {LARGEST:g} are too large to square, in {{}}. Divide them by a power of ten."
        )
        return problems | {
            message: {
                name: pl.col(name).abs().is_between(LARGEST, math.inf, "right") for name in numbers.on_scale
            }
        }
    lowest, other = ("zero", " or, for zeros, use 'log1p'") if numbers.score_on == "log" else ("-1", "")
    message = (
        f"score_on={numbers.score_on!r} needs values above {lowest}, which fails in {{}}. Clip them{other}."
    )
    given = raw["rate"].is_not_nan() if "rate" in raw else pl.lit(True)
    return problems | {
        message: {
            name: given & raw[name].is_not_nan() & ~pl.col(name).is_finite() for name in numbers.on_scale
        }
    }


def _refuse(numbers: Numbers, counts: Mapping[str, int], message: str) -> None:
    found = {numbers.labels[name]: count for name, count in counts.items() if count}
    if found:
        raise ErrframeValueError(message.format(with_counts(found)))


def _crossed(model: Model) -> pl.Expr:
    """A lower quantile is above a higher one, by more than rounding."""
    prediction = model.prediction
    pairs = pairwise(pl.col(model.quantile(level)) for level in prediction.levels)
    gaps = [(low - high).fill_nan(0) > 1e-12 * low.abs() for low, high in pairs]
    return pl.any_horizontal(gaps) if gaps else pl.repeat(False, pl.len())


def _crossing_notices(cases: Cases, models: Sequence[Model]) -> list[str]:
    """Tell of crossed quantiles. If most rows have them, the columns must be swapped, so refuse."""
    if not models:
        return []
    crossed = _counts_by_model(cases, models, _crossed)
    present = _counts_by_model(cases, models, lambda model: model.prediction.is_present)
    for name, count in crossed.items():
        if 2 * count > present.setdefault(name, count):
            raise ErrframeValueError(
                f"The quantiles of {name!r} are out of order in {count:,} of {counted(present[name])}. "
                "Are the columns swapped? Each must go with its own level, the lower end first."
            )
    return [f"Quantiles cross in {with_counts(crossed)}. Those rows are scored as they are."]


def _counts_by_model(
    cases: Cases, models: Sequence[Model], flag: Callable[[Model], pl.Expr]
) -> dict[Hashable, int]:
    """How many rows a flag marks, for each model that has any."""
    keys, found = cases.layout.model_keys, dict[Hashable, int]()
    table = totals(cases.rows, keys, **{str(i): flag(model).sum() for i, model in enumerate(models)})
    table = table.sort(keys, nulls_last=True) if keys else table
    for i, model in enumerate(models):
        names = cases.model_names(table["model"]) if keys else [model.name]
        found |= {name: count for name, count in zip(names, table[str(i)], strict=True) if count}
    return found


def _gap_rule(cases: Cases) -> str:
    if cases.layout.rival is not None and cases.missing == "each":
        return "Each pair of models is compared on the rows that both cover"
    if not (cases.layout.model_keys or cases.layout.rival or len(cases.layout.models) > 1):
        return "They are not scored"
    if cases.missing == "each":
        return "The models are therefore scored on different rows"
    return "They are dropped for every model, so that all are scored on the same rows"
