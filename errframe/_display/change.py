"""A change in the error, in words."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Generic, TypeVar

from errframe._display.text import Readable
from errframe._frames.frame import Frame
from errframe._verbs.explain_change import NOTHING_IN_COMMON, Cause, Change
from errframe._wording import percent, quantity, rounded, signed
from errframe.exceptions import counted, listed
from errframe.metrics.words import spelling
from errframe.units import unit_label

TableT = TypeVar("TableT")


class Explanation(Readable, Generic[TableT]):
    """Why the error changed. Print it for the account in words.

    Attributes:
        overall: One row: `n_before`, `n_after`, `before`, `after`, `diff`, `low`, `high`, `p`, `verdict`.
        features: Each `feature` with its `mix` and `within`, which add up to `diff`. The first is the one
            over whose levels the change falls most unevenly.
        table: Each `feature` and `level`: its rows and metric on each side, `mix`, `within`, `effect`.
        causes: The causes that the account names, the largest first.
        skipped: Why each other column is no feature.
    """

    def __init__(self, change: Change, frame: Frame) -> None:
        self.overall: TableT = frame.table(list(change.overall.to_dict().items()))
        self.features: TableT = frame.table(list(change.features.to_dict().items()))
        self.table: TableT = frame.table(list(change.table.to_dict().items()))
        self.causes = list(change.causes)
        self.skipped: Mapping[str, str] = change.skipped
        super().__init__(sentences(change))


def sentences(change: Change) -> list[str]:
    """The change, then its causes, then how to read them."""
    said = [headline(change)]
    if change.overall["verdict"].item() == "split" and change.second is not None:
        other, (before, after) = change.second
        said.append(
            f"But {spelling(other)} went the other way, from {rounded(before)} to {rounded(after)}, so "
            "whether that is better or worse depends on what large errors cost."
        )
    said += [_cause(change, cause) for cause in change.causes]
    if remainder := _remainder(change):
        said.append(remainder)
    if change.shift is not None and change.is_clear:
        was, now = (f"{rounded(abs(bias))} too {change.target.way(bias)}" for bias in change.shift)
        said.append(
            f"Most of the change is that the predictions shifted as a whole: on average they were "
            f"{was}, and are now {now}."
        )
    apart = [name for name, reason in change.skipped.items() if reason == NOTHING_IN_COMMON]
    if apart and change.is_clear:
        said.append(f"Not tested, since the two sides have no value in common: {listed(apart, 5)}.")
    if change.features.height:
        said.append("Features overlap, so their parts do not add up across features.")
    return said


def headline(change: Change) -> str:
    before, after, diff, low, high = change.overall.select("before", "after", "diff", "low", "high").row(0)
    name, (first, last) = spelling(change.metric), change.sides
    values = _apart(before, after)
    span = f"from {values[0]} in {first} to {values[1]} in {last}"
    if low is None:
        return f"{name} went {span}. The change is unclear: a side has too few rows, clusters or periods."
    if not change.is_clear and high - low <= 1e-12 * abs(before):
        return f"{name} did not change: it is {values[0]} in both {first} and {last}."
    if not change.is_clear:
        return (
            f"{name} went {span}. The change is unclear: it could be anything from {signed(low, 2)} to "
            f"{signed(high, 2)}."
        )
    least, most = sorted([abs(low), abs(high)])
    unit = unit_label(change.target.unit, change.metric.unit_power)
    way = "rose" if diff > 0 else "fell"
    return f"{name} {way} by {quantity(abs(diff), unit)} ({rounded(least)} to {rounded(most)}), {span}."


def waterfall_height(change: Change) -> int:
    """In pixels: a row for each step, and one for each side."""
    return 36 * (change.steps().height + 2)


def _cause(change: Change, cause: Cause) -> str:
    part = cause.amount / change.overall["diff"].item() if change.is_clear else None
    amount, move = rounded(abs(cause.amount)), "a rise" if cause.amount > 0 else "a fall"
    if part is None:
        lead = f"Beneath it, {move} of {amount} comes from"
    elif part < 0:
        lead = f"Against that, {move} of {amount} comes from"
    elif part > 1.1:
        lead = f"All of that and more, {amount}, comes from"
    else:
        lead = f"All of that ({amount}) comes from" if part > 1 else f"{amount} of that comes from"
    return f"{lead} {_shift(change, cause) if cause.kind == 'mix' else _own_change(change, cause)}."


def _shift(change: Change, cause: Cause) -> str:
    before, after = map(percent, cause.shares)
    whole = "of all" if change.shares_are_rows else "by weight"
    already = cause.differed_before
    inside, outside = (pair[0 if already else 1] for pair in (cause.inside, cause.outside))
    how = "harder" if change.is_worse(outside, inside) else "easier"
    values = _apart(inside, outside)
    return (
        f"the mix of rows: those where {cause.condition} went from {before} to {after} {whole}, and "
        f"{'were already' if already else 'are now'} {how} ({spelling(change.metric)} {values[0]}, against "
        f"{values[1]} for the others)"
    )


def _own_change(change: Change, cause: Cause) -> str:
    how = "doing worse" if change.is_worse(*cause.inside) else "doing better"
    if change.crossed_target(cause):
        how = "erring the other way"
    inside, outside = (" to ".join(map(rounded, pair)) for pair in (cause.inside, cause.outside))
    return (
        f"the model {how} where {cause.condition}: {spelling(change.metric)} there went from {inside}, "
        f"and elsewhere from {outside}"
    )


def _remainder(change: Change) -> str | None:
    features = counted(change.features.height, "feature")
    if not change.features.height:
        return "There is no feature to explain it by."
    if change.too_dependent and change.is_clear:
        return "No cause can be told from chance, given how the rows depend on each other."
    if not change.causes:
        nothing = f"Nothing stands out beyond chance in the {features}."
        return (
            f"{nothing} The change is spread evenly, or has a cause that they do not show."
            if change.is_clear
            else nothing
        )
    if (rest := change.remainder) is None:
        return None
    if any(cause.kind == "mix" for cause in change.causes):
        return f"The other {rounded(abs(rest))} is a change on like rows, with no level that stands out."
    how = "worse" if change.is_worse(*change.overall.select("before", "after").row(0)) else "better"
    return f"The other {rounded(abs(rest))} is spread over the remaining rows, which got {how} too."


def _apart(first: float, second: float) -> tuple[str, str]:
    """With enough digits to differ, within reason."""
    digits = next((each for each in (3, 4, 5) if rounded(first, each) != rounded(second, each)), 3)
    return rounded(first, digits), rounded(second, digits)
