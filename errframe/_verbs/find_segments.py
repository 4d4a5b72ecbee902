"""find_segments: where one model is unusually bad."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Generic, TypeVar, cast

import polars as pl

from errframe._engine.measure import measure
from errframe._frames.frame import Frame
from errframe._frames.rows import LocalRows
from errframe._frames.table import Item, Table
from errframe._input.cases import Cases
from errframe._input.request import Request, require_count, require_level
from errframe._input.segments import By
from errframe._methods.features import Feature, candidates, read_features
from errframe._methods.levels import Grain
from errframe._methods.search.conditions import Search, Segment, described, holds, strongest_first
from errframe._methods.search.confirmation import Holdout
from errframe._methods.search.halves import halves
from errframe._methods.search.row_loss import row_loss
from errframe._wording import Readable, percent, quantity
from errframe.exceptions import ErrframeValueError, counted, warn
from errframe.metrics import Metric, share
from errframe.metrics.names import MetricLike, resolve_directed
from errframe.units import unit_label

TableT = TypeVar("TableT")

MOST_FEATURES = 1000
_SHORTLIST = 20
_MOST_NAMED = 10
_MEASURED = {
    "share": share,
    "loss": Metric.derived(lambda s: s.mean(pl.col("loss"))),
    "weight": Metric.derived(lambda s: s.weight()),
}
_SCHEMA = {"n": pl.Int64} | dict.fromkeys(
    ("row_share", "error_share", "value", "rest", "lift", "excess"), pl.Float64
)


class Segments(Readable, Generic[TableT]):
    """The segments where a model is unusually bad.

    Attributes:
        table: One row for each, with the largest excess error first.
        tried: How many candidates the search scored.
        skipped: Why each column that was not searched was left out.
    """

    def __init__(
        self,
        table: Table,
        rows: pl.DataFrame,
        found: Sequence[Segment],
        tried: int,
        skipped: Mapping[Hashable, str],
        outcome: Sequence[str],
    ) -> None:
        self.table = cast("TableT", table.native())
        self.tried, self.skipped = tried, dict(skipped)
        self._plain, self._frame = table.plain(), table.frame
        self._rows, self._found, self._outcome = rows, found, outcome

    def rows(self, i: int) -> TableT:
        """The scored rows of the segment in row `i` of the table, with all of the frame's columns."""
        if not isinstance(i, Integral) or not -len(self._found) <= i < len(self._found):
            raise ErrframeValueError(
                f"There is no segment {i!r}: the search found {counted(len(self._found), 'segment')}, "
                "numbered from 0."
            )
        found = self._rows.filter(holds(self._found[i])).sort("row")
        return cast("TableT", self._frame.take(found, self._frame.labels).native)

    def _sentences(self) -> list[str]:
        named = [f"{label!r} ({reason})" for label, reason in self.skipped.items()]
        more = f" and {len(named) - _MOST_NAMED:,} more" if len(named) > _MOST_NAMED else ""
        return [*self._outcome, *[f"Skipped: {', '.join(named[:_MOST_NAMED])}{more}."] * bool(named)]

    def _shown(self) -> pl.DataFrame:
        return self._plain


def find_segments(
    request: Request,
    *,
    features: By = None,
    metric: MetricLike = "mae",
    depth: int = 2,
    min_rows: int = 30,
    n: int = 10,
    level: float = 0.95,
    of: Hashable = None,
) -> Segments[Any]:
    """`of` names the model to search, among several that are scored on the same rows."""
    own, frame = resolve_directed(metric), request.frame
    _check(depth, min_rows, n, level, len(candidates(request, features, [own])))
    grain = Grain(bins=20, values=24, periods=60, categories=500, rare=min_rows, round_edges=True)
    read = read_features(request, features, grain, [own], frame.carried(frame.labels))
    cases = _one_model(read.cases, of)
    for notice in cases.notices:
        warn(notice)
    # Asking for a standard error refuses rows without a time now, whichever half they would fall in.
    overall = measure(cases, {"value": own}, infer=["value"] * (cases.time is not None)).table["value"].item()
    rows = cases.rows.reduce(lambda part: part).with_columns(row_loss(cases, own))
    cases = replace(cases, rows=LocalRows.of(rows))

    tried, found = (
        (0, {}) if overall is None else _searched(cases, read.features, own, depth, min_rows, n, level)
    )
    table = pl.DataFrame([_row(cases, segment, own) for segment in found], _SCHEMA).with_columns(
        segment=pl.Series([described(segment) for segment in found], dtype=pl.String),
        p=pl.Series(list(found.values()), dtype=pl.Float64),
    )
    is_worse = own.badness(pl.col("value")) > own.badness(pl.col("rest"))
    table = (
        table.with_row_index().filter(is_worse).sort("excess", descending=True, maintain_order=True).head(n)
    )
    names = ("segment", "n", "row_share", "error_share", "value", "rest", "lift", "p")
    return Segments(
        Table(frame, [Item(own.name if name == "value" else name, table[name]) for name in names]),
        _kept_for_rows(rows, frame, read.features),
        [list(found)[i] for i in table["index"]],
        tried,
        read.skipped,
        _outcome(cases, own, overall, table.height, tried, level),
    )


