"""diagnose: what kind of error each model makes in each segment, and what to do about it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import polars as pl

from errframe._engine.scores import Scores
from errframe._input.audit import audited
from errframe._input.cases import Cases
from errframe._input.models import Model
from errframe._input.scales import with_scales
from errframe._methods.diagnosis.advice import MEANINGS, Adviser, lowest_values
from errframe._methods.diagnosis.subject import Subject
from errframe._methods.diagnosis.symptoms import symptoms
from errframe._verbs.result import Result

_OF_POINT = ("ratio", "normal_low", "normal_high", "bias_share", "top_share")
_COLUMNS = ("n", *_OF_POINT, "finding", "advice")


@dataclass(frozen=True)
class Diagnosis:
    """What kind of error one model makes overall.

    Attributes:
        meaning: The finding in plain words, for a reader who will not run anything.
        remedy: The advice, less its account of how the miss grows or how many actuals are zero.
        mostly_zero: Most actuals are zero, whatever the finding.
        curved: The bias changes along the prediction, in a line or a curve.
        totals_row: The position of a row of totals, if there is one and positions were read.
    """

    finding: str
    meaning: str
    advice: str
    remedy: str
    mostly_zero: bool
    zero_share: float
    curved: bool
    totals_row: int | None


def diagnose(cases: Cases) -> Result:
    """The cases' `row`, if they have it, names the row that a finding blames."""
    cases = with_scales(audited(cases), cases.losses).pooled()
    # Each prediction column raises its own questions, of its own segments.
    found = [_diagnosed(adviser) for adviser in _advisers(cases, cases.layout.models)]
    parts = [scores.table.with_columns(model=cases.layout.key_of(i)) for i, scores in enumerate(found)]
    table = pl.concat(part.select("index", *cases.by, "model", *_COLUMNS) for part in parts)
    notices = [notice for scores in found for notice in scores.notices]
    return Result.of(cases, table.sort("index", maintain_order=True), _COLUMNS, notices=notices)


def overall(cases: Cases, model: Model | None = None) -> Diagnosis:
    """The diagnosis of one of the cases' `models`, or of the only one. Its advice will run on them all."""
    cases = with_scales(audited(cases), cases.losses).pooled().segmented()
    (adviser,) = _advisers(cases, [model or cases.models[0]])
    facts = _diagnosed(adviser).table.row(0, named=True)
    return Diagnosis(
        facts["finding"],
        MEANINGS[facts["finding"]],
        facts["advice"],
        adviser.remedy(facts),
        mostly_zero=bool(facts["mostly_zero"]),
        zero_share=facts["zero_share"] or 0.0,
        curved=facts.get("correction") in ("slope", "curve"),
        totals_row=facts["row"] if facts["finding"] == "totals row" else None,
    )


def _advisers(cases: Cases, models: Sequence[Model]) -> list[Adviser]:
    lowest = cache(partial(lowest_values, cases))
    return [Adviser(Subject.of(cases.only(model)), lowest) for model in models]


def _diagnosed(adviser: Adviser) -> Scores[Cases]:
    scores = symptoms(adviser.subject)
    table = adviser.advised(scores.table)
    if not adviser.subject.has_point:
        table = table.with_columns(pl.lit(None, pl.Float64).alias(name) for name in _OF_POINT)
    return replace(scores, table=table)
