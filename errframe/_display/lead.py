"""The first things that a reader is told. Each claim is made only where the numbers bear it out."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import polars as pl

from errframe._display.document import Headline
from errframe._display.tables.findings import Findings
from errframe._verbs.result import Target
from errframe._wording import key_text, percent, quantity, rounded, shortened
from errframe.exceptions import counted

Model = Mapping[str, Any]

# With fewer rows, "nine in ten" and "the worst tenth" describe one row or none.
ROWS_FOR_A_TAIL = 20
_ROWS_FOR_A_TYPICAL_ONE = 5
# These findings undermine every other number, so the reader must not have to look for them.
_DOUBTS = {
    "wrong scale": "Read all this with care: the predictions seem to be on another scale than the actuals.",
    "one row": "A single row holds most of the squared error, so check its data first.",
}


def lead(found: Findings) -> list[str]:
    if found.facts["mae"] == 0:
        perfect = f"{name(found.facts)} predicts {found.target.name} exactly, in {_rows(found)}."
        return [perfect, *_rivalry(found)]
    doubt = [_DOUBTS[found.facts["finding"]]] if found.facts["finding"] in _DOUBTS else []
    return [_miss(found), _baselines(found), _lean(found), *doubt, *_rivalry(found), *_weakest(found)]


def headlines(found: Findings) -> list[Headline]:
    facts, target = found.facts, found.target

    def size(label: str, value: float, detail: str) -> Headline:
        if target.score_on == "raw":
            return Headline(label, rounded(value), target.unit or "", detail)
        return Headline(label, f"× {_factor(value)}", "", detail)

    mae = "mean absolute error" + ("" if target.score_on == "raw" else " of the logs")
    shown = [size("Typical miss" if _is_typical(facts) else "Average miss", facts["mae"], mae)]
    if facts["n"] >= ROWS_FOR_A_TAIL:
        shown.append(
            size("Nine in ten within", facts["p90"], f"half within {amount(facts['medae'], target)}")
        )
    if base := facts["base_mae"]:
        change = facts["mae"] / base - 1
        value, word = (percent(abs(change)), "less" if change <= 0 else "more")
        if change > 1:
            value, word = f"{rounded(change + 1)} ×", ""
        than = "the mean" if found.request.baseline is None else "the baseline"
        shown.append(
            Headline(f"Error against {than}", value, word, f"which misses by {amount(base, target)}")
        )
    dropped = f"{facts['dropped']:,} left out" if facts["dropped"] else "none left out"
    return [*shown, Headline("Rows scored", f"{facts['n']:,}", "", dropped)]


def name(model: Model) -> str:
    return shortened(model["name"], 60)


def amount(value: float, target: Target) -> str:
    """The size of a miss. A difference of logs is a factor."""
    return quantity(value, target.unit) if target.score_on == "raw" else f"a factor of {_factor(value)}"


def baseline_name(found: Findings) -> str:
    request, models = found.request, found.standings
    if request.baseline is None:
        return "always guessing the mean" + ("" if found.target.score_on == "raw" else " of the logs")
    if models.baseline is not None:
        return f"the baseline, {name(models.model(models.baseline))}"
    label = models.cases.numbers.labels.get("baseline")
    constant = f"always guessing {key_text(request.baseline)} {request.unit or ''}".rstrip()
    return constant if label is None else "the baseline" + f", {label}" * (label != "baseline")


def p_value(p: float | None) -> str:
    return "< 0.001" if p is not None and p < 0.001 else rounded(p, 2)


def _factor(log: float) -> str:
    above_one = math.expm1(min(log, 700))
    return rounded(1 + above_one) if above_one >= 0.1 else f"{1 + float(f'{above_one:.2g}'):.12g}"


def _rows(found: Findings) -> str:
    n = found.facts["n"]
    return "the one row scored" if n == 1 else f"all {counted(n)} scored"


def _is_typical(facts: Model) -> bool:
    """Whether the mean miss is like that of an ordinary row. Under normal errors the median is 85% of it."""
    return bool(facts["n"] >= _ROWS_FOR_A_TYPICAL_ONE and facts["medae"] >= 0.5 * facts["mae"])


def _miss(found: Findings) -> str:
    facts, target = found.facts, found.target
    what = f"1 + {target.name}" if target.score_on == "log1p" else target.name
    miss = f"misses {what} by {amount(facts['mae'], target)}"
    if facts["n"] == 1:
        return f"{name(facts)} {miss} in {_rows(found)}."
    weighted = f", weighted by {target.weight}" if target.weight else ""
    if facts["n"] < _ROWS_FOR_A_TYPICAL_ONE:
        return f"{name(facts)} {miss} on average{weighted}, over only {counted(facts['n'])}."
    half, most = (
        f"within {amount(facts[size], target)}" if facts[size] else "exact" for size in ("medae", "p90")
    )
    spread = f"of its predictions are {half}"
    if facts["n"] >= ROWS_FOR_A_TAIL:
        spread = f"{spread}, and nine in ten {most}"
    if _is_typical(facts):
        return f"{name(facts)} typically {miss}{weighted}. Half {spread}."
    return f"{name(facts)} {miss} on average{weighted}. A typical miss is far smaller: half {spread}."


def _against(mae: float, other: float) -> str:
    """How a miss compares with another, in words that lead up to the other's name."""
    change = mae / other - 1
    if abs(change) < 0.005:
        return "about the same error as"
    if change > 1:
        return f"{rounded(change + 1, 2)} times the error of"
    return f"{percent(abs(change))} {'less' if change < 0 else 'more'} error than"


