"""breakdown: a summary for each level of each feature, in one table."""

from __future__ import annotations

import polars as pl

from errframe._engine.measure import measure
from errframe._engine.scores import Scores
from errframe._input.request import Request, require_level
from errframe._input.segments import By
from errframe._input.table import Item, Table, key_items
from errframe._methods.features import read_features
from errframe._methods.levels import Grain
from errframe._verbs.summary import DEFAULT_METRICS, Metrics, summary_columns
from errframe.metrics.names import resolve_all

# The `feature` and `level` of the first row.
OVERALL, ALL = "overall", "all"
_GRAIN = Grain(bins=10, values=12, periods=24, categories=20)


def breakdown(
    request: Request, *, features: By = None, metrics: Metrics = None, ci: float | None = None
) -> Table:
    if ci is not None:
        require_level("ci", ci)
    chosen = resolve_all((*DEFAULT_METRICS, "share") if metrics is None else metrics)
    named = {f"metric{i}": metric for i, metric in enumerate(chosen)}
    infer = list(named) if ci else []
    read = read_features(request, features, _GRAIN, chosen)

    overall = measure(read.cases, named, infer=infer)
    parts = [_part(overall, OVERALL, pl.lit(ALL), ci)]
    for feature in read.features:
        cases = read.cases.segmented({feature.name: feature.column})
        scores = measure(cases, named, infer=infer, quiet=True)
        level = feature.levels.names().gather(scores.table[feature.name])
        parts.append(_part(scores, str(feature.column.label), pl.lit(level), ci))
    table = pl.concat(parts)
    keys = [Item("feature", table["feature"]), Item("level", table["level"]), *key_items(read.cases, table)]
    values = [Item(label, table[f"value{i}"]) for i, (label, _) in enumerate(summary_columns(overall, ci))]
    return Table(request.frame, keys + values)


def _part(scores: Scores, feature: str, level: pl.Expr, ci: float | None) -> pl.DataFrame:
    values = {f"value{i}": column for i, (_, column) in enumerate(summary_columns(scores, ci))}
    return scores.table.select("model").with_columns(feature=pl.lit(feature), level=level, **values)
