"""Importing this adds `.err` to Dask DataFrames. It needs the `dask` extra."""

from errframe._frames import backend
from errframe.accessor import register
from errframe.exceptions import ErrframeImportError

try:
    from dask.dataframe import DataFrame

    from errframe._frames.dask import DaskFrame
except ImportError as error:
    raise ErrframeImportError("errframe.dask", "dask") from error

backend.register(DataFrame, DaskFrame)
register(DataFrame, has_column_attributes=True)
