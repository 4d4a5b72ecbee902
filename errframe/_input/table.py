"""A result on its way out: columns with the user's labels and dtypes, not yet of any library."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from errframe._frames.frame import Frame, Series, free_label
from errframe._frames.polars import polars_table
from errframe._input.cases import Cases


class Item(NamedTuple):
    """A column of a result. In a clash of labels, the user's own keeps its label."""

    label: Hashable
    values: Series
    is_users: bool = False


@dataclass(frozen=True, eq=False)
class Table:
    frame: Frame
    items: Sequence[Item]
    rows_of: Frame | None = None

    def native(self) -> Any:
        """A plain frame of the caller's library."""
        return self.frame.table(self._labelled(), self.rows_of)

    def plain(self) -> pl.DataFrame:
        """A polars frame with text labels, for whatever describes or draws the result."""
        labelled: dict[Hashable, Series] = {}
        for label, values in self._labelled():
            labelled[free_label(str(label), labelled)] = values
        return polars_table(list(labelled.items()))

    def _labelled(self) -> list[tuple[Hashable, Series]]:
        taken = {item.label for item in self.items if item.is_users}
        labelled = []
        for label, values, is_users in self.items:
            labelled.append((label if is_users else free_label(label, taken), values))
            taken.add(labelled[-1][0])
        return labelled


def key_items(cases: Cases, table: pl.DataFrame, *, model: bool | None = None) -> list[Item]:
    """The segment keys of an internal table, then the model: by default, unless `pred` is one name."""
    request = cases.request
    items: list[Item] = []
    for name, column in cases.by.items():
        repeated = any(column.label == item.label for item in items)
        items.append(Item(column.label, column.restore(table[name]), not repeated))
    if cases.layout.long or (request.frame.is_list(request.pred) if model is None else model):
        items.append(Item(cases.model.label, cases.model.restore(table["model"]), cases.layout.long))
    return items


def keyed_table(
    cases: Cases,
    table: pl.DataFrame,
    columns: Mapping[str, pl.Series] | Iterable[tuple[str, pl.Series]],
    *,
    model: bool | None = None,
) -> Table:
    """The keys of an internal table, then errframe's own columns."""
    own = [Item(*column) for column in (columns.items() if isinstance(columns, Mapping) else columns)]
    return Table(cases.request.frame, key_items(cases, table, model=model) + own)
