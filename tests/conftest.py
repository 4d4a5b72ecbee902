import io
import os
import zlib
from functools import partial

import pytest

from tests import backends

# Nothing that these files test may depend on the order of the rows.
ORDER_FREE = {"test_summary", "test_compare", "test_check", "test_metrics", "test_segments", "test_breakdown"}


@pytest.fixture(params=backends.FAMILIES)
def frame(request):
    """Turns a dict of columns, or a polars DataFrame, into a frame of each backend."""
    if request.param != "dask":
        yield _member(request)
        return
    dask = pytest.importorskip("dask")
    with dask.config.set({"scheduler": partial(_as_on_a_cluster, {}), "dataframe.convert-string": False}):
        yield _member(request)


def _member(request):
    """The same for a test each time. Set TURN to 1 or 2 to give every test another."""
    members = backends.FAMILIES[request.param]
    if request.param == "polars-lazy" and request.path.stem in ORDER_FREE:
        members = [*members, backends.polars_shuffled]
    turn = zlib.crc32(request.node.name.encode()) + int(os.environ.get("TURN", "0"))
    return members[turn % len(members)]


def _as_on_a_cluster(done, expression, keys, **_):
    """Each task runs once in a test, as if its frame were persisted. `frames/test_dask.py` runs them anew."""
    from dask.core import flatten, get, get_dependencies

    # The oldest Dask passes the graph itself.
    graph = dict(expression.__dask_graph__() if hasattr(expression, "__dask_graph__") else expression)
    new, wanted = {}, list(flatten(keys))
    while wanted:
        if (key := wanted.pop()) not in done and key not in new:
            new[key] = graph[key]
            wanted += get_dependencies(graph, key)
    done.update(zip(new, get(_sent(new), list(new), dict(done)), strict=True))

    def results(keys):
        return [results(key) for key in keys] if isinstance(keys, list) else done[keys]

    return results(keys)


def _sent(tasks):
    """Tasks must survive pickling, and none may take a whole frame along."""
    import cloudpickle

    from errframe._frames.dask import DaskFrame
    from errframe._frames.dask_rows import DaskRows

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, value):
            assert not isinstance(value, DaskFrame | DaskRows), f"a task holds a {type(value).__name__}"
            return super().reducer_override(value)

    Pickler(pickled := io.BytesIO()).dump(tasks)
    return cloudpickle.loads(pickled.getvalue())
