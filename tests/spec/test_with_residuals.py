"""`with_residuals`: the user's frame, with the residuals added and nothing else changed."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest

import errframe as ef
from tests.backends import columns, dtypes

DATA = {"y": [10, 20, 30], "a": [12, 20, 25], "b": [9, 24, 30]}


def test_one_model(frame):
    df = frame(DATA)
    result = df.err.with_residuals("y", "a")
    assert type(result) is type(df)
    assert list(columns(result).items()) == [*DATA.items(), ("resid", [-2, 0, 5]), ("abs_resid", [2, 0, 5])]
    assert columns(df) == DATA


def test_a_list_of_models(frame):
    result = columns(frame(DATA).err.with_residuals("y", ["b", "a"]))
    assert list(result.items())[3:] == [
        ("b_resid", [1, -4, 0]),
        ("b_abs_resid", [1, 4, 0]),
        ("a_resid", [-2, 0, 5]),
        ("a_abs_resid", [2, 0, 5]),
    ]


def test_other_dtypes_are_untouched_and_residuals_do_not_wrap(frame):
    df = frame(
        {
            "y": pl.Series([3, 200], dtype=pl.UInt8),
            "p": pl.Series([5, 190], dtype=pl.UInt8),
            "size": pl.Series(["s", "l"], dtype=pl.Enum(["s", "m", "l"])),
            "at": pl.Series([datetime(2024, 1, 1), None]).dt.replace_time_zone("Asia/Tokyo"),
        }
    )
    result = df.err.with_residuals("y", "p")
    assert dtypes(result).items() >= dtypes(df).items()
    assert columns(result)["resid"] == [-2, 10]


def test_rows_with_gaps_stay_with_a_null_residual(frame):
    df = frame({"y": [None, 2, 3, 4], "a": [1, float("nan"), None, 1], "b": [1, 1, 1, 1]})
    result = columns(df.err.with_residuals("y", ["a", "b"]))
    assert result["a_resid"] == result["a_abs_resid"] == [None, None, None, 3]
    assert result["b_resid"] == [None, 1, 2, 3]


def test_an_existing_column_is_not_overwritten(frame):
    result = columns(frame({**DATA, "resid": ["x", "y", "z"]}).err.with_residuals("y", "a"))
    assert list(result)[3:] == ["resid", "resid_err", "abs_resid"]
    assert (result["resid"], result["resid_err"]) == (["x", "y", "z"], [-2, 0, 5])


def test_residuals_are_in_the_reported_unit_while_the_inputs_stay(frame):
    result = columns(frame(DATA).err.with_residuals("y", "a", unit="degC", to="degF"))
    assert result["resid"] == pytest.approx([-3.6, 0, 9])
    assert result["y"] == DATA["y"]


@pytest.mark.parametrize("guess", [["4", "8"], [4, float("inf")]], ids=["text", "infinity"])
def test_bad_values_are_refused(frame, guess):
    with pytest.raises(ef.ErrframeError, match="guess"):
        columns(frame({"y": [4, 8], "guess": guess}).err.with_residuals("y", "guess"))


def test_row_order_holds_at_scale(frame):
    y = np.random.default_rng(4).permutation(300_000)
    result = frame({"y": y, "p": np.ones(len(y))}).err.with_residuals("y", "p")
    result = result.collect() if hasattr(result, "collect") else result
    np.testing.assert_array_equal(np.asarray(result["resid"], dtype=float), y - 1)
