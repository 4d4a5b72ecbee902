"""Which sentences and sections a report has, and in what order."""

from __future__ import annotations

from errframe._display.change import sentences as change_sentences
from errframe._display.change import waterfall_height
from errframe._display.report import backtest, basis, calibration, lead, misses, ranges, rivalry, segments
from errframe._display.report.document import Document, Figure, LeftOut, Section
from errframe._verbs.explain_change import Change
from errframe._verbs.review import NothingScored, Overview, Review
from errframe._wording import shortened


def document(review: Overview | NothingScored, title: str | None) -> Document:
    y = shortened(review.target.name, 60)
    if isinstance(review, NothingScored):
        reason = "No rows could be scored: none has an actual, a prediction and all else that scoring needs."
        return Document(title or f"Predictions of {y}", [reason])
    parts: list[Section | LeftOut | None] = [rivalry.section(review)]
    if not isinstance(review, Review):
        sentences = [*ranges.sentences(review), *rivalry.sentences(review)]
        parts += [
            ranges.section(review),
            LeftOut("What the misses look like", "a model has no point prediction"),
        ]
    elif review.accuracy.mean == 0:
        sentences = lead.overall(review)
        parts += [misses.diagnosis(review), LeftOut("Where it is weak", "it has no error")]
    else:
        sentences = [*lead.overall(review), *ranges.sentences(review), *segments.sentences(review)]
        parts += [segments.regressions(review), *backtest.sections(review), ranges.section(review)]
        parts += [calibration.section(review), misses.diagnosis(review)]
        parts += [segments.weak(review), segments.breakdowns(review), misses.worst_rows(review)]
    if review.change is not None:
        account = change_sentences(review.change)
        sentences.append(account[0])
        parts.insert(0, _change(review.change, account))
    sections = [part for part in parts if isinstance(part, Section)]
    sections.append(basis.section(review, [part for part in parts if isinstance(part, LeftOut)]))
    headlines = lead.headlines(review) if isinstance(review, Review) else []
    return Document(title or f"How well {review.name} predicts {y}", sentences, headlines, sections)


def _change(change: Change, account: list[str]) -> Section:
    waterfall = Figure("From {} to {}".format(*change.sides), change, (760, waterfall_height(change)))
    return Section("Why the error changed", [" ".join(account)], figures=[waterfall])
