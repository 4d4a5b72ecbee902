"""What a review's numbers rest on, under the user's own names."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from errframe._input.cases import Cases
from errframe._input.models import Model
from errframe._verbs.review.ranking import name_of
from errframe._wording import key_text


@dataclass(frozen=True)
class Basis:
    """The options in force.

    Attributes:
        has_baseline: The baseline is a prediction of its own, rather than a statistic of y.
        share_rows: All models are known to be scored on the same rows.
        unit: That of y as it is reported, whatever the scale of scoring.
        average: The columns whose values are scored each on its own.
    """

    is_stated: bool
    has_baseline: bool
    share_rows: bool
    unit: str | None
    converted_from: str | None
    average: Sequence[str]
    average_weight: str | None
    clusters: Sequence[str]
    time: str | None

    @classmethod
    def of(cls, cases: Cases) -> Basis:
        request = cases.request

        def labels(refs: Any) -> list[str]:
            return [str(request.frame.label(ref)) for ref in request.frame.listed(refs)]

        return cls(
            is_stated=request.metric is not None,
            has_baseline=isinstance(cases.layout.baseline, Model),
            share_rows=cases.is_paired and (cases.missing != "each" or not cases.gaps),
            unit=cases.numbers.change.label,
            converted_from=request.unit if request.to is not None else None,
            average=labels(request.average),
            average_weight=next(iter(labels(request.average_weight)), None),
            clusters=[str(cases.columns[key].label) for key in cases.cluster],
            time=None if cases.time is None else str(cases.time.label),
        )


def baseline_name(cases: Cases) -> str:
    """The baseline, as a sentence would name it."""
    request, baseline = cases.request, cases.layout.baseline
    if not isinstance(baseline, Model):
        return f"always guessing the {baseline}" + ("" if request.score_on == "raw" else " of the logs")
    if baseline.key is not None:
        return f"the baseline, {name_of(baseline, cases)}"
    label = cases.numbers.labels.get("baseline")
    if label is None:
        return f"always guessing {key_text(baseline.name)} {request.unit or ''}".rstrip()
    if (backtest := request.backtest) is not None and label == backtest.baseline:
        return "the naive forecast" if backtest.season in (None, 1) else "the seasonal naive forecast"
    return "the baseline" if label == "baseline" else f"the baseline, {label}"
