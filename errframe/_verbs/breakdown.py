"""breakdown: a summary for each level of each feature, in one table."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import polars as pl

from errframe._engine.measure import measure
from errframe._engine.scores import Scores
from errframe._frames.frame import Column
from errframe._frames.table import Item
from errframe._input.cases import Cases
from errframe._methods.features import Feature, Survey
from errframe._methods.features.levels import Categories
from errframe._verbs.result import Result
from errframe._verbs.summary import summary
from errframe.metrics import Metric

# The `feature` and `level` of the first row.
OVERALL, ALL = "overall", "all"


def breakdown(survey: Survey, metrics: Sequence[Metric], ci: float | None = None) -> Result:
    """The values of `summary`, with the texts `feature` and `level`."""
    cases = survey.cases
    overall = summary(cases, metrics, ci)

    def part(scores: Result, feature: str, level: pl.Expr) -> pl.DataFrame:
        return scores.values.select("model", *scores.shown, feature=pl.lit(feature), level=level)

    parts = [part(overall, OVERALL, pl.lit(ALL))]
    for feature in survey.features():
        by_level, code = _by_level(cases, feature)
        level = pl.lit(feature.levels.names()).gather(code)
        parts.append(part(summary(by_level, metrics, ci), str(feature.label), level))
    values = pl.concat(parts)
    result = Result.of(cases, values, overall.shown, metrics=overall.metrics, notices=overall.notices)
    return replace(result, keys=[Item(name, values[name]) for name in ("feature", "level")])


def score_levels(
    cases: Cases, feature: Feature, metrics: Mapping[str, Metric], infer: Collection[str] = ()
) -> Scores[Cases]:
    """Scores for each level of a feature, within any segments. The table's `level` is its code."""
    by_level, code = _by_level(cases, feature)
    scores = measure(by_level, metrics, infer=infer)
    return replace(scores, table=scores.table.with_columns(level=code))


def _by_level(cases: Cases, feature: Feature) -> tuple[Cases, pl.Expr]:
    """The cases with one more key, `level`, and the expression that turns it into a code."""
    levels = feature.levels
    key, code = levels.code, pl.col("level")
    if isinstance(levels, Categories) and not levels.folded:
        # It is cheaper to group by the categories themselves than to look up each row's code.
        key, code = levels.value, replace(levels, value=pl.col("level")).code
    columns = {**cases.columns, "level": Column("level", pl.UInt16(), None)}
    return replace(cases.segmented([*cases.by, "level"], level=key), columns=columns), code
