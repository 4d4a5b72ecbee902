"""The rows of one call, under internal names.

`y`, `pred0`, `pred1`, …, `weight`, `baseline` and `rival` are Float64 on the scale of scoring, with
NaN for a gap. `by0`, …, `model`, `case0`, …, `cluster0`, … and `time` are keys.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from errframe._frames.frame import Column
from errframe._frames.rows import Rows
from errframe._input.numbers import Numbers
from errframe._input.request import Request


@dataclass(frozen=True)
class Layout:
    """Which columns the rows have. Equal layouts share their plans.

    Attributes:
        preds: The prediction column of each model. In long layout there is one, and `model` is a key.
        masks: For each of those, the column that marks its scored rows. None while no gap is known.
    """

    preds: tuple[str, ...]
    masks: tuple[str, ...] | None = None
    long: bool = False
    weighted: bool = False
    has_baseline: bool = False
    has_rival: bool = False

    def counts(self, model: int) -> pl.Expr | None:
        """The rows that count for a model: scored, with a weight above zero. None if all do."""
        if self.masks is None:
            return None
        scored = pl.col(self.masks[model])
        return scored & (pl.col("weight") > 0) if self.weighted else scored


@dataclass(frozen=True, eq=False)
class Cases:
    """Rows, and all that is needed to name them again.

    Attributes:
        by: The segment keys.
        model: Turns a table's `model` column, a position in wide layout, into the user's names.
        case: The keys that identify one case in long layout.
        rival: The rival's name.
        not_rival: In a table, the rows of the other models. The long layout scores the rival too.
        audited: The rows have been checked, and `layout.masks` is final.
    """

    request: Request
    rows: Rows
    layout: Layout
    numbers: Numbers
    model: Column
    by: Mapping[str, Column] = field(default_factory=dict)
    case: Mapping[str, Column] = field(default_factory=dict)
    cluster: tuple[str, ...] = ()
    time: Column | None = None
    rival: Hashable = None
    not_rival: pl.Expr = field(default_factory=lambda: pl.repeat(True, pl.len()))
    audited: bool = False

    @property
    def keys(self) -> list[str]:
        """What to group by, to score each model in each segment."""
        return [*self.by, "model"] if self.layout.long else list(self.by)

    def model_names(self, models: pl.Series) -> list[Any]:
        return values_of(self.model, models)

    def segmented(self, by: Mapping[str, Column], **keys: pl.Expr) -> Cases:
        """The same cases under other segment keys, which may be computed here."""
        rows = self.rows.pipe(lambda part: part.with_columns(**keys)) if keys else self.rows
        return replace(self, rows=rows, by=by)

    def within(self, segments: pl.DataFrame) -> Cases:
        """The cases of the segments in a table."""
        if not self.keys:
            return self
        keys = self.keys
        wanted = segments.select(keys).lazy()
        return replace(
            self, rows=self.rows.pipe(lambda part: part.join(wanted, keys, "semi", nulls_equal=True))
        )

    def of_pred(self, position: int) -> Cases:
        """Audited cases with one prediction column, as `pred0`. It is scored on the same rows as before."""
        pred, masks = self.layout.preds[position], self.layout.masks
        rows = self.rows.pipe(lambda part: part.with_columns(pred0=pred, pred0_raw=f"{pred}_raw"))
        layout = replace(self.layout, preds=("pred0",), masks=masks and (masks[position],))
        return replace(self, rows=rows, layout=layout)


def values_of(column: Column, keys: pl.Series) -> list[Any]:
    """Keys as the user's own Python values, with None for a gap."""
    values = column.restore(keys).to_list()
    return [None if missing else value for value, missing in zip(values, keys.is_null(), strict=True)]
