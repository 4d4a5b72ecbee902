"""The backends, behind one protocol."""

from functools import singledispatch

import pandas as pd
import polars as pl

from errframe._frames.forks import refuse_if_forked
from errframe._frames.frame import Frame
from errframe._frames.pandas import PandasFrame
from errframe._frames.polars import PolarsFrame
from errframe.exceptions import ErrframeTypeError


def wrap(native: object) -> Frame:
    """The backend for a user's frame."""
    refuse_if_forked()
    return backend(native)


@singledispatch
def backend(native: object) -> Frame:
    raise ErrframeTypeError(
        f"Expected a pandas or polars DataFrame or a polars LazyFrame, not {type(native).__name__}. "
        "For a Dask DataFrame, import errframe.dask first."
    )


backend.register(pd.DataFrame, PandasFrame)
backend.register(pl.DataFrame, PolarsFrame)
backend.register(pl.LazyFrame, PolarsFrame)