def _check(depth: int, min_rows: int, n: int, level: float, features: int) -> None:
    require_count("min_rows", min_rows)
    require_count("n", n)
    require_count("depth", depth)
    require_level("level", level)
    if depth > 2:
        raise ErrframeValueError(f"`depth` must be 1 or 2, the most features in one segment, not {depth}.")
    if features > MOST_FEATURES:
        raise ErrframeValueError(
            f"find_segments takes at most {MOST_FEATURES:,} features, not {features:,}. "
            "Name the ones that matter in `features`."
        )


def _one_model(cases: Cases, of: Hashable) -> Cases:
    """The scored rows of the one model, in wide layout."""
    models, baseline = cases.models, cases.layout.baseline
    if of is not None:
        models = [model for model in models if model.name == of]
    elif len(models) == 2 and not isinstance(baseline, str) and baseline.key is not None:
        models = [model for model in models if model.name != baseline.name]
    if len(models) > 1:
        fix = f"Filter {cases.model.label!r} to one" if cases.layout.model_keys else "Name one in `pred`"
        raise ErrframeValueError(f"find_segments looks at one model, but there are {len(models):,}. {fix}.")
    model = models[0] if models else replace(cases.layout.models[0], key=pl.Series([None]))
    cases = cases.only(model)
    cases = cases if model.mask is None else cases.filter(pl.col(model.mask))
    return replace(cases, rows=cases.rows.cached())


def _searched(
    cases: Cases, features: list[Feature], metric: Metric, depth: int, min_rows: int, n: int, level: float
) -> tuple[int, dict[Segment, float]]:
    """How many candidates there were, and the p of each finding."""
    codes = [feature.name for feature in features]
    dependence = [*cases.cluster, *["time"] * (cases.time is not None)]
    weight = pl.col("weight") if cases.layout.weighted else pl.lit(1.0).alias("weight")
    rows = cases.rows.reduce(
        lambda part: part.select("y", "pred", "loss", weight, *codes, *dependence).filter(
            pl.col("weight") > 0
        )
    )
    seen, unseen = halves(rows, cases, codes)
    if seen.is_empty() or unseen.is_empty():
        return 0, {}
    in_size = metric.goal == "zero"
    # A segment of just enough rows may have had fewer than its share fall in this half.
    search = Search(seen, max(2, 2 / 3 * min_rows * seen.height / rows.height), in_size=in_size)
    shortlist = search.best(features, depth, max(_SHORTLIST, 2 * n))
    ranked = strongest_first(rows, shortlist, min_rows)
    return search.tried, Holdout(cases, unseen, in_size).confirmed(ranked, 1 - level)


def _row(cases: Cases, segment: Segment, metric: Metric) -> dict[str, Any]:
    """A finding's numbers, on all rows."""
    sides = cases.segmented(["inside"], inside=holds(segment))
    table = measure(sides, {"value": metric, **_MEASURED}).table
    value, loss, weight = pl.col("value"), pl.col("loss"), pl.col("weight")
    if metric.goal == "zero":
        value, loss = value.abs(), loss.abs()
    is_loss = metric.is_mean and metric.goal == "min"
    numbers = table.with_columns(
        row_share=pl.col("n") / pl.col("n").sum(),
        error_share=loss * weight / (loss * weight).sum() if is_loss else "share",
        rest=pl.col("value").first(),
        lift=pl.when(value.first() != 0).then(value / value.first()),
        excess=weight * (loss - loss.first()),
    )
    return numbers.select(*_SCHEMA).row(-1, named=True)


def _kept_for_rows(rows: pl.DataFrame, frame: Frame, features: list[Feature]) -> pl.DataFrame:
    return rows.select("row", *frame.carried(frame.labels), *(feature.name for feature in features))


def _outcome(
    cases: Cases, metric: Metric, overall: float | None, found: int, tried: int, level: float
) -> list[str]:
    if overall is None:
        return [f"Nothing was searched, since {metric.name} is not defined on these rows."]
    value = quantity(overall, unit_label(cases.numbers.unit, metric.unit_power))
    scale = "" if cases.numbers.score_on == "raw" else f" on the {cases.numbers.score_on} scale"
    whole = f"Overall, {metric.name} is {value}{scale}, on {counted(cases.rows.height or 0)}."
    if not tried:
        return [whole, "Nothing was searched: no feature divides the errors into parts of enough rows."]
    lead = {0: "No segment is", 1: "1 segment is"}.get(found, f"{found} segments are")
    return [
        whole,
        f"{lead} worse than the rest with {percent(level)} confidence, of {counted(tried, 'candidate')} "
        "searched on one half of the rows and confirmed on the other.",
    ]
