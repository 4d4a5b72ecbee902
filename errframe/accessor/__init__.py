"""`.err`: each verb's signature and documentation. The work is done in `_verbs`.

The larger verbs are imported when they are first called, which halves the time that `import errframe` takes.
"""

from __future__ import annotations

from typing import Any, Protocol, TypeVar, overload

import pandas as pd
import polars as pl

from errframe._frames import wrap
from errframe.accessor.base import FrameT, TableT
from errframe.accessor.columns import Columns
from errframe.accessor.locating import Locating
from errframe.accessor.reframing import Reframing
from errframe.accessor.scoring import Scoring
from errframe.accessor.showing import Showing


class Err(
    Scoring[FrameT, TableT],
    Locating[FrameT, TableT],
    Columns[FrameT, TableT],
    Showing[FrameT, TableT],
    Reframing[FrameT, TableT],
):
    """The `.err` of a frame. Call it to state the problem once for several verbs."""


class _HasPartitions(Protocol):
    @property
    def npartitions(self) -> int: ...


Partitioned = TypeVar("Partitioned", bound=_HasPartitions)


@overload
def err(frame: pl.DataFrame) -> Err[pl.DataFrame, pl.DataFrame]: ...
@overload
def err(frame: pl.LazyFrame) -> Err[pl.LazyFrame, pl.DataFrame]: ...
@overload
def err(frame: Partitioned) -> Err[Partitioned, pd.DataFrame]: ...
@overload
def err(frame: pd.DataFrame) -> Err[pd.DataFrame, pd.DataFrame]: ...
def err(frame: Any) -> Err[Any, Any]:
    """The same as `frame.err`, with exact types. It also serves a pandas frame with a column named `err`.

    Examples:
        >>> ef.err(houses).summary("price", "ols", metrics="mae").row(0)
        (5, 2.0, 0)
    """
    wrap(frame)
    return Err(frame)


def register(frames: type, *, has_column_attributes: bool = False) -> None:
    """Add `.err` to a class. The libraries' own ways would hide a column, or keep the frame alive."""

    class Attribute:
        def __get__(self, frame: Any, owner: type | None = None) -> Any:
            if frame is None:
                return Err
            if has_column_attributes and "err" in frame.columns:
                raise AttributeError("err")  # so that the frame's own __getattr__ finds the column
            return Err(frame)

    frames.err = Attribute()  # type: ignore[attr-defined]


register(pd.DataFrame, has_column_attributes=True)
register(pl.DataFrame)
register(pl.LazyFrame)
