"""What every verb shares: the frame, the arguments remembered for it, and the way out for a result."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, Generic, Self, TypeVar, Unpack, cast

from errframe._frames import wrap
from errframe._frames.frame import Ref
from errframe._frames.table import Table
from errframe._input.request import Options, Refs, Request
from errframe._verbs.result import Result
from errframe.accessor.notices import give
from errframe.accessor.options import given_arguments, verb
from errframe.exceptions import ErrframeTypeError

FrameT = TypeVar("FrameT")
TableT = TypeVar("TableT")


class Base(Generic[FrameT, TableT]):
    def __init__(self, frame: FrameT, remembered: Mapping[str, Any] | None = None) -> None:
        self._native = frame
        self._remembered = dict(remembered or {})

    @property
    def frame(self) -> FrameT:
        """The frame that this accessor scores."""
        return self._native

    @verb()
    def __call__(self, y: Ref = None, pred: Refs = None, **options: Unpack[Options]) -> Self:
        """A new accessor that remembers these arguments. A verb's own arguments override them.

        Examples:
            >>> e = houses.err("price", ["ols", "gbm"], unit="lakh INR")
            >>> e.summary(metrics="mae").rows()
            [('ols', 5, 2.0, 0), ('gbm', 5, 1.0, 0)]
        """
        return type(self)(self._native, self._remembered | given_arguments("err", y, pred, options))

    def __repr__(self) -> str:
        stated = (f"{name}={value!r}" for name, value in self._remembered.items() if name != "backtest")
        return f"err({', '.join(stated)})"

    def _request(
        self, call: str, y: Ref, pred: Refs, options: Mapping[str, Any], unused: Collection[str] = ()
    ) -> Request:
        """An option that the verb cannot honour is an error if given, and is passed over if remembered.

        Args:
            call: The verb's name, and then any words on why it has no use for `unused`.
        """
        arguments = given_arguments(call, y, pred, options, unused, self._remembered)
        if "y" not in arguments:
            raise ErrframeTypeError(
                "`y` is needed: name the column of actual values, here or in df.err(y, pred)."
            )
        remembered = tuple(self._remembered.get(name) for name in ("pred", "average_weight"))
        if (backtest := self._remembered.get("backtest")) is not None:
            remembered += (backtest.pred,)
        return Request(wrap(self._native), **arguments, remembered=remembered)

    def _table(self, request: Request, result: Result | Table) -> TableT:
        give(result.notices)
        table = result.labelled(request.frame) if isinstance(result, Result) else result
        return cast("TableT", table.native())
