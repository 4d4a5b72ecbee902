"""review: all that a report says, as the other verbs find it on one reading of the frame."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

from errframe._frames.frame import Ref
from errframe._input.lineup import rival_among, with_rival
from errframe._input.models import Model
from errframe._input.request import Refs, Request
from errframe._input.segments import Bins, By, Period
from errframe._methods.features import Survey, read_candidates
from errframe._methods.losses.terms import is_of_rows
from errframe._verbs.charts.calibration import calibration
from errframe._verbs.charts.shapes import cloud_and_histogram
from errframe._verbs.diagnose import Diagnosis, overall
from errframe._verbs.explain_change import explain_change, read_over
from errframe._verbs.find_segments import Settings, WeakSegments, find_segments
from errframe._verbs.review.accuracy import accuracy
from errframe._verbs.review.backtest import backtested, step_columns
from errframe._verbs.review.basis import Basis
from errframe._verbs.review.features import breakdowns
from errframe._verbs.review.ranges import ranges
from errframe._verbs.review.ranking import best_of, name_of, ranking
from errframe._verbs.review.reading import have_points, naming_columns, read
from errframe._verbs.review.result import NothingScored, Overview, Review
from errframe._verbs.review.scores import LEVEL, by_column, column_of, scored
from errframe._verbs.review.worst_rows import worst_rows
from errframe._wording import shortened
from errframe.exceptions import ErrframeValueError
from errframe.metrics import Metric, actual_to_expected, bias, mean_pred, pbias, wape

__all__ = ["NothingScored", "Overview", "Review", "review"]

_SEARCH = Settings(level=LEVEL)


def review(
    request: Request,
    *,
    features: By,
    against: Ref,
    show: Refs,
    over: Ref | Bins | Period,
    before: Any,
    after: Any,
) -> Review | Overview | NothingScored:
    if over is None and not (before is None and after is None):
        raise ErrframeValueError("`before` and `after` are values of `over`. Pass that too.")
    parting = None if over is None else read_over(request.frame, over)
    request = with_rival(request, against)
    # The time is a feature here, since "weak in December" is a finding too.
    candidates = read_candidates(replace(request, time=None), features, request.losses)
    naming = naming_columns(request, show)
    keys = step_columns(request) | dict(parting.columns if parting else {})
    survey = read(request, candidates, naming, keys)
    cases = survey.cases
    has_points = have_points(cases)
    cases.require_shared_cases()
    scores = scored(cases, by_column([bias, pbias, *cases.losses] if has_points else cases.losses))
    # Where all weights are zero, rows may count and yet give no value.
    if not scores.values["n"].sum() or (has_points and not scores.values[column_of(bias)].count()):
        return NothingScored(scores.target, scores.notices)

    rival = None if against is None else rival_among(cases, against)
    subject = best_of(scores.values, cases.losses[-1], cases, rival)
    diagnosis = overall(cases, subject) if has_points else None
    goes_by_squares = diagnosis is not None and diagnosis.mostly_zero and request.metric is None
    if goes_by_squares:
        survey = _judged_by(survey, cases.losses[::-1])
    own = survey.only(subject)
    change = None if parting is None else explain_change(own.cases, candidates, parting, before, after)
    overview = Overview(
        shortened(name_of(subject, cases), 60),
        scores.target,
        Basis.of(survey, scores.values.row(by_predicate=subject.in_table, named=True)),
        own.cases.losses,
        goes_by_squares,
        ranking(scores.values, survey.cases, subject, rival),
        ranges(own),
        change,
        [*scores.notices, *(change.notices if change else ())],
    )
    if diagnosis is None:
        return overview
    regressions = None if rival is None else _regressions(survey, subject, rival)
    return _in_full(
        overview,
        own if candidates.named else _without_steps(own),
        diagnosis,
        regressions,
        naming,
        named=candidates.named,
    )


def _in_full(
    overview: Overview,
    own: Survey,
    diagnosis: Diagnosis,
    regressions: WeakSegments | None,
    naming: Sequence[Hashable],
    *,
    named: bool,
) -> Review:
    cases, loss = own.cases, overview.losses[0]
    numbers = accuracy(cases, overview.basis.baseline_in_sentence, mostly_zero=diagnosis.mostly_zero)
    is_amount = numbers.relative_bias is not None
    leans_in_percent = is_amount and (diagnosis.mostly_zero or cases.request.backtest is not None)
    searched, listed = _row_loss(own), [loss, pbias if leans_in_percent else bias]
    if overview.goes_by_squares and is_amount:
        # Single rows of a count are mostly luck, so all that a segment can show is if its total is right.
        searched, listed = actual_to_expected, [actual_to_expected, mean_pred]
    elif numbers.loss_is_miss and is_amount and not leans_in_percent:
        listed = [loss, wape, bias]
    along_features = breakdowns(own, listed, named=named)
    cloud, histogram = cloud_and_histogram(cases)
    return Review(
        **vars(overview),
        leans_in_percent=leans_in_percent,
        accuracy=numbers,
        diagnosis=diagnosis,
        calibration=calibration(cases, LEVEL),
        cloud=cloud,
        histogram=histogram,
        weak=find_segments(own, _SEARCH, searched),
        regressions=regressions,
        breakdowns=along_features,
        worst=worst_rows(cases, naming, along_features.labels),
        backtest=backtested(cases, overview.name),
    )


def _row_loss(own: Survey) -> Metric:
    """The loss to search by: the leading one, unless it cannot be told row by row, as R² cannot."""
    loss = own.cases.losses[0]
    return loss if is_of_rows(own.sample, loss) else own.cases.request.default_losses[0]


def _regressions(survey: Survey, subject: Model, rival: Model) -> WeakSegments | None:
    if not survey.cases.is_paired:
        return None
    paired = replace(survey, cases=survey.cases.against(rival), sample=survey.sample.against(rival)).only(
        subject
    )
    loss = _row_loss(paired)
    return find_segments(
        paired, _SEARCH, survey.cases.request.default_losses[0] if loss.goal == "zero" else loss
    )


def _judged_by(survey: Survey, losses: tuple[Metric, ...]) -> Survey:
    return replace(
        survey, cases=replace(survey.cases, losses=losses), sample=replace(survey.sample, losses=losses)
    )


def _without_steps(survey: Survey) -> Survey:
    """The horizon and the time of a backtest have sections of their own."""
    if (backtest := survey.cases.request.backtest) is None:
        return survey
    steps = (backtest.horizon, backtest.time, backtest.cutoff)
    return replace(survey, unbinned=[each for each in survey.unbinned if each.column.label not in steps])
