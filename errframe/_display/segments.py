"""The result of `find_segments`, as a person reads it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, Generic, TypeVar, cast

from errframe._display.text import Readable
from errframe._verbs.find_segments import WeakSegments
from errframe._wording import percent, quantity, rounded
from errframe.exceptions import ErrframeValueError, counted, listed
from errframe.units import unit_label

TableT = TypeVar("TableT")

_MOST_NAMED = 10


class Segments(Readable, Generic[TableT]):
    """The segments where a model is unusually bad.

    Attributes:
        table: One row for each, with the largest excess error first.
        tried: How many candidates the search scored.
        skipped: Why each column that was not searched was left out.
    """

    def __init__(self, found: WeakSegments, table: TableT, fetch: Callable[[int], Any]) -> None:
        self.table, self.tried, self.skipped = table, found.tried, dict(found.skipped)
        labelled = found.table.rename(dict(zip(found.table.columns, labels(found), strict=True)))
        super().__init__(_sentences(found), labelled)
        self._count, self._fetch = labelled.height, fetch

    def rows(self, i: int) -> TableT:
        """The scored rows of the segment in row `i` of the table, with all of the frame's columns."""
        count = self._count
        if not isinstance(i, Integral) or not -count <= i < count:
            raise ErrframeValueError(
                f"There is no segment {i!r}: the search found {counted(count, 'segment')}, numbered from 0."
            )
        return cast("TableT", self._fetch(int(i) % count))


def labels(found: WeakSegments) -> list[str]:
    """The table's columns, with `value` under the metric's name."""
    name, columns = found.metric.name, found.table.columns
    own = f"{name}_err" if name != "value" and name in columns else name
    return [own if column == "value" else column for column in columns]


def growth_sentence(found: WeakSegments) -> str | None:
    """How the miss goes with the size of the prediction. None if it clearly does not."""
    if (misses := found.growth.misses) is None:
        return None
    low, high = misses
    if found.target.score_on != "raw":
        sizes = [f"about {percent(math.expm1(min(each.size, 700)))}" for each in misses]
    else:
        sizes = [quantity(each.size, found.target.unit) for each in misses]
    sentence = (
        f"The miss {'grows' if high.size > low.size else 'shrinks'} with the prediction: it averages "
        f"{sizes[0]} on the smallest tenth of predictions and {sizes[1]} on the largest"
    )
    if found.target.score_on == "raw" and found.has_zero and low.actual and high.actual:
        shares = [percent(each.size / each.actual) for each in misses]
        sentence += f", which is {shares[0]} and {shares[1]} of the actual values"
    return f"{sentence}."


def _loss_by_size(found: WeakSegments) -> str | None:
    """How the loss differs between the smallest and the largest predictions."""
    ratio, metric = found.growth.loss_ratio, found.metric
    if ratio is None:
        return None
    worse, better = ("largest", "smallest") if ratio > 1 else ("smallest", "largest")
    return (
        f"By {metric.name}, the {worse} tenth of predictions is {rounded(max(ratio, 1 / ratio), 2)} "
        f"times as bad as the {better}."
    )


def _sentences(found: WeakSegments) -> Sequence[str]:
    metric = found.metric
    if found.overall is None:
        sentences = [f"Nothing was searched, since {metric.name} is not defined on these rows."]
    else:
        value = quantity(found.overall, unit_label(found.target.unit, metric.unit_power))
        scale = "" if found.target.score_on == "raw" else f" on the {found.target.score_on} scale"
        sentences = [f"Overall, {metric.name} is {value}{scale}, on {counted(found.rows)}."]
        growth = " ".join(filter(None, [growth_sentence(found), _loss_by_size(found)]))
        if growth and not found.rival:
            sentences.append(growth)
        sentences.append(_outcome(found))
    if found.skipped:
        named = (f"{label!r} ({reason})" for label, reason in found.skipped.items())
        sentences.append(f"Skipped: {listed(named, _MOST_NAMED)}.")
    return sentences


def _outcome(found: WeakSegments) -> str:
    if not found.tried:
        return "Nothing was searched: no feature divides the errors into parts of enough rows."
    count = found.table.height
    subject = {0: "No segment is", 1: "1 segment is"}.get(count, f"{count} segments are")
    if found.rival:
        claim = f"worse than in {found.rival[0]!r}, and by more than the other rows,"
    elif found.by_size:
        claim = f"worse than other rows with like {found.alike}"
    else:
        claim = "worse than the rest"
    return (
        f"{subject} {claim} with {percent(found.settings.level)} confidence, of "
        f"{counted(found.tried, 'candidate')} searched on some rows and confirmed on the others."
    )
