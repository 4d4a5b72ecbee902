"""Which columns are features, and each row's level of them. `breakdown` and the segment search share this."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import polars as pl

from errframe._frames.frame import Column, Frame, not_a_key
from errframe._frames.rows import LocalRows
from errframe._input.audit import audited
from errframe._input.cases import Cases
from errframe._input.long_layout import once_a_case
from errframe._input.reading import read_cases
from errframe._input.request import Request
from errframe._input.segments import Bins, By, Period
from errframe._methods import levels
from errframe._methods.levels import Grain, Levels
from errframe.exceptions import ErrframeTypeError, warn
from errframe.metrics import Metric

IDENTIFIER = "an identifier"
# In fewer rows than this, whole numbers such as areas often differ by chance.
_ROWS_TO_TELL_AN_IDENTIFIER = 100


@dataclass(frozen=True, eq=False)
class Feature:
    """A feature whose codes are in the rows' column `name`."""

    name: str
    column: Column
    levels: Levels


@dataclass(frozen=True, eq=False)
class Featured:
    """Audited cases in memory, their features, and why each other candidate is not one."""

    cases: Cases
    features: list[Feature]
    skipped: dict[Hashable, str]


def candidates(request: Request, features: By, metrics: Sequence[Metric]) -> list[Any]:
    """The features that were named, each once, or else every column that has no other part in the call."""
    frame = request.frame
    if features is not None:
        named = frame.listed(features)
        return list({(frame.own(ref) if frame.has(ref) else id(ref)): ref for ref in named}.values())
    scales = [scale.column for metric in metrics for scale in metric.scales]
    used = request.non_features | {frame.own(ref) for ref in scales if frame.has(ref)}
    # back_transform leaves the logs of a prediction beside it.
    return [label for label in dict.fromkeys(frame.labels) if not {label, f"{label}_back"} & used]


def read_features(
    request: Request,
    features: By,
    grain: Grain,
    metrics: Sequence[Metric],
    carried: Mapping[str, Column] | None = None,
) -> Featured:
    """Read the cases with their features. One that was named is always kept, or refused with the reason.

    Args:
        carried: More columns to keep beside the rows, which then have their positions too.
    """
    frame, named = request.frame, features is not None
    refs: dict[str, Any] = {}
    columns: dict[str, Column] = {}
    skipped: dict[Hashable, str] = {}
    for i, ref in enumerate(candidates(request, features, metrics)):
        if not named and frame.labels.count(ref) > 1:
            skipped[ref] = "a repeated label"
            continue
        try:
            columns[f"feature{i}"], refs[f"feature{i}"] = _read(frame, ref), ref
        except ErrframeTypeError:
            if named:
                raise
            skipped[ref] = "nested values"
    _warn_of_y(request, list(refs.values()))
    cases = read_cases(
        request, metrics=metrics, extra={**columns, **(carried or {})}, position=carried is not None
    )
    # One reading serves all later passes, so a query that shuffles its rows cannot misalign them.
    cases = audited(replace(cases, rows=cases.rows.cached()))

    found = []
    for name, column in columns.items():
        ref = refs[name]
        if isinstance(ref, Bins | Period):
            key, column = ref.cut(name, column, once_a_case(cases, name))
            cases = cases.segmented(cases.by, **{name: key})
            found.append(Feature(name, column, levels.of_categories(_values(cases, name), column, None)))
            continue
        values, kind = _values(cases, name), frame.kind(ref)
        if not named and (reason := _why_not(values, kind) or _gives_away(cases, name, column)):
            skipped[column.label] = reason
        else:
            found.append(Feature(name, column, _levels(values, column, kind, grain)))
    codes = {each.name: each.levels.code.fill_null(each.levels.missing).cast(pl.UInt16) for each in found}
    rows = LocalRows.of(cases.rows.reduce(lambda part: part.with_columns(**codes)))
    return Featured(replace(cases, rows=rows), found, skipped)