def _baselines(found: Findings) -> str:
    facts, target = found.facts, found.target
    mae, base, median = facts["mae"], facts["base_mae"], facts["median_mae"]
    if not base and found.request.baseline is None:
        return f"{target.name} has only one value here, so there is no skill to measure."
    if not base:
        return f"It has no skill, since there is no error at all from {baseline_name(found)}."
    comparison = f"{_against(mae, base)} {baseline_name(found)}, which misses by {amount(base, target)}"
    that = "That" if target.score_on == "raw" else f"On the {target.score_on} scale, that"
    text = f"{that} is {comparison}{'' if mae < 0.995 * base else ', so it shows no skill'}."
    if 0 < median < 0.99 * base:
        text += (
            f" The median is a harder guess to beat, at {amount(median, target)}, and "
            f"{name(facts)} has {_against(mae, median)} that."
        )
    return text


def _lean(found: Findings) -> str:
    facts, target = found.facts, found.target
    bias, low, high = facts["bias"], facts["bias_low"], facts["bias_high"]
    way = target.way(bias)
    average = f"too {way} by {amount(abs(bias), target)}"
    if facts["n"] == 1:
        return f"The prediction is too {way}."
    if abs(bias) < 0.01 * facts["mae"]:
        return f"It leans neither {target.way(1)} nor {target.way(-1)}: its misses cancel out on average."
    if low is None or high is None:
        return f"On average it is {average}, but there is too little data to tell that from chance."
    if low <= 0 <= high:
        return f"It shows no clear lean: on average it is {average}, which could be chance."
    if abs(bias) < 0.1 * facts["mae"]:
        return f"It leans slightly {way}: on average it is {average}, which is little beside its misses."
    return f"It leans {way}: on average it is {average}."


def _rivalry(found: Findings) -> list[str]:
    models = found.standings
    others = models.table.filter(
        pl.col("index") != models.subject,
        pl.col("index").ne_missing(models.baseline),
        pl.col("mae").is_not_null(),
    ).sort("mae", "index")
    if models.rival != models.subject:
        best = f" It has the least error of the {others.height + 1} models."
        is_best = others.height > 1 and found.facts["mae"] < others["mae"][0]
        return [_versus(found.facts, models.model(models.rival)) + best * is_best]
    return [_winner(found.facts, others)] if others.height else []


def _sureness(test: Model) -> str:
    if test["p"] is None:
        return "there is too little data to tell that from chance"
    p = f"p {p_value(test['p'])}" if test["p"] < 0.001 else f"p = {p_value(test['p'])}"
    return (
        f"that could be chance ({p})" if test["verdict"] == "unclear" else f"that is more than chance ({p})"
    )


def _versus(own: Model, rival: Model) -> str:
    if own["change"] is None:
        why = "which has no error" if rival["mae"] == 0 else "since their rows are not paired"
        return f"{name(own)} cannot be measured against {name(rival)}, {why}."
    if own["change"] == 0:
        return f"{name(own)} and {name(rival)} have the same error."
    verdict = {"better": "beats", "worse": "is worse than"}.get(own["verdict"], "cannot be told apart from")
    gap = f"{percent(abs(own['change']))} {'less' if own['change'] < 0 else 'more'} error"
    return f"{name(own)} {verdict} {name(rival)}: it has {gap}, and {_sureness(own)}."


def _winner(own: Model, others: pl.DataFrame) -> str:
    second, among = others.row(0, named=True), f"the {others.height + 1:,} models"
    least = f"{name(own)} has the least error of {among}"
    if second["mae"] == own["mae"]:
        return f"{name(own)} and {name(second)} tie for the least error of {among}."
    if own["mae"] == 0:
        return f"It is the only one of {among} without error."
    if second["change"] is None or second["change"] <= 0:
        return f"{least}, but each was scored on its own rows, so that proves little."
    # The test gives the other's change from the subject, on the rows that they share.
    gap = percent(second["change"] / (1 + second["change"]))
    close = others.filter(pl.col("verdict") != "worse")["name"].to_list()
    standing = (
        least if close else f"{name(own)} is the {'best' if others.height > 1 else 'better'} of {among}"
    )
    runner_up = f"the next, {name(second)}" if others.height > 1 else name(second)
    text = f"{standing}: it has {gap} less error than {runner_up}, and {_sureness(second)}."
    if rest := [other for other in close if other != second["name"]]:
        who = shortened(rest[0], 60) if len(rest) == 1 else f"{len(rest):,} of the others"
        text += f" It is not clearly better than {who}{' either' * (len(rest) < len(close))}."
    return text


def _weakest(found: Findings) -> list[str]:
    return [
        f"{name(found.facts)} is weak where {shortened(segment['segment'], 120)}: there it misses by "
        f"{amount(segment['mae'], found.target)}, against {amount(segment['rest'], found.target)} elsewhere."
        for segment in found.segments.head(1).iter_rows(named=True)
    ]
