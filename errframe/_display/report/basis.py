"""The last section: what the numbers rest on, and what the page leaves out."""

from __future__ import annotations

from collections.abc import Sequence

from errframe._display.report.document import LeftOut, Section
from errframe._display.report.phrases import listed_names, meaning
from errframe._verbs.review import Review
from errframe.metrics.words import words


def section(review: Review, left_out: Sequence[LeftOut]) -> Section:
    basis, accuracy, target = review.basis, review.accuracy, review.target
    dropped = f"{accuracy.dropped:,} dropped for a missing value" if accuracy.dropped else "none dropped"
    rows = f"Rows: {accuracy.n:,} scored, and {dropped}."
    if review.ranking.table.height > 1:
        rows += (
            " Every model is scored on the same rows."
            if basis.share_rows
            else " Each model is scored on its own rows."
        )
    points = [" ".join([rows, *review.notices]).replace("`", ""), f"Loss: {_loss(review)}"]
    if target.score_on != "raw":
        points.append(f"Scale: {target.score_on}, so that a miss is a factor.")
    if basis.unit:
        converted = f", converted from {basis.converted_from}" if basis.converted_from else ""
        points.append(f"Unit: {basis.unit}{converted}.")
    baseline = accuracy.against_baseline.name
    baseline = (
        "the column of that name" if baseline == "the baseline" else baseline.removeprefix("the baseline, ")
    )
    points.append(f"Baseline: {baseline}.")
    if target.weight:
        points.append(f"Weights: every mean and share is weighted by {target.weight}.")
    if basis.average:
        weighted = f", weighted by {basis.average_weight}" if basis.average_weight else ""
        points.append(
            f"Average: each {' and '.join(basis.average)} is scored on its own, and scores are the mean of "
            f"those{weighted}. Totals, shares and the spread of single misses pool the rows."
        )
    points.append(f"Dependence: {_dependence(review)}")
    if skipped := review.weak.skipped:
        points.append(
            f"Not used as features: {listed_names(f'{label} ({why})' for label, why in skipped.items())}."
        )
    for reason in dict.fromkeys(each.reason for each in left_out):
        headings = " and ".join(f"“{each.heading}”" for each in left_out if each.reason == reason)
        points.append(f"Left out: {headings}, since {reason}.")
    return Section("The basis", points=points)


def _loss(review: Review) -> str:
    first, last = review.losses[0], review.losses[-1]
    if review.basis.is_stated:
        return f"{first.name}, as stated. {meaning(first)}"
    if review.goes_by_squares:
        return f"none was stated. {meaning(first)}"
    both = f"{words(first).full} and {words(last).full}"
    return f"none was stated, so a model counts as better only if {both} agree."


def _dependence(review: Review) -> str:
    basis, allowed = review.basis, []
    if basis.clusters:
        allowed.append(f"rows with the same {' and '.join(basis.clusters)} being alike")
    if basis.time is not None:
        allowed.append(f"correlation over {basis.time}")
    if allowed:
        return f"intervals and tests allow for {', and for '.join(allowed)}."
    units = "series" if basis.average else "rows"
    return f"{units} are taken to be independent. If they are not, the intervals and tests are too sure."
