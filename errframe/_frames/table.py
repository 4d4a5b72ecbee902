"""A result on its way out: columns with the user's labels and dtypes, not yet of any library."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd
import polars as pl

from errframe._frames.frame import Frame, Series, free_label
from errframe._frames.polars import polars_table


class Item(NamedTuple):
    """A column of a result. In a clash of labels, the user's own keeps its label."""

    label: Hashable
    values: Series
    is_users: bool = False

    @property
    def plain(self) -> pl.Series:
        """The values as polars holds them."""
        return polars_table([("", self.values)]).to_series()

    @property
    def is_ordered(self) -> bool:
        """Whether the values have an order that means something. Texts and plain categories do not."""
        dtype = self.values.dtype
        return (
            isinstance(dtype, pd.IntervalDtype)
            or getattr(dtype, "ordered", self.plain.dtype not in (pl.String, pl.Categorical)) is True
        )


@dataclass(frozen=True, eq=False)
class Table:
    frame: Frame
    items: Sequence[Item]
    rows_of: Frame | None = None
    notices: Sequence[str] = ()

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


def labels_at(labels: Sequence[Hashable]) -> Callable[[pl.Series], Series]:
    """A function that turns positions into these labels, which may be of any type."""
    if all(isinstance(label, str) for label in labels):
        return pl.Series(labels, dtype=pl.String).gather
    return lambda positions: pd.Series(list[Any](labels)).iloc[positions.to_numpy()]
