"""`.err`: each verb's signature and documentation. The work is done in `_verbs`."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, Generic, TypeVar, Unpack, cast, overload

import pandas as pd
import polars as pl

from errframe._core.request import Options, Refs, Request, applicable, known_options
from errframe._core.segments import By
from errframe._core.table import Table
from errframe._frames import wrap
from errframe._frames.frame import Ref
from errframe._verbs.convert import convert
from errframe._verbs.summary import Metrics, summary
from errframe._verbs.with_residuals import with_residuals
from errframe._verbs.worst import Rank, worst
from errframe.units import Unit

FrameT = TypeVar("FrameT")
TableT = TypeVar("TableT")

_DEPENDENCE = ("cluster", "time")


class Err(Generic[FrameT, TableT]):
    """The `.err` of a frame. Call it to state the problem once for several verbs."""

    __slots__ = ("_native", "_remembered")

    def __init__(self, frame: FrameT, remembered: Mapping[str, Any] | None = None) -> None:
        self._native = frame
        self._remembered = dict(remembered or {})

    def __call__(self, y: Ref = None, pred: Refs = None, **options: Unpack[Options]) -> Err[FrameT, TableT]:
        """A new accessor that remembers these arguments. A verb's own arguments override them.

        Examples:
            >>> e = houses.err("price", ["ols", "gbm"], unit="lakh INR")
            >>> e.summary(metrics="mae").rows()
            [('ols', 5, 2.0, 0), ('gbm', 5, 1.0, 0)]
        """
        return Err(self._native, self._remembered | known_options("err", y, pred, options))

    def __repr__(self) -> str:
        return f"err({', '.join(f'{name}={value!r}' for name, value in self._remembered.items())})"

    def summary(
        self,
        y: Ref = None,
        pred: Refs = None,
        *,
        by: By = None,
        metrics: Metrics = None,
        average: Refs = None,
        ci: float | None = None,
        tidy: bool = False,
        **options: Unpack[Options],
    ) -> TableT:
        """How wrong each model is, overall or in each segment.

        Args:
            y: The column of actual values.
            pred: A column of predictions, or a list of them.
            by: Columns, `ef.bins` or `ef.period` to segment by.
            metrics: Names or objects from `ef.metrics`. The default is mae, rmse, ratio, bias,
                base_mae and skill.
            average: Score each value of this column on its own and take the plain mean, rather than
                pool the rows.
            ci: The level of intervals, such as 0.95.
            tidy: Give a row for each metric, with its unit.

        Examples:
            >>> houses.err.summary("price", "ols", by="city", metrics=["mae", "bias"]).rows()
            [('Delhi', 2, 2.0, -2.0, 0), ('Pune', 3, 2.0, 1.3333333333333333, 0)]
        """
        ignores = _DEPENDENCE if ci is None else ("time",) if average is not None else ()
        name = "summary without `ci`" if ci is None else "summary with `average`"
        request = self._request(name, y, pred, options, ignores)
        return self._table(summary(request, by=by, metrics=metrics, average=average, ci=ci, tidy=tidy))

    def worst(
        self,
        y: Ref = None,
        pred: Refs = None,
        *,
        n: int = 10,
        by: By = None,
        rank: Rank = "abs",
        against: Ref = None,
        show: Refs = None,
        features: Any = None,
        on: Refs = None,
        **options: Unpack[Options],
    ) -> TableT:
        """The worst rows of each segment and model, worst first, with their share of the squared error.

        Args:
            y: The column of actual values.
            pred: A column of predictions, or a list of them.
            n: How many rows for each segment and model.
            by: Columns, `ef.bins` or `ef.period` to segment by.
            rank: By the size of the miss (`"abs"`), by how far too low (`"under"`) or too high
                (`"over"`) the prediction is, or by the miss over |y| (`"relative"`).
            against: Rank by how much more the model missed than this one.
            show: The frame's columns to include. The default is all.
            features: Another frame, left-joined after ranking.
            on: The column or columns to join it on.

        Examples:
            >>> houses.err.worst("price", "ols", n=1, show="city").row(0, named=True)
            {'row': 3, 'resid': -4.0, 'rss_share': 0.533..., 'price': 88, 'ols': 92, 'city': 'Delhi'}
        """
        request = self._request("worst", y, pred, options, ("baseline", *_DEPENDENCE))
        found = worst(request, n=n, by=by, rank=rank, against=against, show=show, features=features, on=on)
        return self._table(found)

    def with_residuals(self, y: Ref = None, pred: Refs = None, **options: Unpack[Options]) -> FrameT:
        """Add `resid` (y − pred) and `abs_resid`, with each model's name in front if `pred` is a list.

        Examples:
            >>> houses.err.with_residuals("price", "ols")["resid"].to_list()
            [3.0, -1.0, 2.0, -4.0, 0.0]
        """
        request = self._request(
            "with_residuals", y, pred, options, ("weight", "baseline", "missing", *_DEPENDENCE)
        )
        return cast("FrameT", with_residuals(request))

    def convert(
        self,
        columns: Refs,
        unit: str | None = None,
        to: str | Unit | None = None,
        *,
        difference: bool = False,
    ) -> FrameT:
        """The frame with these columns converted from `unit` to `to`.

        Args:
            columns: One column or several.
            unit: The unit that they are in.
            to: The unit to convert to, or an `ef.unit` with its rate.
            difference: The values are differences, such as residuals, so no offset applies.

        Examples:
            >>> houses.err.convert("price", "lakh INR", "million INR")["price"].to_list()[:2]
            [5.2, 6.0]
        """
        unit = self._remembered.get("unit") if unit is None else unit
        to = self._remembered.get("to") if to is None else to
        return cast("FrameT", convert(wrap(self._native), columns, unit, to, difference=difference))

    def _request(
        self, verb: str, y: Ref, pred: Refs, options: Mapping[str, Any], ignores: Collection[str] = ()
    ) -> Request:
        given = known_options(verb, y, pred, options)
        return Request(wrap(self._native), **applicable(verb, self._remembered, given, ignores))

    def _table(self, table: Table) -> TableT:
        return cast("TableT", table.native())


@overload
def err(frame: pl.DataFrame) -> Err[pl.DataFrame, pl.DataFrame]: ...
@overload
def err(frame: pl.LazyFrame) -> Err[pl.LazyFrame, pl.DataFrame]: ...
@overload
def err(frame: pd.DataFrame) -> Err[pd.DataFrame, pd.DataFrame]: ...
@overload
def err(frame: FrameT) -> Err[FrameT, pd.DataFrame]: ...
def err(frame: Any) -> Err[Any, Any]:
    """The same as `frame.err`, with exact types. It also serves a pandas frame with a column named `err`.

    Examples:
        >>> ef.err(houses).summary("price", "ols", metrics="mae").row(0)
        (5, 2.0, 0)
    """
    wrap(frame)
    return Err(frame)


class Attribute:
    """Puts `.err` on a class of frames. The libraries' own ways would hide a column, or keep the frame alive."""

    def __init__(self, *, yields_to_column: bool) -> None:
        self._yields_to_column = yields_to_column

    def __get__(self, frame: Any, owner: type | None = None) -> Any:
        if frame is None:
            return Err
        if self._yields_to_column and "err" in frame.columns:
            raise AttributeError("err")  # so that the frame's own __getattr__ finds the column
        return Err(frame)
