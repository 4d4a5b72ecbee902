import pytest

from tests import backends


@pytest.fixture(params=backends.LOCAL)
def frame(request):
    """Turns a dict of columns, or a polars DataFrame, into each pandas and polars kind of frame."""
    return backends.LOCAL[request.param]


@pytest.fixture(params=backends.EVERY)
def any_frame(request):
    """As `frame`, and Dask too: for tests of the verbs that work on partitions."""
    if request.param != "dask":
        yield backends.EVERY[request.param]
        return
    with pytest.importorskip("dask").config.set(
        {"scheduler": "synchronous", "dataframe.convert-string": False}
    ):
        yield backends.dask_frame
