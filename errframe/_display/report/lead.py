"""The first things that a reader is told. Each claim is made only where the numbers bear it out."""

from __future__ import annotations

from errframe._display.report import rivalry
from errframe._display.report.document import Headline
from errframe._display.report.phrases import SAME, amount, compared, factor, unit_of, value_of
from errframe._verbs.review import Review
from errframe._verbs.review.accuracy import ROWS_FOR_A_TYPICAL_ONE
from errframe._verbs.review.scores import Score
from errframe._wording import percent, rounded
from errframe.exceptions import counted
from errframe.metrics.words import words

# With fewer rows, "nine in ten" and "the worst tenth" describe one row or none.
ROWS_FOR_A_TAIL = 20
# These findings undermine every other number, so they come first.
DOUBTS = {
    "totals row": "Remove it, and make the report again.",
    "wrong scale": "Read all that follows with care.",
}


def overall(review: Review) -> list[str]:
    """How large the error is, how it compares with the baseline's and other models', and how it leans."""
    accuracy, diagnosis = review.accuracy, review.diagnosis
    if accuracy.mean == 0:
        rows = "the one row" if accuracy.n == 1 else f"all {counted(accuracy.n)}"
        return [
            f"{review.name} predicts {review.target.name} exactly, in {rows} scored.",
            *rivalry.sentences(review),
        ]
    lead = [_doubt(review)] if diagnosis.finding in DOUBTS else []
    # Among zeros, or across series of unlike size, there is no usual miss to speak of.
    has_series = review.backtest is not None and review.backtest.by_series.count > 1
    has_usual_miss = not (diagnosis.mostly_zero or has_series)
    if review.goes_by_squares:
        lead += [f"{_loss(review)} {_lean(review)}", _why_squares(review), _baseline(review)]
    elif accuracy.loss_is_miss:
        lead += [_miss(review, review.name), _baseline(review), _relative_and_lean(review)]
    else:
        lead += [_loss(review), _baseline(review), _miss(review, "It") if has_usual_miss else ""]
        lead.append(_relative_and_lean(review))
    if diagnosis.finding == "one row":
        lead.append("A single row holds most of the squared error, so check its data first.")
    return [*filter(None, lead), *rivalry.sentences(review)]


def headlines(review: Review) -> list[Headline]:
    accuracy, target, loss = review.accuracy, review.target, review.losses[0]

    def size(label: str, value: float, detail: str) -> Headline:
        if target.score_on == "raw":
            return Headline(label, rounded(value), target.unit or "", detail)
        return Headline(label, f"× {factor(value)}", "", detail)

    if accuracy.loss_is_miss:
        detail = (
            "on average"
            if accuracy.relative is None
            else f"{percent(accuracy.relative)} of the actual values"
        )
        shown = [size("Typical miss" if accuracy.is_typical else "Average miss", accuracy.mean, detail)]
    else:
        plain, unit = words(loss), unit_of(loss, target)
        value = percent(accuracy.loss) if plain.in_percent else rounded(accuracy.loss)
        best = {"min": "less is better", "max": "more is better"}.get(
            str(loss.goal), f"best at {loss.target:g}"
        )
        shown = [Headline(plain.heading, value, unit or "", best)]
    if review.leans_in_percent and (bias := accuracy.relative_bias) is not None:
        shown.append(
            Headline("Predicted total", f"{abs(bias.value):,.1%}", target.way(bias.value), _chance(bias))
        )
    elif accuracy.n >= ROWS_FOR_A_TAIL and not review.diagnosis.mostly_zero:
        shown.append(
            size("Nine in ten within", accuracy.most, f"half within {amount(accuracy.median, target)}")
        )
    contest = accuracy.against_baseline
    is_split = contest.is_split and not review.goes_by_squares
    if contest.pairs and not is_split and (change := contest.pairs[0].change) is not None:
        value, word = percent(abs(change)), "less" if change <= 0 else "more"
        if change > 1:
            value, word = f"{rounded(change + 1)} ×", "as much"
        shown.append(Headline("Error vs baseline", value, word, review.basis.baseline))
    dropped = f"{review.basis.dropped:,} left out" if review.basis.dropped else "none left out"
    return [*shown, Headline("Rows scored", f"{accuracy.n:,}", "", dropped)]


