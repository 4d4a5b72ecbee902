"""polars frames, eager and lazy."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

import polars as pl

from errframe._frames.float_keys import with_stable_values
from errframe._frames.frame import (
    Column,
    Frame,
    Kind,
    Ref,
    Series,
    kind_of,
    not_a_key,
    without_nan,
)
from errframe._frames.pandas_columns import to_polars
from errframe._frames.rows import LocalRows, Rows, Step
from errframe.exceptions import ErrframeValueError


class PolarsFrame(Frame):
    def __init__(self, native: pl.DataFrame | pl.LazyFrame) -> None:
        self.native = native
        self.in_memory = isinstance(native, pl.DataFrame)
        self._schema = native.collect_schema()
        self.labels = list(self._schema)

    @property
    def names(self) -> Collection[Hashable]:
        return self._schema.keys()

    def is_list(self, refs: object) -> bool:
        return super().is_list(refs) or (isinstance(refs, pl.Expr) and refs.meta.has_multiple_outputs())

    def listed(self, refs: Any) -> list[Any]:
        if isinstance(refs, pl.Expr) and refs.meta.is_column_selection():
            return list(self._schema_of(refs))
        return super().listed(refs)

    def label(self, ref: Ref) -> Hashable:
        return self.value(ref).label if isinstance(ref, pl.Expr) else super().label(ref)

    def kind(self, ref: Ref) -> Kind:
        return kind_of(self.value(ref).dtype)

    def value(self, ref: Ref) -> Column:
        if not isinstance(ref, pl.Expr):
            label = str(self.label(ref))
            # By position, since pl.col reads some names as patterns.
            return Column(label, self._schema[label], pl.nth(self.labels.index(label)))
        schema = self._schema_of(ref)
        if len(schema) != 1:
            raise ErrframeValueError(
                f"The expression {ref} gives {len(schema)} columns, where one is needed."
            )
        return Column(schema.names()[0], schema.dtypes()[0], ref)

    def key(self, ref: Ref) -> Column:
        column = self.value(ref)
        if kind_of(column.dtype) == "other":
            raise not_a_key(column.label)
        if column.dtype == pl.Null:
            return Column(
                column.label, pl.Int8(), column.source.cast(pl.Int8), lambda keys: keys.cast(pl.Null)
            )
        source = without_nan(column.source, column.dtype)
        return Column(column.label, column.dtype, source, must_repeat=True)

    def rows(self, columns: Mapping[str, Column], *, position: bool = False) -> Rows:
        query = self.native.lazy().select(column.source.alias(name) for name, column in columns.items())
        height = self.native.height if self.in_memory else None
        rows = LocalRows(query.with_row_index("row") if position else query, height)
        return with_stable_values(rows, [name for name, column in columns.items() if self._may_drift(column)])

    def carried(self, labels: Sequence[Hashable]) -> dict[str, Column]:
        # A query need not give its rows in the same order twice, so positions cannot fetch them later.
        return {} if self.in_memory else {self._carried_as(label): self.value(label) for label in labels}

    def take(self, found: pl.DataFrame, labels: Sequence[Hashable]) -> Frame:
        if self.in_memory:
            # Series methods read some names as patterns too.
            columns = [self.native.get_column(label).alias("").gather(found["row"]) for label in labels]
        else:
            columns = [found[self._carried_as(label)] for label in labels]
        return PolarsFrame(self.table(list(zip(labels, columns, strict=True))))

    def items(self) -> list[tuple[Hashable, Series]]:
        return [(column.name, column) for column in self.native.get_columns()]

    def table(self, items: Sequence[tuple[Hashable, Series]], rows_of: Frame | None = None) -> pl.DataFrame:
        return polars_table(items)

    def assign(self, inputs: Mapping[str, Column], compute: Step, outputs: Mapping[Hashable, str]) -> Any:
        if self.in_memory:
            computed = self.rows(inputs).reduce(lambda rows: compute(rows).select(outputs.values()))
            return self.native.with_columns(
                computed[name].alias(str(label)) for label, name in outputs.items()
            )
        own = {label: f"own{i}" for i, label in enumerate(self.labels)}
        query = self.native.select(
            *(pl.nth(i).alias(name) for i, name in enumerate(own.values())),
            *(column.source.alias(name) for name, column in inputs.items()),
        )
        return compute(query).select(
            pl.col(name).alias(str(label)) for label, name in {**own, **outputs}.items()
        )

    def _carried_as(self, label: Hashable) -> str:
        return f"carried{self.labels.index(label)}"

    def _may_drift(self, column: Column) -> bool:
        if not (column.must_repeat and column.dtype.is_float()):
            return False
        stored = self.value(column.label).source if self.in_memory and self.has(column.label) else None
        return stored is None or not any(
            column.source.meta.eq(same) for same in (stored, stored.fill_nan(None))
        )

    def _schema_of(self, expression: pl.Expr) -> pl.Schema:
        if not expression.meta.has_multiple_outputs():
            for name in expression.meta.root_names():
                super().label(name)
        try:
            schema: pl.Schema = self.native.lazy().select(expression).collect_schema()
        except pl.exceptions.PolarsError as error:
            cause = str(error).partition("\n")[0]
            raise ErrframeValueError(
                f"The expression {expression} does not fit this frame: {cause}"
            ) from None
        return schema


def polars_table(items: Sequence[tuple[Hashable, Series]]) -> pl.DataFrame:
    return pl.DataFrame(
        {
            str(label): values if isinstance(values, pl.Series) else _from_pandas(values)
            for label, values in items
        }
    )


def _from_pandas(values: Series) -> pl.Series:
    series = to_polars(values)
    return without_nan(series, series.dtype)
