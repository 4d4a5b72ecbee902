"""What a review's numbers rest on, under the user's own names."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from errframe._input.cases import Cases
from errframe._input.models import Model
from errframe._methods.features import Survey
from errframe._verbs.review.ranking import name_of
from errframe._wording import key_text


@dataclass(frozen=True)
class Basis:
    """The rows that were scored, and the options in force.

    Attributes:
        baseline: A description or, if `is_baseline_a_name`, the name of a column or model.
        has_baseline: The baseline is a prediction of its own, rather than a statistic of y.
        share_rows: All models are known to be scored on the same rows.
        unit: That of y as it is reported, whatever the scale of scoring.
        average: The columns whose values are scored each on its own.
        has_windows: It is a backtest with cutoffs, whose windows may overlap.
        skipped: Why each column that is no feature was set aside.
    """

    n: int
    dropped: int
    is_stated: bool
    baseline: str
    is_baseline_a_name: bool
    has_baseline: bool
    share_rows: bool
    unit: str | None
    converted_from: str | None
    average: Sequence[str]
    average_weight: str | None
    clusters: Sequence[str]
    time: str | None
    has_windows: bool
    skipped: Mapping[Hashable, str]

    @property
    def baseline_in_sentence(self) -> str:
        if self.is_baseline_a_name:
            return "the baseline" if self.baseline == "baseline" else f"the baseline, {self.baseline}"
        return self.baseline

    @classmethod
    def of(cls, survey: Survey, scores: Mapping[str, Any]) -> Basis:
        """`scores` are the subject's."""
        cases, request = survey.cases, survey.cases.request

        def labels(refs: Any) -> list[str]:
            return [str(request.frame.label(ref)) for ref in request.frame.listed(refs)]

        baseline, is_name = _baseline(cases)
        return cls(
            n=scores["n"],
            dropped=scores["dropped"],
            baseline=baseline,
            is_baseline_a_name=is_name,
            skipped=survey.skipped,
            is_stated=request.metric is not None,
            has_baseline=isinstance(cases.layout.baseline, Model),
            share_rows=cases.is_paired and (cases.missing != "each" or not cases.gaps),
            unit=cases.numbers.change.label,
            converted_from=request.unit if request.to is not None else None,
            average=labels(request.average),
            average_weight=next(iter(labels(request.average_weight)), None),
            clusters=[str(cases.columns[key].label) for key in cases.cluster],
            has_windows=request.backtest is not None and request.backtest.cutoff is not None,
            time=None if cases.time is None else str(cases.time.label),
        )


def _baseline(cases: Cases) -> tuple[str, bool]:
    request, baseline = cases.request, cases.layout.baseline
    if not isinstance(baseline, Model):
        return f"always guessing the {baseline}{'' if request.score_on == 'raw' else ' of the logs'}", False
    if baseline.key is not None:
        return name_of(baseline, cases), True
    if (label := cases.numbers.labels.get("baseline")) is None:
        return f"always guessing {key_text(baseline.name)} {request.unit or ''}".rstrip(), False
    if (backtest := request.backtest) is not None and label == backtest.baseline:
        return f"the {'naive' if backtest.season in (None, 1) else 'seasonal naive'} forecast", False
    return str(label), True
