"""Columns that are learned from rows with known actuals: those of `train`, or else the frame's own."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from errframe._frames import wrap
from errframe._frames.frame import Column, Frame, Ref
from errframe._frames.rows import LocalRows
from errframe._input.audit import count_and_refuse
from errframe._input.cases import values_of
from errframe._input.matching import comparable
from errframe._input.numbers import Numbers, read_number
from errframe._input.request import Request
from errframe.exceptions import ErrframeTypeError, ErrframeValueError, counted, warn

# From the frame's rows to the new columns, in the same order.
Predict = Callable[[pl.DataFrame], pl.DataFrame]


@dataclass(eq=False)
class Reading:
    """What is read from one frame. As in `Numbers`, a column called `time` comes in as `time_in`.

    Attributes:
        refusals: The rows that each message, with `{rows}` for their count, is raised for.
    """

    frame: Frame
    is_train: bool = False
    numbers: Numbers = field(default_factory=Numbers)
    columns: dict[str, Column] = field(default_factory=dict)
    values: dict[str, pl.Expr] = field(default_factory=dict)
    refusals: dict[str, pl.Expr] = field(default_factory=dict)

    @property
    def inputs(self) -> dict[str, Column]:
        return self.numbers.columns | {f"{name}_in": column for name, column in self.columns.items()}

    def add(self, name: str, column: Column, value: pl.Expr | None = None) -> None:
        self.columns[name] = column
        self.values[name] = pl.col(f"{name}_in") if value is None else value

    def add_key(self, name: str, ref: Ref) -> str:
        """Read a key that is matched within this frame only."""
        with self.named():
            self.add(name, self.frame.key(ref))
        return name

    @contextmanager
    def named(self) -> Iterator[None]:
        """Say so if it is `train` that is at fault."""
        try:
            yield
        except (ErrframeTypeError, ErrframeValueError) as error:
            if not self.is_train:
                raise
            raise type(error)(f"In `train`: {error}") from None

    def prepared(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The inputs as clean values, with bad ones refused."""
        # An origin taken from the actuals would let every one of them into each row's last bits.
        query = self.numbers.prepare(rows.lazy().with_columns(origin=pl.lit(0, pl.Int64)))
        query = query.with_columns(**self.values).drop("origin")
        rows = query.collect(engine="in-memory")
        with self.named():
            if self.numbers.labels:
                count_and_refuse(LocalRows(rows.lazy(), 0), self.numbers)
            for message, flag in self.refusals.items():
                if count := rows.select(flag.sum()).item():
                    raise ErrframeValueError(message.replace("{rows}", counted(count)))
        return rows

    def once_each(
        self, rows: pl.DataFrame, keys: Sequence[str], apart: Sequence[str], same: Sequence[str], advice: str
    ) -> pl.DataFrame:
        """One row for each key. Rows may share one only if they differ in `apart` and agree in `same`."""
        once = rows.unique(keys, keep="first", maintain_order=True)
        if once.height == rows.height:
            return rows
        labels = self.numbers.labels | {name: column.label for name, column in self.columns.items()}
        faults = {"Rows are repeated": rows.filter(pl.struct(*keys, *apart).is_duplicated())}
        for name in same:
            versions = rows.unique([*keys, name], keep="first", maintain_order=True)
            faults[f"Column {labels[name]!r} disagrees"] = versions.filter(pl.struct(keys).is_duplicated())
        for fault, found in faults.items():
            if found.height:
                example = ", ".join(
                    f"{labels[name]}={values_of(self.columns[name], found[f'{name}_in'].head(1))[0]!r}"
                    for name in keys
                )
                where = f"{counted(found.n_unique(keys), 'key')}, such as {example}"
                with self.named():
                    raise ErrframeValueError(f"{fault} for {where}. {advice}")
        return once


