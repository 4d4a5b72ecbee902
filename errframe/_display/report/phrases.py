"""Numbers and comparisons as the report's sentences give them."""

from __future__ import annotations

import math
from collections.abc import Iterable

from errframe._verbs.result import Target
from errframe._wording import percent, quantity, rounded, shortened
from errframe.exceptions import listed
from errframe.metrics import Metric
from errframe.metrics.words import words
from errframe.units import unit_label

# A smaller change is "about the same", unless it is shown to be more than chance.
SAME = 0.005


def amount(size: float, target: Target) -> str:
    """The size of a miss. A difference of logs is a factor."""
    return quantity(size, target.unit) if target.score_on == "raw" else f"a factor of {factor(size)}"


def factor(log: float) -> str:
    above_one = math.expm1(min(log, 700))
    return rounded(1 + above_one) if above_one >= 0.1 else f"{1 + float(f'{above_one:.2g}'):.12g}"


def value_of(metric: Metric, value: float | None, target: Target) -> str:
    if words(metric).in_percent:
        return percent(value)
    return quantity(value, unit_of(metric, target))


def unit_of(metric: Metric, target: Target) -> str | None:
    return unit_label(target.unit, metric.unit_power) if words(metric).has_unit else None


def heading_of(metric: Metric, target: Target) -> str:
    plain = words(metric)
    return target.labelled(plain.heading, metric.unit_power) if plain.has_unit else plain.heading


def more_or_less(change: float, noun: str = "error") -> str:
    """'12% less error'."""
    return f"{percent(abs(change))} {'less' if change < 0 else 'more'} {noun}"


def compared(change: float, *, is_clear: bool | None = None) -> str:
    """How one error compares with another, in words that lead up to the other's name."""
    if abs(change) < SAME and not is_clear:
        return "about the same error as"
    return f"{rounded(change + 1, 2)} times the error of" if change > 1 else f"{more_or_less(change)} than"


def p_value(p: float | None) -> str:
    return "< 0.001" if p is not None and p < 0.001 else rounded(p, 2)


def listed_names(texts: Iterable[str]) -> str:
    return listed((shortened(text, 60) for text in texts), 12)


def meaning(metric: Metric) -> str:
    plain = words(metric)
    return f"{plain.heading if plain.noun != metric.name else plain.noun} is {plain.meaning}."


def bias_note(target: Target) -> str:
    return f"A bias above zero means that predictions are too {target.way(1)}."
