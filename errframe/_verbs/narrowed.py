"""A frame seen through some of its rows, so that any verb can look at one model on the rows all share."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

import polars as pl

from errframe._frames.frame import Column, Frame, Kind, Ref, Series
from errframe._frames.rows import Rows, Step


class Narrowed(Frame):
    """Some rows of a frame in memory, for reading. They keep their positions in the whole.

    Columns are computed on the whole frame first, so an expression such as `shift` keeps its meaning.
    The `hidden` ones can still be named, but are no longer found as features.
    """

    in_memory = True

    def __init__(self, whole: Frame, positions: pl.Series, hidden: Collection[Hashable]) -> None:
        self._whole, self.native = whole, whole.native
        self._kept = pl.repeat(False, len(whole.native), eager=True).scatter(positions, True)
        self.labels = [label for label in whole.labels if label not in hidden]

    def rows(self, columns: Mapping[str, Column], *, position: bool = False) -> Rows:
        if self._kept.all():
            return self._whole.rows(columns, position=position)
        kept, names = pl.lit(self._kept).gather(pl.col("row")), [*columns, *["row"] * position]
        return self._whole.rows(columns, position=True).pipe(lambda part: part.filter(kept).select(names))

    @property
    def names(self) -> Collection[Hashable]:
        return self._whole.names

    def is_list(self, refs: object) -> bool:
        return self._whole.is_list(refs)

    def listed(self, refs: Any) -> list[Any]:
        return self._whole.listed(refs)

    def label(self, ref: Ref) -> Hashable:
        return self._whole.label(ref)

    def kind(self, ref: Ref) -> Kind:
        return self._whole.kind(ref)

    def value(self, ref: Ref) -> Column:
        return self._whole.value(ref)

    def key(self, ref: Ref) -> Column:
        return self._whole.key(ref)

    def clock(self, ref: Ref) -> Column:
        return self._whole.clock(ref)

    def take(self, found: pl.DataFrame, labels: Sequence[Hashable]) -> Frame:
        return self._whole.take(found, labels)

    def table(self, items: Sequence[tuple[Hashable, Series]], rows_of: Frame | None = None) -> Any:
        return self._whole.table(items, rows_of)

    def items(self) -> list[tuple[Hashable, Series]]:
        raise NotImplementedError

    def assign(self, inputs: Mapping[str, Column], compute: Step, outputs: Mapping[Hashable, str]) -> Any:
        raise NotImplementedError
