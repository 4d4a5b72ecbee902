"""Settle which candidates are features, and what their levels are, from their values.

Bins come from one bounded sample. Categories, periods and numbers with few values are tallied on all rows,
since a sample would miss the rare ones.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from errframe._frames.frame import Column, without_nan
from errframe._frames.rows import COUNT, LocalRows, totals
from errframe._frames.sampling import sampled
from errframe._input.audit import audited
from errframe._input.bin_edges import ordinal
from errframe._input.cases import Cases
from errframe._input.long_layout import once_a_case, without_repeats
from errframe._input.models import Model
from errframe._input.names import as_raw
from errframe._input.numbers import as_float
from errframe._input.request import Request
from errframe._input.segments import MOST_BINS, Bins
from errframe._methods.features import levels
from errframe._methods.features.candidates import AMOUNTS, LABELS, Candidates, Kind
from errframe._methods.features.levels import COARSE, FINE, Levels, Resolution
from errframe._methods.features.restating import restated
from errframe._methods.losses.terms import with_error
from errframe.exceptions import ErrframeValueError

IDENTIFIER, FREE_TEXT = "an identifier", "free text"
_SAMPLE_ROWS, _FEWEST_SAMPLE_ROWS, _SAMPLE_VALUES = 200_000, 20_000, 20_000_000
# In fewer rows than this, whole numbers such as areas often differ by chance.
_ROWS_TO_TELL_AN_IDENTIFIER = 100
_ROWS_TO_TELL_A_RESTATEMENT = 4000


@dataclass(frozen=True, eq=False)
class Feature:
    """The rows' column `name`, and its levels."""

    name: str
    label: Hashable
    kind: Kind
    levels: Levels


@dataclass(frozen=True, eq=False)
class _Unbinned:
    """What is known of a feature before it is cut.

    Attributes:
        sample: Its values in the sample.
        tally: Unless it has many numbers, each `key` in all the rows, in order, with `rows` and `error`.
    """

    column: Column
    kind: Kind
    key: pl.Expr
    sample: pl.Series
    tally: pl.DataFrame | None = None

    def cut(self, resolution: Resolution) -> Feature:
        name, tally = self.sample.name, self.tally
        keys = None if tally is None else tally["key"].drop_nulls()
        if tally is None or keys is None or (self.kind in AMOUNTS and len(keys)):
            found = levels.of_numbers(self.sample, keys, resolution)
        elif self.kind == "time" and len(keys):
            found = levels.of_times(levels.local_clock(name, self.sample.dtype), keys, resolution)
        else:
            folding = resolution if self.kind in LABELS else None
            found = levels.of_categories(self.key, tally.drop_nulls("key"), self.column, folding)
        return Feature(name, self.column.label, self.kind, found)


@dataclass(frozen=True, eq=False)
class Survey:
    """Audited cases, a bounded sample of them in a random order, and the features among their columns.

    Attributes:
        is_whole: The sample has every row.
        skipped: Why each other candidate is no feature.
    """

    cases: Cases
    sample: Cases
    is_whole: bool
    skipped: Mapping[Hashable, str]
    unbinned: Sequence[_Unbinned]

    def features(self, resolution: Resolution = COARSE) -> list[Feature]:
        """Each feature with its levels. It reads no row."""
        return [each.cut(resolution) for each in self.unbinned]

    def only(self, model: Model) -> Survey:
        """The same features, for one of the models."""
        cases = self.cases.only(model)
        if self.is_whole or self.cases.models_share_rows:
            return replace(self, cases=cases, sample=self.sample.only(model))
        table, is_whole = _drawn(cases, [each.sample.name for each in self.unbinned])
        return replace(self, cases=cases, sample=replace(cases, rows=LocalRows.of(table)), is_whole=is_whole)


def surveyed(cases: Cases, candidates: Candidates) -> Survey:
    """Sample cases that were read with the candidates' columns, and settle which of those are features."""
    cases = audited(replace(cases, notices=(*cases.notices, *_y_as_feature(cases.request, candidates))))
    table, is_whole = _drawn(cases, list(candidates.columns))
    sample = replace(cases, rows=LocalRows.of(table))
    if is_whole and cases.rows.height is None and table.width == len(cases.rows.schema):
        cases = sample  # a small query need not run again
    tallied = sample if is_whole else cases
    reasons = {} if candidates.named else _restating(sample, table, candidates)
    unbinned, skipped = [], dict(candidates.skipped)
    for name in candidates.refs:
        values, repeats = without_repeats(cases, table, name)
        feature = _unbinned(tallied, candidates, values)
        reason = None if candidates.named else reasons.get(name) or _never_repeats(feature)
        if reason is None:
            feature = _with_tally(feature, tallied, repeats)
            if not candidates.named and feature.tally is not None and feature.tally.height < 2:
                reason = "one value" if feature.tally["key"].count() else "no values"
        if reason is None:
            unbinned.append(feature)
        else:
            skipped[feature.column.label] = reason
    return Survey(cases, sample, is_whole, skipped, unbinned)


def _y_as_feature(request: Request, candidates: Candidates) -> list[str]:
    columns = [ref.column if isinstance(ref, Bins) else ref for ref in candidates.refs.values()]
    if not any(request.frame.same(column, request.y) for column in columns):
        return []
    return [
        f"y ({request.y!r}) as a feature shows a bias even for a perfect model: the largest actuals "
        "are partly large by luck. Use the prediction instead."
    ]


