"""review: all that a report says, as the other verbs find it on one reading of the frame."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from errframe._frames.frame import Ref
from errframe._input.cases import Cases
from errframe._input.request import Refs, Request
from errframe._input.segments import Bins, By, Period
from errframe._methods.features import Survey, read_candidates
from errframe._methods.loss_terms import is_of_rows
from errframe._verbs.charts.calibration import Calibration, calibration
from errframe._verbs.charts.shapes import Cloud, Histogram, cloud_and_histogram
from errframe._verbs.diagnose import Diagnosis, overall
from errframe._verbs.explain_change import Change, explain_change, read_over
from errframe._verbs.find_segments import Settings, WeakSegments, find_segments
from errframe._verbs.result import Target
from errframe._verbs.review.accuracy import Accuracy, accuracy
from errframe._verbs.review.backtest import Backtested, backtested, step_columns
from errframe._verbs.review.basis import Basis, baseline_name
from errframe._verbs.review.features import Breakdowns, breakdowns
from errframe._verbs.review.ranges import Ranges, ranges
from errframe._verbs.review.ranking import Ranking, best_of, name_of, ranking
from errframe._verbs.review.reading import naming_columns, read, rival_among, with_rival
from errframe._verbs.review.scores import LEVEL, scored
from errframe._verbs.review.worst_rows import WorstRows, worst_rows
from errframe._wording import shortened
from errframe.exceptions import ErrframeValueError
from errframe.metrics import Metric, actual_to_expected, bias, mean_pred, pbias, wape

_SEARCH = Settings(level=LEVEL)


@dataclass(frozen=True, eq=False)
class Review:
    """What was found out about one model, the subject. All of it describes the same rows.

    Attributes:
        losses: The stated one or else the two default ones, with the leading one first.
        goes_by_squares: No loss is stated and y is mostly zero, so the squared loss leads.
        leans_in_percent: The bias is told as a share of the actual total.
        regressions: Where the subject is worse than the rival, if there is one to pair it with.
    """

    name: str
    target: Target
    basis: Basis
    losses: Sequence[Metric]
    goes_by_squares: bool
    leans_in_percent: bool
    accuracy: Accuracy
    ranking: Ranking
    diagnosis: Diagnosis
    calibration: Calibration
    cloud: Cloud
    histogram: Histogram
    weak: WeakSegments
    regressions: WeakSegments | None
    breakdowns: Breakdowns
    worst: WorstRows
    ranges: Ranges | None
    backtest: Backtested | None
    change: Change | None
    notices: Sequence[str]


@dataclass(frozen=True)
class NothingScored:
    """No row had all that scoring needs."""

    target: Target
    notices: Sequence[str]


def review(
    request: Request,
    *,
    features: By,
    against: Ref,
    show: Refs,
    over: Ref | Bins | Period,
    before: Any,
    after: Any,
) -> Review | NothingScored:
    if over is None and not (before is None and after is None):
        raise ErrframeValueError("`before` and `after` are values of `over`. Pass that too.")
    parting = None if over is None else read_over(request.frame, over)
    request = with_rival(request, against)
    # The time is a feature here, since "weak in December" is a finding too.
    candidates = read_candidates(replace(request, time=None), features, request.losses)
    naming = naming_columns(request, show)
    survey = read(
        request, candidates, naming, {**step_columns(request), **(parting.columns if parting else {})}
    )
    cases = survey.cases
    cases.require_shared_cases()
    scores = scored(cases, {metric.name: metric for metric in (bias, pbias, *cases.losses)})
    if not scores.values["n"].sum():
        return NothingScored(scores.target, scores.notices)

    rival = None if against is None else rival_among(cases, against)
    subject = best_of(scores.values, cases.losses[-1], cases, rival)
    name = shortened(name_of(subject, cases), 60)
    diagnosis = overall(cases, subject)
    goes_by_squares = diagnosis.mostly_zero and request.metric is None
    losses = cases.losses[::-1] if goes_by_squares else cases.losses
    # Where the losses disagree on the winner, the one that chose the subject ranks the models.
    is_agreed = best_of(scores.values, losses[0], cases, rival) is subject
    ranked = replace(cases, losses=losses if is_agreed else losses[::-1])

    survey = _changed(survey, lambda each: replace(each, losses=losses))
    with_steps = survey.only(subject)
    own = with_steps if candidates.named else _without_steps(with_steps)
    numbers = accuracy(own.cases, baseline_name(cases), mostly_zero=diagnosis.mostly_zero)
    is_amount = numbers.relative_bias is not None
    # Single rows of a count are mostly luck, so what a part of them can show is whether its total is right.
    of_totals = goes_by_squares and is_amount
    leans_in_percent = is_amount and (diagnosis.mostly_zero or request.backtest is not None)
    metrics = (
        [actual_to_expected, mean_pred] if of_totals else [losses[0], pbias if leans_in_percent else bias]
    )
    if numbers.loss_is_miss and is_amount and not leans_in_percent:
        metrics.insert(1, wape)
    along_features = breakdowns(own, metrics, named=candidates.named)

    searched = losses[0] if is_of_rows(own.sample, losses[0]) else request.default_losses[0]
    regressions = None
    if rival is not None and cases.is_paired:
        paired = _changed(survey, lambda each: each.against(rival)).only(subject)
        regressions = find_segments(
            paired, _SEARCH, request.default_losses[0] if searched.goal == "zero" else searched
        )
    change = None if parting is None else explain_change(own.cases, candidates, parting, before, after)
    cloud, histogram = cloud_and_histogram(own.cases)
    return Review(
        name=name,
        target=scores.target,
        basis=Basis.of(cases),
        losses=losses,
        goes_by_squares=goes_by_squares,
        leans_in_percent=leans_in_percent,
        accuracy=numbers,
        ranking=ranking(scores.values, ranked, subject, rival),
        diagnosis=diagnosis,
        calibration=calibration(own.cases, LEVEL),
        cloud=cloud,
        histogram=histogram,
        weak=find_segments(own, _SEARCH, actual_to_expected if of_totals else searched),
        regressions=regressions,
        breakdowns=along_features,
        worst=worst_rows(own.cases, naming, along_features.labels),
        ranges=ranges(with_steps),
        backtest=backtested(own.cases, name),
        change=change,
        notices=[*scores.notices, *(change.notices if change else ())],
    )


def _changed(survey: Survey, change: Callable[[Cases], Cases]) -> Survey:
    return replace(survey, cases=change(survey.cases), sample=change(survey.sample))


def _without_steps(survey: Survey) -> Survey:
    """The horizon and the time of a backtest have sections of their own."""
    if (backtest := survey.cases.request.backtest) is None:
        return survey
    steps = (backtest.horizon, backtest.time, backtest.cutoff)
    return replace(survey, uncut=[each for each in survey.uncut if each.column.label not in steps])
