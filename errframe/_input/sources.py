"""Read columns from one frame, convert them, and refuse bad values."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from errframe._frames.frame import Column, Frame, Ref
from errframe._frames.rows import LocalRows, Rows, Step
from errframe._input.audit import count_and_refuse
from errframe._input.cases import values_of
from errframe._input.conflicts import refuse_conflicts
from errframe._input.names import as_read
from errframe._input.numbers import Numbers, read_number
from errframe.exceptions import ErrframeTypeError, ErrframeValueError, counted


@dataclass(eq=False)
class Reader:
    """Cleans and checks a frame's columns. It holds no frame, so it can be sent to Dask's workers.

    As in `Numbers`, a column called `time` is read as `time_in`.

    Attributes:
        refusals: For each message, with `{rows}` for their count, the rows that it is raised for.
    """

    is_train: bool = False
    numbers: Numbers = field(default_factory=Numbers)
    columns: dict[str, Column] = field(default_factory=dict)
    values: dict[str, pl.Expr] = field(default_factory=dict)
    refusals: dict[str, pl.Expr] = field(default_factory=dict)

    @property
    def inputs(self) -> dict[str, Column]:
        return self.numbers.columns | {as_read(name): column for name, column in self.columns.items()}

    def add(self, name: str, column: Column, value: pl.Expr | None = None) -> None:
        self.columns[name] = column
        self.values[name] = pl.col(as_read(name)) if value is None else value

    @contextmanager
    def naming_train(self) -> Iterator[None]:
        """Start the message of any error with "In `train`", if this reads the training frame."""
        try:
            yield
        except (ErrframeTypeError, ErrframeValueError) as error:
            if not self.is_train:
                raise
            raise type(error)(f"In `train`: {error}") from None

    def converted(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """The inputs, and beside them the values to compute with."""
        # The origin is fixed, since one taken from the actuals would leak them into each row's rounding.
        query = self.numbers.prepare(rows.with_columns(origin=pl.lit(0, pl.Int64)))
        return query.with_columns(**self.values).drop("origin")

    def checked(self, rows: pl.DataFrame) -> pl.DataFrame:
        with self.naming_train():
            if not (self.numbers.labels or self.refusals):
                return rows
            flags = {f"refusal {i}": flag for i, flag in enumerate(self.refusals.values())}
            counts = count_and_refuse(LocalRows.of(rows), self.numbers, flags)
            for name, message in zip(flags, self.refusals, strict=True):
                if counts[name]:
                    raise ErrframeValueError(message.replace("{rows}", counted(counts[name])))
        return rows

    def clean(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The inputs converted, with bad values refused."""
        return self.checked(self.converted(rows.lazy().select(list(self.inputs))).collect(engine="in-memory"))

    def deduplicated(
        self, rows: pl.DataFrame, keys: Sequence[str], apart: Sequence[str], same: Sequence[str], advice: str
    ) -> pl.DataFrame:
        """One row for each key. Rows may share one only if they differ in `apart` and agree in `same`."""
        once = rows.unique(keys, keep="first", maintain_order=True)
        if once.height == rows.height:
            return rows
        labels = self.numbers.labels | {name: column.label for name, column in self.columns.items()}

        def describe(key: pl.DataFrame) -> dict[Hashable, Any]:
            row = rows.join(key, on=keys, how="semi", nulls_equal=True).head(1)
            return {labels[name]: values_of(self.columns[name], row[as_read(name)])[0] for name in keys}

        with self.naming_train():
            refuse_conflicts(
                LocalRows.of(rows),
                keys,
                apart=apart,
                same={name: labels[name] for name in same},
                describe=describe,
                repeated=f"Rows are repeated for {{keys}}. {advice}",
                disagrees=f"Column {{column}} disagrees for {{keys}}. {advice}",
            )
        return once


@dataclass(frozen=True, eq=False)
class Source:
    """A frame and its reader."""

    frame: Frame
    reader: Reader

    def add_key(self, name: str, ref: Ref) -> str:
        """Read a key that is matched within this frame only."""
        with self.reader.naming_train():
            self.reader.add(name, self.frame.key(ref))
        return name

    def number(self, ref: Ref, *, temporal: bool = False) -> Column:
        with self.reader.naming_train():
            return read_number(self.frame, ref, temporal=temporal)

    def rows(self) -> Rows:
        """All the columns that were added, converted and checked."""
        reader = self.reader
        rows = self.frame.rows(reader.inputs)
        if self.frame.in_memory or self.frame.partitioned:
            return rows.pipe(eagerly(reader.clean))
        return rows.pipe(lambda part: reader.converted(part).map_batches(reader.checked, streamable=True))

    def keys(self, names: Sequence[str]) -> Rows:
        """Only these keys or times, converted but not checked."""
        values = {name: self.reader.values[name] for name in names}
        inputs = {as_read(name): self.reader.columns[name] for name in names}
        return self.frame.rows(inputs).pipe(lambda part: part.select(**values))


def eagerly(compute: Callable[[pl.DataFrame], pl.DataFrame]) -> Step:
    """A step that needs its whole partition in memory."""
    return lambda rows: compute(rows.collect(engine="in-memory")).lazy()
