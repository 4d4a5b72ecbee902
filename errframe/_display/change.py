"""A change in the error, in words."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Generic, TypeVar

import polars as pl

from errframe._frames.frame import Frame
from errframe._verbs.explain_change import NOTHING_IN_COMMON, Cause, Change
from errframe._wording import Readable, percent, quantity, rounded
from errframe.exceptions import counted, listed
from errframe.metrics import Metric
from errframe.metrics.words import words
from errframe.units import unit_label

TableT = TypeVar("TableT")

# A remainder below this share of the change is not worth a sentence.
_LEAST_REMAINDER = 0.2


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
        self._account = sentences(change)

    def _sentences(self) -> list[str]:
        return self._account

    def _shown(self) -> pl.DataFrame:
        return pl.DataFrame()


def sentences(change: Change) -> list[str]:
    """The change, then its causes, then how to read them."""
    said = [headline(change)]
    if change.overall["verdict"].item() == "split" and change.second is not None:
        name, (before, after) = change.second
        said.append(
            f"But {name.upper()} went the other way, from {rounded(before)} to {rounded(after)}, so whether "
            "that is better or worse depends on what large errors cost."
        )
    said += [_cause(change, cause) for cause in change.causes]
    if remainder := _remainder(change):
        said.append(remainder)
    if change.shift is not None and _is_clear(change):
        before, after = (f"{rounded(abs(bias))} too {change.target.way(bias)}" for bias in change.shift)
        said.append(
            f"Most of the change is that the predictions shifted as a whole: on average they were "
            f"{before}, and are now {after}."
        )
    apart = [name for name, reason in change.skipped.items() if reason == NOTHING_IN_COMMON]
    if apart and _is_clear(change):
        said.append(f"Not tested, since the two sides have no value in common: {listed(apart, 5)}.")
    if change.features.height:
        said.append("Features overlap, so their parts do not add up across features.")
    return said


def headline(change: Change) -> str:
    before, after, diff, low, high = change.overall.select("before", "after", "diff", "low", "high").row(0)
    name, (first, last) = _name(change.metric), change.sides
    values = _apart(before, after)
    span = f"from {values[0]} in {first} to {values[1]} in {last}"
    if low is None:
        return f"{name} went {span}. The change is unclear: a side has too few rows, clusters or periods."
    if not _is_clear(change) and high - low <= 1e-12 * abs(before):
        return f"{name} did not change: it is {values[0]} in both {first} and {last}."
    if not _is_clear(change):
        return (
            f"{name} went {span}. The change is unclear: it could be anything from {_signed(low)} to "
            f"{_signed(high)}."
        )
    least, most = sorted([abs(low), abs(high)])
    unit = unit_label(change.target.unit, change.metric.unit_power)
    way = "rose" if diff > 0 else "fell"
    return f"{name} {way} by {quantity(abs(diff), unit)} ({rounded(least)} to {rounded(most)}), {span}."


def _is_clear(change: Change) -> bool:
    p = change.overall["p"].item()
    return p is not None and p < 1 - change.level


def _cause(change: Change, cause: Cause) -> str:
    part = cause.amount / change.overall["diff"].item() if _is_clear(change) else None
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
    gaps = [inside - outside for inside, outside in zip(cause.inside, cause.outside, strict=True)]
    # They were already harder only if much of today's gap was there before.
    already = math.isnan(gaps[1]) or gaps[0] * gaps[1] > gaps[1] ** 2 / 3 or abs(gaps[0]) > abs(gaps[1])
    inside, outside = (pair[0 if already else 1] for pair in (cause.inside, cause.outside))
    how = "harder" if _is_worse(change.metric, outside, inside) else "easier"
    values = _apart(inside, outside)
    return (
        f"the mix of rows: those where {cause.condition} went from {before} to {after} {whole}, and "
        f"{'were already' if already else 'are now'} {how} ({_name(change.metric)} {values[0]}, against "
        f"{values[1]} for the others)"
    )


def _own_change(change: Change, cause: Cause) -> str:
    metric, (before, after) = change.metric, cause.inside
    how = "doing worse" if _is_worse(metric, before, after) else "doing better"
    # Well off its target on one side, and then on the other.
    if (
        metric.goal == "zero"
        and (metric.target - before) * (after - metric.target) > (after - before) ** 2 / 6
    ):
        how = "erring the other way"
    inside, outside = (" to ".join(map(rounded, pair)) for pair in (cause.inside, cause.outside))
    return (
        f"the model {how} where {cause.condition}: {_name(change.metric)} there went from {inside}, "
        f"and elsewhere from {outside}"
    )


def _remainder(change: Change) -> str | None:
    features = counted(change.features.height, "feature")
    if not change.features.height:
        return "There is no feature to explain it by."
    if change.too_dependent and _is_clear(change):
        return "No cause can be told from chance, given how the rows depend on each other."
    if not change.causes:
        nothing = f"Nothing stands out beyond chance in the {features}."
        return (
            f"{nothing} The change is spread evenly, or has a cause that they do not show."
            if _is_clear(change)
            else nothing
        )
    if not _is_clear(change) or len({cause.feature for cause in change.causes}) > 1:
        return None
    diff = change.overall["diff"].item()
    rest = diff - sum(cause.amount for cause in change.causes)
    if rest / diff < _LEAST_REMAINDER:
        return None
    if any(cause.kind == "mix" for cause in change.causes):
        return f"The other {rounded(abs(rest))} is a change on like rows, with no level that stands out."
    how = "worse" if _is_worse(change.metric, *change.overall.select("before", "after").row(0)) else "better"
    return f"The other {rounded(abs(rest))} is spread over the remaining rows, which got {how} too."


def _is_worse(metric: Metric, first: float, second: float) -> bool:
    return bool(pl.select(metric.badness(pl.lit(second)) > metric.badness(pl.lit(first))).item())


def _name(metric: Metric) -> str:
    """The metric's own name, spelt as in prose: MAE, sMAPE, bias."""
    spellings = (words(metric).short, words(metric).noun)
    return next((each for each in spellings if each.lower() == metric.name), metric.name)


def _apart(first: float, second: float) -> tuple[str, str]:
    """With enough digits to differ, within reason."""
    digits = next((each for each in (3, 4, 5) if rounded(first, each) != rounded(second, each)), 3)
    return rounded(first, digits), rounded(second, digits)


def _signed(value: float) -> str:
    return f"+{rounded(value, 2)}" if value > 0 else rounded(value, 2)
