"""find_segments: where one model is unusually bad."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from errframe._engine.measure import measure
from errframe._input.cases import Cases
from errframe._input.request import require_count, require_level
from errframe._methods.features import Feature, Survey
from errframe._methods.levels import FINE
from errframe._methods.loss_terms import is_coverage, loss_terms
from errframe._methods.search.conditions import Search, Segment, described, holds, refuse_many_pairs
from errframe._methods.search.confirmation import Holdout
from errframe._methods.search.halves import Halves
from errframe._methods.search.yardstick import WEAK, Growth, Yardstick, yardstick
from errframe._verbs.result import Target
from errframe.exceptions import ErrframeValueError
from errframe.metrics import Metric

_FEWEST_CANDIDATES, _MOST_CANDIDATES = 20, 100
_NUMBERS = ("row_share", "error_share", "value", "rest", "expected")


@dataclass(frozen=True)
class Settings:
    """The arguments of `find_segments` that steer the search."""

    adjust: bool = True
    depth: int = 2
    min_rows: int = 30
    n: int = 10
    level: float = 0.95

    def __post_init__(self) -> None:
        for name in ("min_rows", "n", "depth"):
            require_count(name, getattr(self, name))
        require_level("level", self.level)
        if self.depth > 2:
            raise ErrframeValueError(
                f"`depth` must be 1 or 2, the most features in one segment, not {self.depth}."
            )


@dataclass(frozen=True, eq=False)
class WeakSegments:
    """What a search found. It holds nothing of the frame.

    Attributes:
        table: `segment`, `n`, `row_share`, `error_share`, `value`, `rest`, `expected`, then `lift` or, for
            a metric that can be negative, `diff`, and `p`. The largest excess error is first.
        conditions: Which rows of the cases each segment holds.
        overall: The metric on all `rows`. None if it is not defined.
        rival: The name of the model whose value is `expected`, in a list, if there is one.
        by_size: `expected` allows for the size of the predictions.
        has_zero: A miss can be told in per cent of y.
        tried: How many candidates were scored.
    """

    table: pl.DataFrame
    conditions: Sequence[pl.Expr]
    metric: Metric
    settings: Settings
    overall: float | None
    rows: int
    rival: Sequence[Hashable]
    target: Target
    by_size: bool
    has_zero: bool
    growth: Growth
    tried: int
    skipped: Mapping[Hashable, str]
    notices: Sequence[str]


def find_segments(survey: Survey, settings: Settings, metric: Metric | None = None) -> WeakSegments:
    """Search the survey of one model, against any rival. The metric is the call's by default."""
    cases = survey.cases
    metric = metric or cases.losses[0]
    if cases.layout.rival is not None and metric.goal == "zero" and not is_coverage(metric):
        raise ErrframeValueError(
            f"`against` needs a loss that can be compared row by row, which {metric.name} is not. "
            "Use one such as 'mae'."
        )
    features = survey.features(replace(FINE, rare=settings.min_rows))
    if settings.depth > 1:
        refuse_many_pairs(features)
    sample = survey.sample.scored()
    loss = loss_terms(sample, metric)
    scores = measure(cases, {"value": metric})
    overall = scores.table.row(0, named=True) if scores.table.height else {"value": None, "n": 0}

    scale, tried, findings = None, 0, []
    if loss is not None and overall["value"] is not None:
        scale = yardstick(
            cases.scored(), sample.rows.reduce(lambda part: part), metric, loss, adjust=settings.adjust
        )
    if scale is not None and features:
        tried, findings = _searched(survey, features, metric, scale, settings)
    last = (
        "diff"
        if (metric.goal == "zero" and not is_coverage(metric)) or (loss and loss.signed is not None)
        else "lift"
    )
    schema = {"segment": pl.String, "n": pl.Int64} | dict.fromkeys((*_NUMBERS, last, "p"), pl.Float64)
    return WeakSegments(
        pl.DataFrame([[row[name] for name in schema] for _, row in findings], schema, orient="row"),
        [holds(segment) for segment, _ in findings],
        metric,
        settings,
        overall["value"],
        overall["n"],
        [] if cases.layout.rival is None else [cases.layout.rival.name],
        Target.of(cases),
        scale is not None and scale.by_size,
        not cases.numbers.are_times and _has_one_sign(sample),
        Growth(None, None) if scale is None else scale.growth,
        tried,
        survey.skipped,
        scores.notices,
    )


