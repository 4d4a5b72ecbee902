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
    dask, cloudpickle = pytest.importorskip("dask"), pytest.importorskip("cloudpickle")

    def as_on_a_cluster(graph, keys, **_):
        return dask.get(cloudpickle.loads(cloudpickle.dumps(graph)), keys)

    with dask.config.set({"scheduler": as_on_a_cluster, "dataframe.convert-string": False}):
        yield backends.dask_frame
