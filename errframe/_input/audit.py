"""The rules for bad and missing values: what is refused, what is dropped and what is said about it."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from dataclasses import replace

import polars as pl

from errframe._frames.rows import LocalRows, Rows, totals
from errframe._input.cases import Cases
from errframe._input.numbers import Numbers
from errframe.exceptions import ErrframeValueError, counted, warn

# The square of a difference of two such values still fits in Float64.
LARGEST = 1e153


def audited(cases: Cases) -> Cases:
    """The cases with bad values refused, and masks that mark the rows to score."""
    if cases.audited:
        return cases
    layout, numbers = cases.layout, cases.numbers
    needed = [
        "y",
        *["weight"] * layout.weighted,
        *["baseline"] * layout.has_baseline,
        *["rival"] * layout.has_rival,
    ]
    models = [*layout.preds, *["rival"] * (layout.has_rival and not layout.long)]
    counts = count_and_refuse(
        cases.rows,
        numbers,
        {f"gaps {name}": pl.col(name).is_nan() for name in [*needed, *layout.preds]}
        | {f"lacks {name}": _lacks(name) for name in models}
        | ({"has baseline": pl.col("baseline").is_not_nan()} if layout.has_baseline else {})
        | ({"gaps zero weight": pl.col("weight") == 0} if layout.weighted else {}),
    )
    if not any(count for name, count in counts.items() if name.startswith("gaps")):
        return replace(cases, audited=True)
    if cases.request.missing == "raise":
        _refuse(
            numbers,
            {name: counts.get(f"gaps {name}", 0) for name in numbers.labels},
            "Values are missing in {}. Fill them, or pass missing='drop' to leave those rows out.",
        )
    if counts.get("gaps baseline") and not counts["has baseline"]:
        warn(
            "No row has a baseline, so none is scored. If with_baseline made it, check that `train` has the "
            "same series, at times that are whole seasons earlier."
        )
    lacking = {numbers.labels[name]: counts[f"lacks {name}"] for name in models if counts[f"lacks {name}"]}
    if lacking:
        _warn_lacking(cases, _lacking_by_model(cases) if layout.long else lacking)
    return _masked(cases, needed, across_models=bool(lacking))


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
    """The same rows, with invalid values refused now or, so that lazy stays lazy, when they are computed."""

    def check(batch: pl.DataFrame) -> pl.DataFrame:
        count_and_refuse(LocalRows.of(batch), numbers)
        return batch

    if at_once:
        count_and_refuse(LocalRows(rows), numbers)
        return rows
    return rows.map_batches(check, streamable=True, slice_pushdown=True)


def _problems(numbers: Numbers) -> dict[str, dict[str, pl.Expr]]:
    raw = {name: pl.col(f"{name}_raw") for name in numbers.labels}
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
        raise ErrframeValueError(message.format(_listed(found)))


def _listed(counts: Mapping[Hashable, int], most: int = 20) -> str:
    parts = [f"{label!r} ({counted(count)})" for label, count in counts.items()]
    return ", ".join(parts[:most]) + (f" and {len(parts) - most:,} more" if len(parts) > most else "")


def _lacks(pred: str) -> pl.Expr:
    return pl.col("y").is_not_nan() & pl.col(pred).is_nan()


def _lacking_by_model(cases: Cases) -> dict[Hashable, int]:
    counts = totals(cases.rows, ["model"], rows=_lacks("pred0").sum()).filter(pl.col("rows") > 0)
    counts = counts.sort("model", nulls_last=True)
    return dict(zip(cases.model_names(counts["model"]), counts["rows"], strict=True))


def _warn_lacking(cases: Cases, counts: Mapping[Hashable, int]) -> None:
    several = cases.layout.long or cases.layout.has_rival or len(cases.layout.preds) > 1
    if not several:
        outcome = "They are not scored"
    elif cases.request.missing == "drop":
        outcome = "They are dropped for every model, so that all are scored on the same rows"
    else:
        outcome = "The models are therefore scored on different rows"
    warn(f"Some rows have an actual but no prediction from {_listed(counts)}. {outcome}.")


def _masked(cases: Cases, needed: list[str], *, across_models: bool) -> Cases:
    def present(*names: str) -> pl.Expr:
        return pl.all_horizontal(pl.col(name).is_not_nan() for name in (*needed, *names))

    preds, rows = cases.layout.preds, cases.rows
    if cases.request.missing == "each":
        masks = {f"scored{i}": present(pred) for i, pred in enumerate(preds)}
        names = tuple(masks)
    else:
        masks, names = {"scored": present(*preds)}, ("scored",) * len(preds)
    if cases.case and across_models and cases.request.missing != "each":
        case = list(cases.case)
        rows = (
            rows.repartition(case)
            .pipe(lambda part: part.with_columns(scored=masks["scored"].all().over(case)))
            .cached()
        )
    else:
        rows = rows.pipe(lambda part: part.with_columns(**masks))
    return replace(cases, rows=rows, layout=replace(cases.layout, masks=names), audited=True)