def _drawn(cases: Cases, features: Sequence[str]) -> tuple[pl.DataFrame, bool]:
    """A sample of the columns that scoring needs, and whether it is every row.

    The more columns there are, the fewer rows are drawn, which bounds the memory.
    """
    keys = [*cases.keys, *cases.case, *cases.cluster, *cases.series, "time"]
    needed = {*keys, *features, *(scale.name for loss in cases.losses for scale in loss.scales)}
    # `row` is left out, so that the sample does not depend on the order of the rows.
    names = [name for name in cases.rows.schema if name in needed or name not in (*cases.columns, "row")]
    size = min(_SAMPLE_ROWS, max(_FEWEST_SAMPLE_ROWS, _SAMPLE_VALUES // len(names)))
    first = ["y", cases.layout.models[0].prediction.columns[0]]
    drawn = sampled(cases.rows, size, [*first, *names], cases.columns)
    return drawn.table, drawn.is_whole


def _restating(sample: Cases, table: pl.DataFrame, candidates: Candidates) -> dict[str, str]:
    # Each model's errors are tried in many forms, so with many models fewer rows are looked at.
    head = table.head(max(_ROWS_TO_TELL_A_RESTATEMENT // len(sample.layout.models), 500))
    amounts = [name for name, kind in candidates.kinds.items() if kind in AMOUNTS]
    numbers = head.select(as_float(name, head.schema[name]).alias(name) for name in amounts)
    predictions = [model.prediction for model in (*sample.layout.models, *sample.layout.references)]
    names = ["y", *(name for each in predictions for name in each.columns)]
    # As the user gave them, where the rows have that: before any change of unit or logarithm.
    y, *preds = (head[as_raw(name) if as_raw(name) in head else name].to_numpy() for name in names)
    weight = head["weight"].to_numpy() if sample.layout.weighted else None
    return restated({name: numbers[name].to_numpy() for name in amounts}, y, preds, weight)


def _unbinned(cases: Cases, candidates: Candidates, values: pl.Series) -> _Unbinned:
    name = values.name
    ref, kind, column = candidates.refs[name], candidates.kinds[name], candidates.columns[name]
    if kind == "cut":
        key, column = ref.cut(
            name, column, once_a_case(cases, name, *ref.extra_columns(name, cases.request.frame))
        )
        _refuse_many_levels(column, _count(values.to_frame().select(key).to_series()))
        return _Unbinned(column, "cut", key, values)
    if kind == "time" and values.dtype.is_temporal():
        # Tally by the finest unit that could become a period. A finer one would only make the tally longer.
        clock = levels.local_clock(name, values.dtype)
        times = values.to_frame().select(clock.unique()).to_series()
        units = (
            unit for unit in ("1s", "1m", "1h") if times.dt.truncate(unit).n_unique() <= 60 * FINE.periods
        )
        return _Unbinned(column, kind, clock.dt.truncate(next(units, "1d")), values)
    # Whole numbers too large for Float64 to tell apart are codes, not amounts.
    if kind == "number" and values.dtype.is_integer() and (values.cast(pl.Float64).abs() >= 2.0**53).any():
        kind = "category"
    return _Unbinned(column, kind, pl.col(name), values)


def _never_repeats(feature: _Unbinned) -> str | None:
    """The reason to skip a column whose values hardly repeat, or None."""
    values, present = feature.sample, feature.sample.count()
    if feature.kind == "number" and values.dtype.is_integer() and present == len(values) > 2:
        # The first rows usually settle it, without counting them all.
        if values.head(5000).is_unique().all() and values.n_unique() == present:
            span = values.top_k(1).item() - values.bottom_k(1).item()
            return IDENTIFIER if present >= _ROWS_TO_TELL_AN_IDENTIFIER or span < present else None
    elif feature.kind in LABELS:
        distinct = _count(values)
        if distinct == len(values) >= 5:
            return IDENTIFIER
        if distinct > 20 and (distinct > present / 2 or distinct > 0.9 * _beside_commonest(values)):
            return FREE_TEXT
    return None


def _beside_commonest(values: pl.Series) -> int:
    """How many values are not the commonest, which may be a placeholder such as "" or "none"."""
    counts = values.drop_nulls().unique_counts()
    return int(counts.sum() - counts.top_k(1).item())


def _with_tally(feature: _Unbinned, cases: Cases, rows_a_case: int) -> _Unbinned:
    key, values = feature.key, feature.sample
    # The first rows usually settle that there are many values, without counting them all.
    if feature.kind in AMOUNTS and any(_count(part) > FINE.values for part in (values.head(1000), values)):
        return feature
    if feature.kind in LABELS:
        rows = with_error(cases).with_columns(key=key).rows
        tally = totals(rows, ["key"], rows=COUNT, error=pl.sum("error"))
    else:
        tally = totals(cases.with_columns(key=key).rows, ["key"], rows=COUNT)
    if feature.kind in AMOUNTS:
        amount = ordinal("key", values.dtype)
        # A value that a query computes may differ in its last bits from row to row.
        tally = tally.group_by(key=amount.round_sig_figs(13) if values.dtype.is_float() else amount).agg(
            pl.sum("rows")
        )
    if feature.kind == "cut":
        _refuse_many_levels(feature.column, tally["key"].count())
    return replace(feature, tally=tally.with_columns(pl.col("rows") / rows_a_case).sort("key"))


def _count(values: pl.Series) -> int:
    """How many distinct values there are, gaps aside."""
    return without_nan(values, values.dtype).drop_nulls().n_unique()


def _refuse_many_levels(column: Column, count: int) -> None:
    if count > MOST_BINS:
        raise ErrframeValueError(
            f"A feature may have at most {MOST_BINS:,} levels, but {column.label!r} is cut into more. "
            "Take a longer period, or use summary(by=...)."
        )
