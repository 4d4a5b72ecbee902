"""The worst rows, beside only such columns as may leave the process."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import polars as pl

from errframe._frames.table import Item, Table
from errframe._input.cases import Cases
from errframe._verbs.worst import worst

_MOST_COLUMNS = 6


@dataclass(frozen=True, eq=False)
class WorstRows:
    """The values of `worst` on rows that have a loss, and the columns beside them, less `more_columns`.

    Attributes:
        by_loss: They are ranked by their part in the loss, rather than by the size of the miss.
    """

    values: pl.DataFrame
    columns: pl.DataFrame
    more_columns: int
    by_loss: bool


def worst_rows(cases: Cases, naming: Sequence[Hashable], features: Sequence[Hashable]) -> WorstRows:
    """A column that was set aside is no feature, and so is not shown unless it is among `naming`."""
    frame = cases.request.frame
    plain = [
        frame.own(label)
        for label in [cases.request.weight, *features]
        if frame.has(label) and frame.labels.count(frame.own(label)) == 1
    ]
    labels = list(dict.fromkeys([*naming, *plain]))
    shown = labels[: max(len(naming), _MOST_COLUMNS)]
    # The page's leading loss ranks them, whether or not it was stated.
    stated = replace(cases, request=replace(cases.request, metric=cases.losses[0]))
    found = worst(stated, show=shown)
    columns = Table(found.rows, [Item(label, found.rows.series(label), True) for label in shown]).plain()
    has_loss = found.values["loss"] != 0
    values, columns = found.values.filter(has_loss), columns.filter(has_loss) if shown else columns
    return WorstRows(values, columns, len(labels) - len(shown), "loss" in found.shown)
