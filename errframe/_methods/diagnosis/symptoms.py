"""The finding for each segment of one model, with the numbers behind it.

Sums over all rows screen every segment. Costlier checks then run on a sample of each flagged segment.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from errframe._engine.scores import Scores
from errframe._input.cases import Cases
from errframe._input.names import as_raw
from errframe._methods.diagnosis import corrections, intervals, outliers, spread, wrong_scale
from errframe._methods.diagnosis.flagged import FlaggedSegments, gathered
from errframe._methods.diagnosis.no_skill import without_skill
from errframe._methods.diagnosis.screening import may_be_biased, screened
from errframe._methods.diagnosis.subject import Subject
from errframe._methods.losses.pointwise import RowLoss

_FEWEST_ROWS = 5
_MOSTLY_ZERO = pl.col("mostly_zero")
_LAST = {
    "no skill": pl.col("loss").is_not_null(),
    "one row": pl.col("apart"),
    "mixed scales": pl.col("mixed"),
    "heavy tail": pl.col("wide"),
    "uniform": pl.col("narrow"),
}


class Check(NamedTuple):
    """The segments that a check applies to, the check itself, and its columns beside `index`."""

    applies: pl.Expr
    run: Callable[[FlaggedSegments], pl.DataFrame]
    columns: Mapping[str, pl.DataType]


def symptoms(subject: Subject) -> Scores[Cases]:
    """Each segment's `index`, keys, `finding`, and the numbers that its advice needs."""
    scores, cases, losses = screened(subject.cases, subject.losses), subject.cases.scored(), subject.losses
    table = scores.table
    conditions = {
        "perfect": ((pl.col("mae") == 0) | (pl.col("relative") < 1e-15)) & subject.judges_point,
        "too few rows": pl.col("count").fill_null(0) < _FEWEST_ROWS,
        "totals row": outliers.has_totals_row(),
    }
    checks, of_intervals = _of_point(cases, losses) if subject.judges_point else [], {}
    if subject.judges_point:
        table = table.with_columns(biased=may_be_biased(cases, table, losses[-1]))
    if subject.intervals:
        table = table.hstack(intervals.statistics(subject.cases, subject.intervals))
        run = partial(intervals.faults, intervals=subject.intervals, has_point=subject.has_point)
        checks.append(Check(pl.col("miscalibrated"), run, intervals.SCHEMA))
        of_intervals = {fault: pl.col("interval_fault") == fault for fault in intervals.FINDINGS}

    with np.errstate(all="ignore"):
        table = _checked(cases, table, checks)
        if subject.judges_point:
            conditions["wrong scale"] = pl.col("logs").is_not_null() | pl.col("times").is_not_null()
            of_point = {shape: pl.col("correction") == shape for shape in corrections.SHAPES}
            of_point["mostly zero"] = _MOSTLY_ZERO & (pl.col("rewards_zero") if len(losses) == 1 else True)
            # A stated loss of the point puts the point first.
            conditions |= of_point | of_intervals if len(losses) == 1 else of_intervals | of_point
            table = _beside(table, without_skill(cases, table, _first(conditions).is_null(), losses))
            conditions |= _LAST
        else:
            conditions |= of_intervals
    table = table.with_columns(finding=_first(conditions).fill_null("ok"))
    return replace(scores, table=_with_outliers(cases, table, losses))


def _of_point(cases: Cases, losses: Sequence[RowLoss]) -> list[Check]:
    has_zero = cases.numbers.has_zero
    unit_factor = partial(wrong_scale.unit_factor, losses=losses)
    rewards_zero = partial(_rewards_zero, loss=losses[0])
    is_outlier = partial(spread.is_outlier, contribution=outliers.contribution(cases, losses))
    # A correction under a loss that rewards zero would lead to a forecast of zero.
    may_correct = pl.col("biased") & ~pl.col("rewards_zero").fill_null(False)
    return [
        Check(wrong_scale.MAY_BE_LOGS & has_zero, wrong_scale.log_scale, {"logs": pl.String()}),
        Check(wrong_scale.MAY_BE_UNIT & has_zero, unit_factor, {"times": pl.Float64()}),
        Check(
            _MOSTLY_ZERO & (len(losses) == 1 and not losses[0].is_squared_error),
            rewards_zero,
            {"rewards_zero": pl.Boolean()},
        ),
        Check(may_correct, partial(corrections.corrections, losses=losses), corrections.SCHEMA),
        Check(pl.col("has_outlier"), is_outlier, {"apart": pl.Boolean()}),
        Check(pl.col("wide") & pl.col("correction").is_null(), spread.mixed_scales, spread.SCHEMA),
    ]


def _checked(cases: Cases, table: pl.DataFrame, checks: Sequence[Check]) -> pl.DataFrame:
    """The table with each check's columns, null where it did not apply. One may read earlier ones."""
    schema = {name: dtype for _, _, columns in checks for name, dtype in columns.items()}
    blank = table.with_columns(pl.lit(None, dtype).alias(name) for name, dtype in schema.items())
    is_flagged = pl.any_horizontal(applies for applies, _, _ in checks) & (pl.col("count") >= _FEWEST_ROWS)
    parts = [blank.filter(~is_flagged.fill_null(False))]
    for flagged in gathered(cases, blank.filter(is_flagged)):
        for applies, run, _ in checks:
            chosen = flagged.facts.select(applies.fill_null(False)).to_series().to_numpy()
            if chosen.any():
                flagged = replace(flagged, facts=flagged.facts.update(run(flagged.where(chosen)), on="index"))
        parts.append(flagged.facts.select(blank.columns))
    return pl.concat(parts).sort("index")


def _rewards_zero(flagged: FlaggedSegments, loss: RowLoss) -> pl.DataFrame:
    """Whether a forecast of zero has less of this loss than any near it."""
    step = 1e-3 * flagged.mean(np.abs(flagged.y) + np.abs(flagged.pred))[flagged.segment]
    below, zero, above = (flagged.losses(loss, side * step) for side in (-1, 0, 1))
    rises = [flagged.mean(np.nan_to_num(other - zero)) > 0 for other in (below, above)]
    return flagged.facts.select("index", rewards_zero=rises[0] & rises[1])


def _with_outliers(cases: Cases, table: pl.DataFrame, losses: Sequence[RowLoss]) -> pl.DataFrame:
    sizes = {"totals row": pl.col(as_raw("y")).abs(), "one row": outliers.contribution(cases, losses)}
    found = [
        outliers.largest_rows(cases, segments, size)
        for finding, size in sizes.items()
        if (segments := table.filter(finding=finding)).height
    ]
    return _beside(table, pl.concat(found)) if found else table


def _first(conditions: Mapping[str, pl.Expr]) -> pl.Expr:
    return pl.coalesce(pl.when(holds).then(pl.lit(finding)) for finding, holds in conditions.items())


def _beside(table: pl.DataFrame, more: pl.DataFrame) -> pl.DataFrame:
    return table.join(more, "index", "left", maintain_order="left")
