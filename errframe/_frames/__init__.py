"""The backends, behind one protocol."""

from functools import singledispatch

import pandas as pd
import polars as pl

from errframe._frames.frame import Frame
from errframe._frames.pandas import PandasFrame
from errframe._frames.polars import PolarsFrame
from errframe.exceptions import ErrframeTypeError


@singledispatch
def wrap(native: object) -> Frame:
    """The backend for a user's frame."""
    raise ErrframeTypeError(
        f"Expected a pandas or polars DataFrame or a polars LazyFrame, not {type(native).__name__}. "
        "For a Dask DataFrame, import errframe.dask first."
    )


wrap.register(pd.DataFrame, PandasFrame)
wrap.register(pl.DataFrame, PolarsFrame)
wrap.register(pl.LazyFrame, PolarsFrame)
