"""breakdown: a summary for each level of each feature, in one table."""

from __future__ import annotations

from dataclasses import replace

import polars as pl

from errframe._frames.frame import Column
from errframe._frames.table import Item, Table
from errframe._input.request import Request
from errframe._input.segments import By
from errframe._methods.features import read_features
from errframe._methods.levels import Grain
from errframe._verbs.result import Result, key_items
from errframe._verbs.summary import Metrics, chosen_metrics, summary
from errframe.metrics.names import resolve_all

# The `feature` and `level` of the first row.
OVERALL, ALL = "overall", "all"
_GRAIN = Grain(bins=10, values=12, periods=24, categories=20)


def breakdown(
    request: Request, *, features: By = None, metrics: Metrics = None, ci: float | None = None
) -> Table:
    chosen = chosen_metrics(request, metrics) + (resolve_all("share") if metrics is None else [])
    read = read_features(request, features, _GRAIN, chosen)
    overall = summary(read.cases, chosen, ci)
    parts = [_part(overall, OVERALL, pl.lit(ALL))]
    for feature in read.features:
        cases = read.cases.segmented(["level"], level=pl.col(feature.name))
        scores = summary(replace(cases, columns={"level": Column("level", pl.UInt16(), None)}), chosen, ci)
        level = feature.levels.names().gather(scores.values["level"])
        parts.append(_part(scores, str(feature.column.label), pl.lit(level)))
    table = pl.concat(parts)
    keys = [Item("feature", table["feature"]), Item("level", table["level"]), *key_items(read.cases, table)]
    values = [Item(label, table[name]) for name, label in overall.shown.items()]
    return Table(request.frame, keys + values, notices=overall.notices)


def _part(scores: Result, feature: str, level: pl.Expr) -> pl.DataFrame:
    return scores.values.select("model", *scores.shown).with_columns(feature=pl.lit(feature), level=level)
