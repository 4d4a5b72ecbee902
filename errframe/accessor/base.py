"""What every verb shares: the frame, and the arguments remembered for it."""

from __future__ import annotations

import inspect
from collections.abc import Collection, Mapping
from operator import attrgetter
from typing import Any, Generic, Self, TypeVar, Unpack, cast

from errframe._frames import wrap
from errframe._frames.frame import Ref
from errframe._input.request import Options, Refs, Request, applicable, given_arguments
from errframe._input.table import Table
from errframe.exceptions import ErrframeTypeError, suggestion

FrameT = TypeVar("FrameT")
TableT = TypeVar("TableT")

DEPENDENCE = ("cluster", "time")


def unused_dependence(ci: float | None, average: object) -> tuple[str, ...]:
    """`cluster` and `time` serve intervals only, and an average of series has no order in time."""
    return DEPENDENCE if ci is None else ("time",) if average is not None else ()


class Base(Generic[FrameT, TableT]):
    def __init__(self, frame: FrameT, remembered: Mapping[str, Any] | None = None) -> None:
        self._native = frame
        self._remembered = dict(remembered or {})

    def __call__(self, y: Ref = None, pred: Refs = None, **options: Unpack[Options]) -> Self:
        """A new accessor that remembers these arguments. A verb's own arguments override them.

        Examples:
            >>> e = houses.err("price", ["ols", "gbm"], unit="lakh INR")
            >>> e.summary(metrics="mae").rows()
            [('ols', 5, 2.0, 0), ('gbm', 5, 1.0, 0)]
        """
        self._refuse_unknown("__call__", options)
        return type(self)(self._native, self._remembered | given_arguments(y, pred, options))

    def __repr__(self) -> str:
        return f"err({', '.join(f'{name}={value!r}' for name, value in self._remembered.items())})"

    def _request(
        self, verb: str, y: Ref, pred: Refs, options: Mapping[str, Any], ignores: Collection[str] = ()
    ) -> Request:
        self._refuse_unknown(verb.split()[0], options, ignores)
        frame = wrap(self._native)
        arguments = applicable(verb, self._remembered, given_arguments(y, pred, options), ignores)
        return Request(frame, **arguments, spent=(self._remembered.get("pred"),))

    def _refuse_unknown(self, method: str, options: Mapping[str, Any], ignores: Collection[str] = ()) -> None:
        for name in options.keys() - Options.__annotations__.keys():
            names = [*inspect.signature(attrgetter(method)(self)).parameters, *Options.__annotations__]
            known = [each for each in names if each not in ("options", *ignores)]
            verb = "err" if method == "__call__" else method
            raise ErrframeTypeError(f"{verb} has no argument {name!r}. {suggestion(name, known)}")

    def _table(self, table: Table) -> TableT:
        return cast("TableT", table.native())
