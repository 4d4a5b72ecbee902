"""A choice among candidates, in words."""

from __future__ import annotations

from typing import Any, Generic, TypeVar

import polars as pl

from errframe._display.text import Readable
from errframe._frames.frame import Frame
from errframe._verbs.select import Choice
from errframe._wording import rounded
from errframe.exceptions import counted
from errframe.metrics.words import definition

TableT = TypeVar("TableT")

_MOST_SHOWN = 15
_POOLING = {
    "rows": "pooled over rows",
    "series": "as a mean over series",
    "folds": "as the fold mean, since it cannot be pooled",
}


class Selection(Readable, Generic[TableT]):
    """A choice among candidates. Print it for the statement of how it was made.

    Attributes:
        chosen: The chosen candidate.
        table: The candidates, with `n`, the score, `se`, `fold_mean`, `within_1se` and `chosen`.
    """

    def __init__(self, choice: Choice, frame: Frame) -> None:
        table, count = choice.labelled(frame), choice.scores.height
        self.chosen: Any = choice.candidates.names[choice.chosen]
        self.table: TableT = table.native()
        first = max(0, min(choice.chosen - _MOST_SHOWN // 2, count - _MOST_SHOWN))
        around_choice, said = table.plain().slice(first, _MOST_SHOWN), sentences(choice)
        if count > _MOST_SHOWN:
            said.append(f"The {_MOST_SHOWN} candidates around the choice are shown, and .table has all.")
        super().__init__(said, pl.DataFrame([column for column in around_choice if column.count()]), digits=5)


def sentences(choice: Choice) -> list[str]:
    among = counted(choice.scores.height, "candidate")
    if choice.rule == "min":
        said = [f"Chose {_scored(choice, choice.chosen)}: the best of {among}."]
    else:
        reason = f"the simplest of {among} within one standard error of the best"
        said = [f"Chose {_scored(choice, choice.chosen)}: {reason}."]
        if choice.chosen != choice.best:
            said.append(f"The best is {_scored(choice, choice.best)}.")
        said.append(_what_is_simpler(choice))
    said += [_loss(choice), _rows(choice)]
    for name, position in choice.by_other_losses.items():
        other = choice.candidates.describe(position)
        verdict = "the same" if position == choice.chosen else f"differently: {other}"
        said.append(f"By the same rule, {name} would choose {verdict}.")
    if untried := " and ".join(choice.untried_losses):
        said.append(f"To see whether {untried} would choose differently, use out_of_fold and select.")
    return [
        *said,
        "The loss for choosing need not be the loss that the models were fitted with.",
        "The winner's score is optimistic, since the same rows chose it. Report a score from new rows.",
    ]


def _scored(choice: Choice, position: int) -> str:
    score = " ".join(filter(None, [rounded(choice.scores["value"][position], 5), choice.basis.unit]))
    return f"{choice.candidates.describe(position)}, with {choice.metric.name} {score}"


def _what_is_simpler(choice: Choice) -> str:
    larger, label = choice.simpler == "larger", choice.candidates.label
    which = (
        f"{'later' if larger else 'earlier'} in `pred`" if label is None else f"a {choice.simpler} {label}"
    )
    if choice.chosen == (choice.scores.height - 1 if larger else 0):
        return f"Simpler means {which}. None simpler was tried, and one might do as well."
    return f"Simpler means {which}."


def _loss(choice: Choice) -> str:
    metric, basis = choice.metric, choice.basis
    scale = "the scale of the search's y" if basis.scale is None else f"the {basis.scale} scale"
    weighted = "" if basis.weight is None else f", weighted by {basis.weight!r}"
    return (
        f"The {'score' if metric.goal == 'max' else 'loss'} is {metric.name} ({definition(metric)}) "
        f"on {scale}{weighted}, {_POOLING[basis.over]}."
    )


def _rows(choice: Choice) -> str:
    basis = choice.basis
    if basis.rows is None:
        return "Each candidate was scored on its own rows, which may not be the same."
    text = f"All candidates were scored on the same {counted(basis.rows)}"
    if basis.dropped:
        text += f" ({basis.dropped:,} dropped)"
    if basis.folds:
        text += f" and the same {counted(basis.folds, 'fold')}"
    if basis.repeats > 1:
        text += (
            f". A row is held out {rounded(basis.repeats)} times, which does not narrow the standard error"
        )
    return f"{text}."
