"""mase and rmsse, from history to score."""

import pytest

import errframe as ef
from tests.backends import columns, only

SCALED = ["mase", "rmsse"]


def test_the_scale_stops_at_the_cutoff(frame):
    train = frame({"t": [1, 2, 3, 4], "y": [1, 2, 3, 23]})
    df = frame({"y": [23], "p": [21], "c": [3]}).err.with_naive_scale("y", train=train, time="t", cutoff="c")
    assert only(df.err.summary("y", "p", metrics=SCALED)) == {"n": 1, "mase": 2, "rmsse": 2, "dropped": 0}


def test_a_flat_or_absent_history_spoils_only_its_own_series(frame):
    train = frame({"id": ["flat"] * 3 + ["rising"] * 3, "t": [1, 2, 3] * 2, "y": [5, 5, 5, 1, 2, 3]})
    df = frame({"id": ["flat", "new", "rising"], "y": [5, 5, 5], "p": [3, 3, 3]})
    e = df.err.with_naive_scale("y", train=train, time="t", by="id").err("y", "p")
    with pytest.warns(ef.ErrframeWarning, match="zero or missing in 2 rows"):
        table, pooled = columns(e.summary(by="id", metrics=SCALED)), only(e.summary(metrics="mase"))
    assert (table["n"], table["mase"], table["rmsse"]) == ([1, 1, 1], [None, None, 2], [None, None, 2])
    assert pooled["mase"] is None
    with pytest.warns(ef.ErrframeWarning, match="2"):
        assert only(e.summary(metrics="mase", average="id"))["mase"] == 2


@pytest.mark.parametrize(("unit", "to"), [("km", "m"), ("degC", "degF")])
def test_the_scales_are_converted_too(frame, unit, to):
    train = frame({"t": [1, 2, 3], "y": [1, 2, 3]})
    df = frame({"y": [5], "p": [3]}).err.with_naive_scale("y", train=train, time="t")
    row = only(df.err.summary("y", "p", metrics=SCALED, unit=unit, to=to))
    assert (row["mase"], row["rmsse"]) == pytest.approx((2, 2))


def test_each_row_has_its_own_scale_and_weight(frame):
    df = frame({"y": [2, 12], "p": [0, 0], "s": [1, 2], "s2": [1, 9], "w": [3, 1]})
    row = only(df.err.summary("y", "p", weight="w", metrics=[ef.metrics.mase("s"), ef.metrics.rmsse("s2")]))
    assert (row["mase"], row["rmsse"]) == pytest.approx((3, 7**0.5))


def test_refusals(frame):
    with pytest.raises(ef.ErrframeError, match="with_naive_scale"):
        frame({"y": [2], "p": [1]}).err.summary("y", "p", metrics="mase")
    with pytest.raises(ef.ErrframeError, match="score_on"):
        frame({"y": [2], "p": [1], "naive_mae": [1]}).err.summary("y", "p", metrics="mase", score_on="log")


def test_an_average_counts_each_series_that_it_leaves_out_once(frame):
    df = frame(
        {"id": [1, 1, 2, 2], "step": [1, 2, 1, 2], "y": [3] * 4, "p": [1] * 4, "naive_mae": [0, 0, 1, 1]}
    )
    with pytest.warns(ef.ErrframeWarning) as caught:
        df.err.summary("y", "p", by="step", metrics="mase", average="id")
    assert "mase for 1 series" in str(caught[-1].message)
