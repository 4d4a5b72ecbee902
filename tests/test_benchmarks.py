"""A benchmark's times mean something only if its answers are checked."""

import pandas as pd
import polars as pl
import pytest

from benchmarks.harness import assert_same

OURS = pl.DataFrame({"key": ["a", "b"], "mae": [1.0, 2.0]})


def test_answers_agree_in_any_order_and_library():
    assert_same(OURS, pd.DataFrame({"mae": [2.0, 1.0]}, pd.Index(["b", "a"], name="key")), ["key"], ["mae"])


@pytest.mark.parametrize("keys", [["b", "a"], ["a", "c"]], ids=["swapped", "another key"])
def test_the_right_values_under_the_wrong_keys_do_not(keys):
    with pytest.raises(AssertionError):
        assert_same(OURS, {"key": keys, "mae": [1.0, 2.0]}, ["key"], ["mae"])