def _doubt(review: Review) -> str:
    diagnosis = review.diagnosis
    row = "" if diagnosis.totals_row is None else f" It is row {diagnosis.totals_row}, counting from 0."
    return f"{diagnosis.meaning}{row} {DOUBTS[diagnosis.finding]}"


def _chance(bias: Score) -> str:
    return "more than chance" if bias.excludes(0) else "which could be chance"


def _how_averaged(review: Review) -> str:
    weighted = f", weighted by {review.target.weight}" if review.target.weight else ""
    return weighted + (
        f", as a mean over {' and '.join(review.basis.average)}" if review.basis.average else ""
    )


def _loss(review: Review) -> str:
    loss, target, value = review.losses[0], review.target, review.accuracy.loss
    if value is None:
        return f"{review.name}'s {words(loss).noun} is not defined on these rows."
    scale = "" if target.score_on == "raw" else f" on the {target.score_on} scale"
    score = f"{words(loss).with_article} of {value_of(loss, value, target)}"
    return f"{review.name} predicts {target.name} with {score}{scale}{_how_averaged(review)}."


def _why_squares(review: Review) -> str:
    squared, absolute = (words(loss) for loss in review.losses)
    rows = f"rows, by {review.target.weight}" if review.target.weight else "rows"
    return (
        f"{review.target.name} is zero in {percent(review.diagnosis.zero_share)} of {rows}. "
        f"By {absolute.full}, always predicting zero would look good, so this page goes by "
        f"{squared.noun}, which rewards {squared.rewards}."
    )


def _miss(review: Review, subject: str) -> str:
    accuracy, target = review.accuracy, review.target
    what = f"1 + {target.name}" if target.score_on == "log1p" else target.name
    miss = f"misses {what} by {amount(accuracy.mean, target)}"
    if accuracy.n == 1:
        return f"{subject} {miss} in the one row scored."
    if accuracy.n < ROWS_FOR_A_TYPICAL_ONE:
        return f"{subject} {miss} on average{_how_averaged(review)}, over only {counted(accuracy.n)}."
    half, most = (
        f"within {amount(size, target)}" if size else "exact" for size in (accuracy.median, accuracy.most)
    )
    spread = f"of its predictions are {half}"
    if accuracy.n >= ROWS_FOR_A_TAIL:
        spread += f", and nine in ten {most}"
    if accuracy.is_typical:
        return f"{subject} typically {miss}{_how_averaged(review)}. Half {spread}."
    return (
        f"{subject} {miss} on average{_how_averaged(review)}. A typical miss is far smaller: half {spread}."
    )