def _read(frame: Frame, ref: Any) -> Column:
    if isinstance(ref, Bins | Period):
        return ref.read(frame)
    kind = frame.kind(ref)
    if kind == "other":
        raise not_a_key(frame.label(ref))
    if kind == "time":
        return frame.clock(ref)
    return frame.value(ref) if kind in ("number", "duration") else frame.key(ref)


def _warn_of_y(request: Request, refs: list[Any]) -> None:
    frame = request.frame
    columns = [ref.column if isinstance(ref, Bins) else ref for ref in refs]
    if any(frame.same(column, request.y) for column in columns):
        warn(
            f"y ({request.y!r}) as a feature shows a bias even for a perfect model: the largest actuals "
            "are partly large by luck. Use the prediction instead."
        )


def _values(cases: Cases, name: str) -> pl.Series:
    values = once_a_case(cases, name).reduce(lambda part: part.select(name)).to_series()
    return values.fill_nan(None) if values.dtype.is_float() else values


def _levels(values: pl.Series, column: Column, kind: str, grain: Grain) -> Levels:
    if values.null_count() == len(values):
        return Levels(pl.lit(None, pl.UInt16), [])
    if kind == "time":
        return levels.of_times(values, grain)
    # Whole numbers too large for Float64 to tell apart are codes, not amounts.
    are_codes = values.dtype.is_integer() and (values.cast(pl.Float64).abs() >= 2.0**53).any()
    if kind in ("number", "duration") and not are_codes:
        return levels.of_numbers(values, grain)
    return levels.of_categories(values, column, grain)


def _why_not(values: pl.Series, kind: str) -> str | None:
    """Why a column that nobody named would tell nothing."""
    present = len(values) - values.null_count()
    if present == 0:
        return "no values"
    # The first rows usually settle a question, without counting them all.
    head = values.head(10_000)
    if head.n_unique() == 1 and values.n_unique() == 1:
        return "one value"
    if kind == "number" and values.dtype.is_integer() and present == len(values) > 2:
        if head.is_unique().all() and values.n_unique() == present:
            span = values.top_k(1).item() - values.bottom_k(1).item()
            return IDENTIFIER if present >= _ROWS_TO_TELL_AN_IDENTIFIER or span < present else None
    elif kind in ("text", "category") and cast("int", values.hash().approx_n_unique()) > present / 4:
        distinct = values.drop_nulls().n_unique()
        if distinct == len(values) >= 5:
            return IDENTIFIER
        if distinct > max(present / 2, 20):
            return "free text"
    return None


def _gives_away(cases: Cases, name: str, column: Column) -> str | None:
    """A column that was made from y would explain every miss."""
    if not column.dtype.is_float():
        return None
    if _is_log_of_y(cases, name):
        return "the logarithm of y"
    return "the residual" if _is_residual(cases, name, str(column.label)) else None


def _is_log_of_y(cases: Cases, name: str) -> bool:
    y, value = pl.col("y_raw"), pl.col(name)
    logs = [
        ((value - log).abs() < 1e-5).all() & (y.n_unique() > 2) for log in (y.log(), y.log1p(), y.log10())
    ]
    first = LocalRows.of(cases.rows.reduce(lambda part: part.select(y, name).head(1000)))
    known = first.pipe(lambda part: part.filter(value.is_finite(), y.is_finite()))
    return bool(known.reduce(lambda part: part.select(pl.any_horizontal(logs))).item())


def _is_residual(cases: Cases, name: str, label: str) -> bool:
    """As `with_residuals` adds it."""
    if not label.removesuffix("_err").endswith("resid"):
        return False
    size = pl.col(name).fill_nan(None).abs()
    same = [
        (size == (pl.col("y") - pl.col(pred)).fill_nan(None).abs()).all()
        for pred in (model.point for model in cases.layout.models)
    ]
    return bool(cases.rows.reduce(lambda part: part.select(pl.any_horizontal(same))).item())
