"""What single metrics promise beyond their formula."""

import numpy as np
import polars as pl
import pytest

import errframe as ef
from tests.backends import only

M = ef.metrics


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_within_counts_a_miss_of_exactly_t(frame, dtype):
    y, p = np.array([[1.1, 2.1, 0.4, 1000.1, 1.101], [1, 2, 0.3, 1000, 1]], dtype=dtype)
    assert only(frame({"y": y, "p": p}).err.summary("y", "p", metrics=M.within(0.1)))["within"] == 0.8


def test_within_forgives_no_real_miss_among_large_numbers():
    df = pl.DataFrame({"y": [2.0**24, 1e15, 1e6 + 0.5, 0.1 + 0.2], "p": [2.0**24 - 1, 1e15 + 1, 1e6, 0.3]})
    assert df.err.summary("y", "p", metrics=M.within(0))["within"].item() == 0.25


def test_metrics_that_differ_in_their_argument_get_distinct_names():
    err = pl.DataFrame({"y": [10.0, 20.0], "p": [8.0, 16.0]}).err("y", "p")
    metrics = [M.pinball(0.1), M.pinball(0.9), M.within(2), M.within(0.2, relative=True), M.huber(9)]
    expected = {"pinball_0.1": 0.3, "pinball_0.9": 2.7, "within_2": 0.5, "within_20%": 1, "huber": 5}
    assert only(err.summary(metrics=metrics)) == pytest.approx({"n": 2, **expected, "dropped": 0})
    with pytest.raises(ValueError, match="Two metrics are named 'pinball'"):
        err.summary(metrics=[M.pinball(0.1), M.pinball(0.1)])


def test_a_loss_is_handed_further_columns(frame):
    df = frame({"sold": [10, 14], "p": [12, 11], "y": [100, 10], "fee": [1, 2]})
    cost = M.loss("cost", lambda y, pred, price, fee: price * (y - pred).abs() + fee, columns=["y", "fee"])
    assert only(df.err.summary("sold", "p", metrics=cost))["cost"] == (201 + 32) / 2


@pytest.mark.parametrize("column", [pl.col("y"), pl.col("fee"), pl.all()], ids=str)
def test_a_loss_that_reads_a_column_by_itself_is_refused(column):
    df = pl.DataFrame({"sold": [10, 14], "p": [12, 11], "y": [100, 10], "fee": [1, 2]})
    with pytest.raises(ValueError, match="Pass columns="):
        df.err.summary("sold", "p", metrics=M.loss("own", lambda y, pred: column - pred))


def test_a_metric_without_a_parameter_says_so_when_called():
    with pytest.raises(TypeError, match="top_share takes no argument"):
        M.top_share(0.1)


def test_a_gap_in_a_further_column_is_told():
    df = pl.DataFrame({"y": [1, 2], "p": [2, 4], "fee": [1, None]})
    with pytest.warns(ef.ErrframeWarning, match="missing in 1 row"):
        table = df.err.summary("y", "p", metrics=M.loss("own", lambda y, p, fee: fee * y, columns=["fee"]))
    assert table["own"].item() is None