def _baseline(review: Review) -> str:
    accuracy, target, contest = review.accuracy, review.target, review.accuracy.against_baseline
    if not contest.pairs:
        return ""
    pair = contest.pairs[0]
    if pair.other == 0 and pair.metric.goal == "min":
        if review.basis.has_baseline:
            return f"It has no skill, since there is no error at all from {contest.name}."
        return f"{target.name} has only one value here, so there is no skill to measure."
    if contest.is_split and not review.goes_by_squares:
        text = f"Against {contest.name}, the two measures disagree: its {rivalry.both_ways(contest)}."
        is_explained_later = review.ranking.contest is not None and review.ranking.contest.is_split
        return text if is_explained_later else f"{text} {rivalry.why_split(review)}"
    # The mean's R² is zero but for rounding.
    other = pair.other if abs(pair.other) > 1e-9 * abs(pair.own) else 0
    theirs = f"scores {value_of(pair.metric, other, target)}"
    if accuracy.loss_is_miss:
        theirs = f"misses by {amount(pair.other, target)}"
    if pair.change is None:
        text = f"By comparison, {contest.name} {theirs}"
    else:
        subject = "That is" if target.score_on == "raw" else f"On the {target.score_on} scale, that is"
        if review.goes_by_squares:
            subject = "It has"  # the sentence before was not about its loss
        text = f"{subject} {compared(pair.change, is_clear=contest.is_clear)} {contest.name}, which {theirs}"
    if pair.metric.goal == "zero":
        return f"{text}."  # a bias says nothing of skill
    if pair.side <= 0 or (pair.change is not None and pair.change > -SAME and not contest.is_clear):
        return f"{text}, so it shows no skill."
    if contest.is_clear is False:
        return f"{text}, but that could be chance.{_median(review, pair.change)}"
    if review.diagnosis.mostly_zero and pair.change is not None and pair.change > -0.1:
        return f"{text}. That is more than chance, and small gains are usual where most rows are zero."
    return f"{text}.{_median(review, pair.change)}"


def _median(review: Review, change: float | None) -> str:
    """Worth a sentence only if the median leaves the model clearly less to boast of than the mean does."""
    pair = review.accuracy.against_median
    if pair is None or pair.change is None or change is None or pair.change - change < 0.05:
        return ""
    return (
        f" The median is a harder guess to beat, at {amount(pair.other, review.target)}, and "
        f"{review.name} has {compared(pair.change)} that."
    )


def _relative_and_lean(review: Review) -> str:
    relative = review.accuracy.relative
    if relative is None or relative == review.accuracy.loss or review.diagnosis.mostly_zero:
        return _lean(review)
    return f"Its misses come to {percent(relative)} of the actual values. {_lean(review)}"


def _lean(review: Review) -> str:
    accuracy, target = review.accuracy, review.target
    bias, relative = accuracy.bias, accuracy.relative_bias
    if accuracy.n == 1:
        return f"The prediction is too {target.way(bias.value)}."
    if review.leans_in_percent and relative is not None:
        return _lean_of_total(review, relative)
    way = target.way(bias.value)
    average = f"on average it is too {way} by {amount(abs(bias.value), target)}"
    if relative is not None and relative.value * bias.value > 0 and abs(relative.value) >= 0.01:
        average += f" ({percent(abs(relative.value))})"
    if bias.low is None or bias.high is None:
        return f"Its lean cannot be told from chance on so little data: {average}."
    small = accuracy.small_bias
    is_nil, reach = abs(bias.value) < small / 20, max(-bias.low, bias.high)
    if bias.excludes(0) and not is_nil:
        if abs(bias.value) < small / 2:
            return f"It leans slightly {way}: {average}, which is little beside its misses."
        return f"It leans {way}: {average}."
    low, high = target.way(1), target.way(-1)
    if review.diagnosis.curved:
        ways = f"too {low} in some ranges of its predictions and too {high} in others"
        return f"It has no clear lean overall, but is {ways}."
    if reach < small:
        return f"It leans neither {low} nor {high}: its misses cancel out on average."
    if is_nil:
        return f"It shows no lean, though one of up to {amount(reach, target)} cannot be ruled out."
    return f"It shows no clear lean: {average}, which could be chance."


def _lean_of_total(review: Review, bias: Score) -> str:
    total = "For the average series, its total" if review.basis.average else "Its total"
    margin = "" if bias.low is None or bias.high is None else f" (± {percent((bias.high - bias.low) / 2)})"
    if abs(bias.value) < 0.0005:
        return f"{total} matches the actual one: the bias is 0%{margin}."
    text = f"{total} is {abs(bias.value):,.1%} too {review.target.way(bias.value)}{margin}"
    if not margin:
        return f"{text}."
    return f"{text}, a bias that {'is more than' if bias.excludes(0) else 'could be'} chance."
