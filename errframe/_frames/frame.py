"""What errframe needs from a user's frame: a way in, and a way out."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import pandas as pd
import polars as pl

from errframe._frames.rows import Rows, Step
from errframe.exceptions import ErrframeTypeError, ErrframeValueError, suggestion

# A column's label or, on polars frames, an expression.
Ref = Hashable | pl.Expr
Series = Any  # of pandas or of polars
Kind = Literal["number", "duration", "time", "category", "text", "other"]
Values = TypeVar("Values", pl.Series, pl.Expr)


def _unchanged(values: pl.Series) -> pl.Series:
    return values


@dataclass(frozen=True, eq=False)
class Column:
    """A user's column as polars will see it.

    Attributes:
        source: Whatever its frame needs to read it.
        restore: Turns values that polars saw back into the user's own, with their dtype.
        unit: The unit that the column itself carries, if any.
        text_for: The values are text that stands for objects of this sort, which polars has no type for.
        categories: If the values are codes, what each stands for.
        ends: If the values number bins, the `low` and `high` end of each, and null where it is open.
        must_repeat: Rows are grouped by it, so every pass must give the same values, to the last bit.
    """

    label: Hashable
    dtype: pl.DataType
    source: Any
    restore: Callable[[pl.Series], Series] = _unchanged
    unit: str | None = None
    text_for: Literal["intervals", "objects"] | None = None
    categories: pl.Series | None = None
    ends: pl.DataFrame | None = None
    must_repeat: bool = False


def kind_of(dtype: pl.DataType) -> Kind:
    if dtype.is_numeric():
        return "number"
    if dtype == pl.Duration:
        return "duration"
    if dtype in (pl.Date, pl.Datetime):
        return "time"
    if dtype == pl.String:
        return "text"
    return "other" if dtype.is_nested() or dtype == pl.Object else "category"


def is_text(dtype: pl.DataType) -> bool:
    return dtype in (pl.String, pl.Categorical, pl.Enum)


def is_ordered_category(dtype: object) -> bool:
    """Whether a type of either library has categories in a stated order."""
    return isinstance(dtype, pl.Enum) or bool(getattr(dtype, "ordered", False))


def is_quantity(dtype: pl.DataType) -> bool:
    """Whether values have a distance between them. A column of nulls passes."""
    return kind_of(dtype) in ("number", "duration", "time") or dtype == pl.Null


def without_nan(values: Values, dtype: pl.DataType) -> Values:
    """NaN as null, so that a gap has one form."""
    return values.fill_nan(None) if dtype.is_float() else values


def free_label(label: Hashable, taken: Collection[Hashable], suffix: str = "_err") -> Hashable:
    """The label, with a suffix if it is taken."""
    while label in taken:
        label = f"{label}{suffix}"
    return label


class Frame(ABC):
    """One of a user's frames. It reads only the columns that it is asked for.

    Attributes:
        in_memory: Its rows are at hand, and keep their order.
        partitioned: Its rows are in several parts, so `assign` never sees them all together.
    """

    labels: list[Hashable]
    native: Any
    in_memory: bool
    partitioned = False

    def has(self, ref: object) -> bool:
        return isinstance(ref, Hashable) and not isinstance(ref, pl.Expr) and self.own(ref) in self.names

    def own(self, label: Hashable) -> Hashable:
        """The label in the form that `labels` has it."""
        return label

    def same(self, ref: Ref, other: Ref) -> bool:
        """Whether both are labels, and of one column."""
        return self.has(ref) and self.has(other) and self.own(ref) == self.own(other)

    def all_same(self, refs: Sequence[Ref], others: Sequence[Ref]) -> bool:
        """Whether both lists name the same columns, in the same order."""
        return len(refs) == len(others) and all(map(self.same, refs, others))

    @property
    def names(self) -> Collection[Hashable]:
        """Everything that can stand for a column."""
        return self.labels

    def is_list(self, refs: object) -> bool:
        return isinstance(refs, list | pd.Index) or (isinstance(refs, tuple) and not self.has(refs))

    def listed(self, refs: Any) -> list[Any]:
        """None, one column or several, as a list."""
        return [] if refs is None else list(refs) if self.is_list(refs) else [refs]

    def label(self, ref: Ref) -> Hashable:
        """The label of a column that must exist."""
        if isinstance(ref, pl.Expr):
            raise ErrframeTypeError(
                "Expressions work on polars frames only. Add it as a column, and name that."
            )
        if isinstance(ref, list):
            raise ErrframeTypeError(f"One column is needed here, not the list {ref!r:.80}.")
        if not isinstance(ref, Hashable):
            raise ErrframeTypeError(
                f"Name a column, rather than pass a {type(ref).__name__}. Add the values to the frame "
                "as a column first, so that they cannot be misaligned."
            )
        if not self.has(ref):
            raise ErrframeValueError(f"There is no column {ref!r}. {suggestion(ref, self.names)}")
        return ref

    @abstractmethod
    def kind(self, ref: Ref) -> Kind:
        """What a column holds. Booleans and categoricals are categories."""

    @abstractmethod
    def value(self, ref: Ref) -> Column:
        """A column's own values."""

    @abstractmethod
    def key(self, ref: Ref) -> Column:
        """A column to group and sort by. It may hold codes, and never holds NaN."""

    def join_key(self, ref: Ref) -> Column:
        """A column to match with another frame's."""
        return self.value(ref)

    def clock(self, ref: Ref) -> Column:
        """A column of times, in a form that polars can cut into local calendar periods."""
        return self.value(ref)

    @abstractmethod
    def rows(self, columns: Mapping[str, Column], *, position: bool = False) -> Rows:
        """The columns under these names and, if asked for, each row's position as `row`."""

    def carried(self, labels: Sequence[Hashable]) -> dict[str, Column]:
        """Extra columns to read with the rows, so that `take` can later fetch these labels."""
        return {}

    @abstractmethod
    def take(self, found: pl.DataFrame, labels: Sequence[Hashable]) -> Frame:
        """A frame in memory with these columns of the rows in `found`. A null `row` gives a row of nulls.

        `found` has `row` and the columns that were carried, for these labels or more.
        """

    @abstractmethod
    def items(self) -> list[tuple[Hashable, Series]]:
        """Each column of a frame in memory."""

    def series(self, ref: Ref) -> Series:
        """One column of a frame in memory."""
        return dict(self.items())[ref]

    @abstractmethod
    def table(self, items: Sequence[tuple[Hashable, Series]], rows_of: Frame | None = None) -> Any:
        """A table of this frame's library. On pandas, it gets the index of `rows_of`."""

    @abstractmethod
    def assign(self, inputs: Mapping[str, Column], compute: Step, outputs: Mapping[Hashable, str]) -> Any:
        """The user's frame with columns set, by label, from those that `compute` adds to the inputs.

        `compute` must keep the rows, their order and any column that it does not know.
        """

    def assign_by(
        self,
        inputs: Mapping[str, Column],
        prepare: Callable[[pl.DataFrame], pl.DataFrame],
        keys: Sequence[str],
        train: Rows | None,
        compute: Callable[[pl.DataFrame, pl.DataFrame], pl.DataFrame],
        outputs: Mapping[Hashable, str],
        schema: Mapping[str, Any],
    ) -> Any:
        """As `assign`, for a partitioned frame whose new columns depend on other rows with the same keys.

        Args:
            inputs: The columns to read.
            prepare: Turns each partition's inputs into rows with the `keys`, in the same order.
            keys: Rows that share these are computed together.
            train: Other rows with the same keys, or None for the prepared rows themselves.
            compute: From some keys' rows and training rows, the new columns in the order of the rows.
            outputs: The name of the new column for each label.
            schema: The types of the new columns.
        """
        raise NotImplementedError

    def extend(self, inputs: Mapping[str, Column], compute: Step, outputs: Mapping[Hashable, str]) -> Any:
        """As `assign`, but it overwrites nothing."""
        fresh: dict[Hashable, str] = {}
        for label, name in outputs.items():
            while self.has(label) or label in fresh:
                label = f"{label}_err"
            fresh[label] = name
        return self.assign(inputs, compute, fresh)


def not_a_key(label: Hashable) -> ErrframeTypeError:
    return ErrframeTypeError(
        f"Column {label!r} holds lists or other nested values, which cannot be keys. "
        "Pick out one field, or turn it into text."
    )
