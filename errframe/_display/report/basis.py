"""The last section: what the numbers rest on, and what the page leaves out."""

from __future__ import annotations

from collections.abc import Sequence

from errframe._display.report.document import LeftOut, Section
from errframe._display.report.phrases import listed_names, meaning
from errframe._verbs.review import Overview, Review
from errframe.metrics.words import words


def section(review: Overview, left_out: Sequence[LeftOut]) -> Section:
    basis, target = review.basis, review.target
    dropped = f"{basis.dropped:,} dropped for a missing value" if basis.dropped else "none dropped"
    rows = f"Rows: {basis.n:,} scored, and {dropped}."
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
    if isinstance(review, Review):
        points.append(
            f"Baseline: {'the predictions in ' if basis.is_baseline_a_name else ''}{basis.baseline}."
        )
    if target.weight:
        points.append(f"Weights: every mean and share is weighted by {target.weight}.")
    if basis.average:
        weighted = f", weighted by {basis.average_weight}" if basis.average_weight else ""
        points.append(
            f"Average: each {' and '.join(basis.average)} is scored on its own, and scores are the mean of "
            f"those{weighted}. Totals, shares and the spread of single misses pool the rows."
        )
    points.append(f"Dependence: {_dependence(review)}")
    if skipped := basis.skipped:
        points.append(
            f"Not used as features: {listed_names(f'{label} ({why})' for label, why in skipped.items())}."
        )
    for reason in dict.fromkeys(each.reason for each in left_out):
        headings = " and ".join(f"“{each.heading}”" for each in left_out if each.reason == reason)
        points.append(f"Left out: {headings}, since {reason}.")
    return Section("The basis", points=points)


def _loss(review: Overview) -> str:
    first, last = review.losses[0], review.losses[-1]
    if review.basis.is_stated:
        return f"{first.name}, as stated. {meaning(first)}"
    if review.goes_by_squares or first is last:
        return f"none was stated. {meaning(first)}"
    both = f"{words(first).full} and {words(last).full}"
    return f"none was stated, so a model counts as better only if {both} agree."


def _dependence(review: Overview) -> str:
    basis, allowed = review.basis, []
    if basis.clusters:
        allowed.append(f"rows with the same {' and '.join(basis.clusters)} being alike")
    if basis.time is not None:
        windows = " and between windows" if basis.has_windows else ""
        allowed.append(f"correlation over {basis.time}{windows}")
    if allowed:
        return f"intervals and tests allow for {', and for '.join(allowed)}."
    units = "series" if basis.average else "rows"
    return f"{units} are taken to be independent. If they are not, the intervals and tests are too sure."