class Evidence:
    """The frame that asks for a column, and the rows that it is learned from. They may be the same."""

    def __init__(self, request: Request, train: object) -> None:
        self.request = request
        self.asking = self.known = Reading(request.frame)
        if train is not None:
            with Reading(request.frame, is_train=True).named():
                self.known = Reading(wrap(train), is_train=True)

    @property
    def is_long(self) -> bool:
        """Whether the known rows come once for each model. `train` need not, even if the frame does."""
        model = self.request.model
        return model is not None and (not self.known.is_train or self.known.frame.has(model))

    def without_model(self, by: Any) -> list[Any]:
        """The columns of `by`. All models share a case's actual, so theirs divides nothing."""
        frame, model = self.request.frame, self.request.model
        return [ref for ref in frame.listed(by) if model is None or not frame.same(ref, frame.label(model))]

    def add_key(self, name: str, ref: Ref, read: Callable[[Frame], Column] | None = None) -> str:
        """Read a key that matches the frame's rows with the known ones."""
        if read is None and not self.known.is_train:
            return self.known.add_key(name, ref)
        read = read or (lambda frame: frame.join_key(ref))
        ours = read(self.asking.frame)
        with self.known.named():
            theirs = read(self.known.frame)
        our_value, their_value = comparable(f"{name}_in", ours, theirs)
        self.asking.add(name, ours, our_value)
        self.known.add(name, theirs, their_value)
        return name

    def add_weight(self, *, required: bool) -> None:
        """Read the known rows' `weight`. One that is only remembered need not be in `train`."""
        weight, known = self.request.weight, self.known
        absent = known.is_train and self.asking.frame.has(weight) and not known.frame.has(weight)
        if weight is None or (absent and not required):
            known.values["weight"] = pl.lit(1.0)
            return
        with known.named():
            known.numbers.add("weight", read_number(known.frame, weight))

    def extended(
        self,
        fit: Callable[[pl.DataFrame], Predict],
        outputs: Mapping[Hashable, str],
        dtype: pl.DataType | None = None,
        *,
        streams: bool = False,
    ) -> Any:
        """The user's frame with the new columns. `train` is read now; a lazy frame is not.

        Args:
            fit: Learns from the known rows.
            dtype: That of the new columns, if not Float64.
            streams: A batch of the frame's rows needs no other, and is cheap to answer.
        """
        asking, known, frame = self.asking, self.known, self.asking.frame
        if taken := [label for label in outputs if frame.has(label)]:
            warn(
                f"The frame keeps its own {' and '.join(map(repr, taken))}, and what is new gets the suffix "
                "`_err`. To replace a column, drop it first."
            )
        learned = None
        if known.is_train:
            learned = fit(known.prepared(known.frame.rows(known.inputs).reduce(lambda rows: rows)))
        if all(isinstance(column.source, pl.Expr) for column in asking.inputs.values()):
            # With no inputs, or only literals, it takes one real column to know how many rows there are.
            y = self.request.y
            asking.add("any", frame.value(y if frame.has(y) or not frame.labels else frame.labels[0]))
        schema = dict.fromkeys(outputs.values(), dtype or pl.Float64())

        def add(batch: pl.DataFrame) -> pl.DataFrame:
            rows = asking.prepared(batch.select(list(asking.inputs)))
            return batch.hstack((learned or fit(rows))(rows).select(list(schema)))

        def compute(rows: pl.LazyFrame) -> pl.LazyFrame:
            if frame.in_memory:
                return add(rows.collect(engine="in-memory")).lazy()
            # A later filter must not change the rows that are learned from.
            return rows.map_batches(
                add,
                schema={**rows.collect_schema(), **schema},
                streamable=streams,
                predicate_pushdown=False,
                projection_pushdown=False,
                slice_pushdown=streams,
            )

        return frame.extend(asking.inputs, compute, outputs)


def looked_up(rows: pl.DataFrame, table: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """For each row, in order, the table's other columns: null where it lacks the row's key."""
    if not keys:
        return table.select(pl.all().first().gather(pl.zeros(rows.height, pl.UInt32)))
    return (
        rows.select(keys).join(table, on=keys, how="left", nulls_equal=True, maintain_order="left").drop(keys)
    )


def refuse_unused(method: str, advice: str = "Leave it out.", /, **arguments: object) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise ErrframeTypeError(f"method={method!r} cannot use `{name}`. {advice}")


def column_name(name: object) -> Hashable:
    if name is None or isinstance(name, pl.Expr) or not isinstance(name, Hashable):
        raise ErrframeTypeError(f"`name` must be one label for the new column, not {name!r:.80}.")
    return name