def _has_one_sign(sample: Cases) -> bool:
    y = pl.col("y")
    return bool(sample.rows.reduce(lambda part: part.select((y >= 0).all() | (y <= 0).all())).item())


def _searched(
    survey: Survey, features: Sequence[Feature], metric: Metric, scale: Yardstick, settings: Settings
) -> tuple[int, list[tuple[Segment, dict[str, Any]]]]:
    """How many candidates there were, and each finding with its row of the table."""
    cases = survey.cases.scored()
    halves = Halves.of(cases)
    if cases.time is not None and halves.units[-1]["time"].has_nulls():
        measure(cases, {"value": metric}, infer=["value"])  # it refuses rows without a time
    codes = {f"code{i}": feature.levels.code for i, feature in enumerate(features)}
    sample = halves.marked(scale.scored(survey.sample.scored().rows)).reduce(
        lambda part: part.with_columns(**codes)
    )
    seen = halves.searched(
        sample, scale.rows, ["y", *cases.layout.models[0].prediction.columns, "weight", *codes]
    )
    if not 0 < seen.height < scale.rows:
        return 0, []

    # A segment of just enough rows may have had fewer than its share fall among those searched.
    fewest = max(2, 2 / 3 * settings.min_rows * seen.height / scale.rows)
    search = Search(seen, dict(zip(features, codes, strict=True)), fewest, scale.bar)
    shortlist = search.best(settings.depth, min(max(_FEWEST_CANDIDATES, 2 * settings.n), _MOST_CANDIDATES))
    if not shortlist:
        return search.tried, []
    candidates = {segment: search.wider(segment) for segment in shortlist}
    segments = list(dict.fromkeys([*candidates, *(each for wider in candidates.values() for each in wider)]))
    holdout = Holdout.of(
        halves.marked(scale.scored(cases.rows)), seen, halves.names, segments, scale.bar, scale.sums
    )
    alpha = 1 - settings.level
    found = holdout.confirmed(candidates, settings.min_rows, alpha)

    rows = {
        segment: _row(survey.cases, segment, metric, scale, holdout) | {"p": p}
        for segment, p in found.items()
    }
    weak = [segment for segment, row in rows.items() if _is_weak(row, metric, scale, settings)]
    weak.sort(key=lambda segment: -rows[segment]["excess"])
    return search.tried, [(segment, rows[segment]) for segment in holdout.distinct(weak, alpha)[: settings.n]]


def _row(
    cases: Cases, segment: Segment, metric: Metric, scale: Yardstick, holdout: Holdout
) -> dict[str, Any]:
    """A finding's numbers, on all rows."""
    measured = {"value": metric}
    if cases.layout.rival is not None:
        measured["rival"] = Metric.combined(lambda s: metric(s.rival))
    rest, own = measure(cases.segmented(["inside"], inside=holds(segment)), measured).table.iter_rows(
        named=True
    )
    flags = holdout.whole.inside(segment)
    inside, outside = (
        {name: holdout.whole.sum(name, side) for name in ("weight", *scale.sums)} for side in (flags, ~flags)
    )
    value, expected = own["value"], own.get("rival")
    if cases.layout.rival is None and rest["value"] is not None:
        ideal, ratio = scale.loss.ideal, scale.ratio_of_usual(inside, outside)
        expected = ideal + (rest["value"] - ideal) * ratio
        if is_coverage(metric):
            expected = min(expected, metric.target)
    is_known = value is not None and expected is not None
    return {
        "segment": described(segment),
        "n": own["n"],
        "row_share": own["n"] / (own["n"] + rest["n"]),
        "error_share": inside["term0"] / ((inside["term0"] + outside["term0"]) or 1.0),
        "value": value,
        "rest": rest["value"],
        "expected": expected,
        "lift": value / expected if is_known and expected else None,
        "diff": value - expected if is_known else None,
        "excess": float(f"{inside['weight'] * abs(value - expected):.9g}") if is_known else None,
    }


def _is_weak(row: Mapping[str, Any], metric: Metric, scale: Yardstick, settings: Settings) -> bool:
    if row["diff"] is None:
        return False
    loss = scale.loss
    if loss.signed is not None and metric.goal != "zero":
        return bool(row["diff"] > 0 if metric.goal == "min" else row["diff"] < 0)
    own, expected = (abs(row[name] - loss.ideal) for name in ("value", "expected"))
    return bool(own >= WEAK * expected if settings.adjust else own > expected)
