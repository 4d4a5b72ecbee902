"""pandas frames: only a way in and out."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from errframe._frames import pandas_columns as columns
from errframe._frames.frame import Column, Frame, Kind, Ref, Series
from errframe._frames.rows import LocalRows, Rows, Step
from errframe.exceptions import ErrframeValueError


class PandasFrame(Frame):
    in_memory = True

    def __init__(self, native: pd.DataFrame) -> None:
        self.native = native
        self.labels = [*native.columns.to_list()]

    @cached_property
    def names(self) -> Collection[Hashable]:
        levels = [name for name in self.native.index.names if name is not None]
        return dict.fromkeys([*self.labels, *levels])

    def own(self, label: Hashable) -> Hashable:
        """As in pandas, `"g"` stands for `("g", "")` among MultiIndex columns."""
        full = self._full_length(label)
        return full if full in self.names else label

    def series(self, ref: Ref) -> Series:
        """A column or, if there is none of that name, an index level."""
        label = self.own(self.label(ref))
        copies = self.labels.count(label) or list(self.native.index.names).count(label)
        if copies > 1:
            raise ErrframeValueError(f"{copies} columns are labelled {label!r}. Rename or drop all but one.")
        if label in self.labels:
            return self.native[label]
        level = self.native.index.get_level_values(label)
        return pd.Series(level, dtype=level.dtype)

    def kind(self, ref: Ref) -> Kind:
        return columns.kind(self.series(ref))

    def value(self, ref: Ref) -> Column:
        series = self.series(ref)
        values = columns.to_polars(series)
        return Column(
            self.label(ref), values.dtype, values, columns.restorer(series.dtype), columns.unit_of(series)
        )

    def key(self, ref: Ref) -> Column:
        values, restore, categories = columns.to_key(self.series(ref))
        return Column(self.label(ref), values.dtype, values, restore, categories=categories)

    def join_key(self, ref: Ref) -> Column:
        series = self.series(ref)
        if (sort := columns.untyped(series)) is None:
            return self.value(ref)
        texts, restore = columns.to_key_texts(series)
        return Column(self.label(ref), texts.dtype, texts, restore, text_for=sort)

    def clock(self, ref: Ref) -> Column:
        values, restore = columns.to_clock(self.series(ref))
        return Column(self.label(ref), values.dtype, values, restore)

    def rows(self, columns: Mapping[str, Column], *, position: bool = False) -> Rows:
        query = pl.DataFrame({name: column.source for name, column in columns.items()}).lazy()
        return LocalRows(query.with_row_index("row") if position else query, len(self.native))

    def take(self, found: pl.DataFrame, labels: Sequence[Hashable]) -> Frame:
        positions = found["row"].cast(pl.Int64).fill_null(-1).to_numpy()
        # One row may be among the worst of several models, so its label may repeat.
        source = columns.in_native_order(self.native).set_flags(allows_duplicate_labels=True)
        rows = source.iloc[positions[positions >= 0]]
        if found["row"].has_nulls():
            rows = rows.set_axis(np.flatnonzero(positions >= 0)).reindex(range(len(positions)))
        wanted = set(map(self.own, labels))
        kept = [i for i, label in enumerate(self.labels) if label in wanted]
        return PandasFrame(rows if len(kept) == len(self.labels) else rows.iloc[:, kept])

    def items(self) -> list[tuple[Hashable, Series]]:
        return list(self.native.items())

    def table(self, items: Sequence[tuple[Hashable, Series]], rows_of: Frame | None = None) -> pd.DataFrame:
        table = pd.DataFrame({i: _positional(values) for i, (_, values) in enumerate(items)}, copy=False)
        table.columns = pd.Index([label for label, _ in items], tupleize_cols=False)
        if rows_of is not None:
            table.index = rows_of.native.index
        return table

    def assign(self, inputs: Mapping[str, Column], compute: Step, outputs: Mapping[Hashable, str]) -> Any:
        computed = self.rows(inputs).reduce(lambda rows: compute(rows).select(outputs.values()))
        result = self.native.assign()  # a copy: shallow where pandas copies on write
        for label, name in outputs.items():
            if isinstance(label, tuple) and len(label) > result.columns.nlevels > 1:
                raise ErrframeValueError(f"The label {label!r} has more parts than the columns have levels.")
            values = columns.to_pandas(computed[name])
            result[self._full_length(label)] = pd.Series(
                getattr(values, "array", values), result.index, copy=False
            )
        return result

    def _full_length(self, label: Hashable) -> Any:
        depth = self.native.columns.nlevels
        parts = label if isinstance(label, tuple) else (label,)
        return label if depth == 1 else (*parts, *[""] * (depth - len(parts)))


def _positional(values: Series) -> Series:
    """A column that pandas will not try to align."""
    if isinstance(values, pl.Series):
        return columns.to_pandas(values)
    return values.reset_index(drop=True) if isinstance(values, pd.Series) else values
