"""diagnose: what kind of error each model makes in each segment, and what to do about it."""

from __future__ import annotations

from dataclasses import replace

import polars as pl

from errframe._engine.scores import Scores
from errframe._input.audit import audited
from errframe._input.cases import Cases
from errframe._input.reading import read_cases
from errframe._input.request import Request
from errframe._input.segments import By
from errframe._methods.diagnosis.advice import FIXED, advice
from errframe._methods.diagnosis.symptoms import for_rows, symptoms
from errframe._methods.ranking import ranked
from errframe._verbs.result import Result
from errframe.metrics import skill

_COLUMNS = ("n", "ratio", "normal_low", "normal_high", "bias_share", "top_share", "finding", "advice")


def diagnose(request: Request, *, by: By = None) -> Result:
    cases = audited(read_cases(request, by=by, metrics=[skill], position=True))
    # Each prediction column raises its own questions, of its own segments.
    parts = [_diagnosed(cases.only(model)) for model in cases.layout.models]
    if not cases.layout.model_keys:
        parts = [part.with_columns(model=pl.lit(model, pl.UInt32)) for model, part in enumerate(parts)]
    table = pl.concat(parts).sort("index", maintain_order=True)
    return Result.of(cases, table, _COLUMNS, notices=cases.notices)


def _diagnosed(cases: Cases) -> pl.DataFrame:
    table = _with_worst_row(symptoms(cases).with_row_index(), cases)
    found = table.filter(~pl.col("finding").is_in(list(FIXED)))
    worded = pl.Series([advice(facts, cases) for facts in found.iter_rows(named=True)], dtype=pl.String)
    text = pl.coalesce(for_rows(found["index"], worded), pl.col("finding").replace(FIXED))
    return table.with_columns(advice=text).select("index", *cases.by, "model", *_COLUMNS)


def _with_worst_row(table: pl.DataFrame, cases: Cases) -> pl.DataFrame:
    """Add the position and residual of the row that a finding blames."""
    blamed = table.filter(pl.col("finding") == "one row")
    if blamed.is_empty():
        return table
    # With weights, the row that holds most of the squared error need not be the largest miss.
    resid = pl.col("y") - pl.col("pred")
    weighted = resid * pl.col("weight").sqrt() if cases.layout.weighted else resid
    rows = cases.within(blamed).rows.pipe(lambda part: part.with_columns(own=resid, y=weighted, pred=0.0))
    worst = ranked(Scores(replace(cases, rows=rows), blamed, {}, {}), 1, carried=["own"])
    return table.with_columns(
        row=for_rows(blamed["index"], worst["row"]), miss=for_rows(blamed["index"], worst["own"])
    )
