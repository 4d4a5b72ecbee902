"""diagnose: what kind of error each model makes in each segment, and what to do about it."""

from __future__ import annotations

from dataclasses import dataclass

import polars as pl

from errframe._input.audit import audited
from errframe._input.cases import Cases
from errframe._input.models import Model
from errframe._methods.diagnosis.advice import MEANINGS, Adviser
from errframe._methods.diagnosis.symptoms import symptoms
from errframe._verbs.result import Result

_COLUMNS = ("n", "ratio", "normal_low", "normal_high", "bias_share", "top_share", "finding", "advice")


@dataclass(frozen=True)
class Diagnosis:
    """What kind of error one model makes overall.

    Attributes:
        meaning: The finding in plain words, for a reader who will not run anything.
        mostly_zero: Most actuals are zero, whatever the finding.
        curved: The bias changes along the prediction, in a line or a curve.
        totals_row: The position of a row of totals, if there is one and positions were read.
    """

    finding: str
    meaning: str
    advice: str
    mostly_zero: bool
    zero_share: float
    curved: bool
    totals_row: int | None


def diagnose(cases: Cases) -> Result:
    """The cases' `row`, if they have it, names the row that a finding blames."""
    cases = audited(cases).pooled()
    adviser = Adviser(cases)
    # Each prediction column raises its own questions, of its own segments.
    found = [symptoms(cases.only(model)) for model in cases.layout.models]
    parts = [adviser.advised(scores.table) for scores in found]
    if not cases.layout.model_keys:
        parts = [part.with_columns(model=pl.lit(model, pl.UInt32)) for model, part in enumerate(parts)]
    table = pl.concat(part.select("index", *cases.by, "model", *_COLUMNS) for part in parts)
    notices = [notice for scores in found for notice in scores.notices]
    return Result.of(cases, table.sort("index", maintain_order=True), _COLUMNS, notices=notices)


def overall(cases: Cases, model: Model | None = None) -> Diagnosis:
    """The diagnosis of one of the cases' `models`, or of the only one. Its advice will run on them all."""
    cases = audited(cases).pooled().segmented()
    table = symptoms(cases.only(model or cases.models[0])).table
    facts = Adviser(cases).advised(table).row(0, named=True)
    return Diagnosis(
        facts["finding"],
        MEANINGS[facts["finding"]],
        facts["advice"],
        mostly_zero=bool(facts["mostly_zero"]),
        zero_share=facts["zero_share"] or 0.0,
        curved=facts["correction"] in ("slope", "curve"),
        totals_row=facts["row"] if facts["finding"] == "totals row" else None,
    )
