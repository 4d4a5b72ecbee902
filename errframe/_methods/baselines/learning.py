"""New columns for a target frame, learned from a training frame: `train`, or else the target itself."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from errframe._frames.frame import free_label
from errframe._frames.rows import LocalRows, Rows
from errframe._input.request import Request
from errframe._input.sources import eagerly
from errframe._input.training import Training
from errframe.exceptions import ErrframeTypeError

# From the target's clean rows to the new columns, in the same order.
Predict = Callable[[pl.DataFrame], pl.DataFrame]


class Extended(NamedTuple):
    """The user's frame with new columns, the label that each got by internal name, and what to warn of."""

    native: Any
    labels: Mapping[str, Hashable]
    notices: Sequence[str]


@dataclass
class Outputs:
    """The new columns by internal name: the labels wanted for them, and any dtype other than Float64.

    Attributes:
        replacing: Those that take the place of the user's own column of that label, rather than a suffix.
    """

    labels: Mapping[str, Hashable]
    dtypes: Mapping[str, pl.DataType] = field(default_factory=dict)
    replacing: Sequence[str] = ()

    @property
    def schema(self) -> dict[str, pl.DataType]:
        return {name: self.dtypes.get(name, pl.Float64()) for name in self.labels}


class Learning(Training):
    """The ways to run a method that learns from the training rows and adds columns to the target.

    The functions that are passed in may be sent to Dask's workers, so they must hold no frame.
    """

    def __init__(self, request: Request, train: object) -> None:
        super().__init__(request, train)
        self.notices: list[str] = []

    @property
    def is_deferred(self) -> bool:
        """Whether learning waits until the user collects the result.

        A lazy query that learns from itself must do so in one run, since the next may give other rows.
        """
        frame = self.target.frame
        return not (self.has_train or frame.in_memory or frame.partitioned)

    def by_statistics(self, fit: Callable[[Rows], Predict], outputs: Outputs) -> Extended:
        """Run a method that reduces the training rows to a small table, and then answers row by row."""
        if self.has_train or self.target.frame.partitioned:
            return self.row_by_row(fit(self.train.rows()), outputs)
        return self.by_groups([], lambda rows, _: fit(LocalRows.of(rows))(rows), outputs)

    def row_by_row(self, predict: Predict, outputs: Outputs) -> Extended:
        """Add columns for which a row needs no other row of the target."""
        return self._extended(predict, outputs, streams=True)

    def by_groups(
        self,
        keys: Sequence[str],
        compute: Callable[[pl.DataFrame, pl.DataFrame], pl.DataFrame],
        outputs: Outputs,
    ) -> Extended:
        """Add columns that `compute` finds from all the target's rows and training rows that share `keys`.

        With `train`, both frames must be partitioned.
        """
        frame, reader = self.target.frame, self.target.reader
        if not frame.partitioned:
            return self._extended(lambda rows: compute(rows, rows), outputs, streams=False)
        self._read_some_column()
        labels = self._free_labels(outputs)
        train = self.train.rows() if self.has_train else None
        names = {label: name for name, label in labels.items()}
        native = frame.assign_by(reader.inputs, reader.clean, keys, train, compute, names, outputs.schema)
        return Extended(native, labels, self.notices)

    def _extended(self, predict: Predict, outputs: Outputs, *, streams: bool) -> Extended:
        frame, reader, schema = self.target.frame, self.target.reader, outputs.schema
        self._read_some_column()

        def add(batch: pl.DataFrame) -> pl.DataFrame:
            return batch.hstack(predict(reader.clean(batch)).select(list(schema)))

        def when_collected(rows: pl.LazyFrame) -> pl.LazyFrame:
            # A later filter must not change the rows that are learned from.
            return rows.map_batches(
                add,
                schema={**rows.collect_schema(), **schema},
                streamable=streams,
                predicate_pushdown=False,
                projection_pushdown=False,
                slice_pushdown=streams,
            )

        labels = self._free_labels(outputs)
        step = eagerly(add) if frame.in_memory or frame.partitioned else when_collected
        native = frame.assign(reader.inputs, step, {label: name for name, label in labels.items()})
        return Extended(native, labels, self.notices)

    def _read_some_column(self) -> None:
        """With no inputs, or only literals, it takes one real column to know how many rows there are."""
        frame, reader, y = self.target.frame, self.target.reader, self.request.y
        if all(isinstance(column.source, pl.Expr) for column in reader.inputs.values()):
            reader.add("any", frame.value(y if frame.has(y) or not frame.labels else frame.labels[0]))

    def _free_labels(self, outputs: Outputs) -> dict[str, Hashable]:
        frame = self.target.frame
        labels: dict[str, Hashable] = {}
        kept = [
            label
            for name, label in outputs.labels.items()
            if frame.has(label) and name not in outputs.replacing
        ]
        for name, label in outputs.labels.items():
            taken = [label, *frame.names] if label in kept else []
            labels[name] = free_label(label, [*taken, *labels.values()])
        if kept:
            self.notices.append(
                f"The frame keeps its own {' and '.join(map(repr, kept))}, and what is new gets the suffix "
                "`_err`. To replace a column, drop it first."
            )
        return labels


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
