"""What only pandas frames have: an index, labels of any type, and many more dtypes."""

import gc
import weakref
from datetime import timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dateutil.tz import tzoffset
from pandas.testing import assert_frame_equal, assert_index_equal

import errframe as ef
from tests.backends import columns, only


@pytest.fixture
def df():
    data = {"y": [10.0, 20.0, 30.0, 40.0], "p": [11.0, 17.0, 35.0, 40.0], "g": ["b", "a", "b", "a"]}
    return pd.DataFrame(data, index=pd.Index(["w", "x", "x", "z"], name="house"))


class TestIndex:
    def test_levels_serve_as_keys_and_values(self, df):
        table = df.set_index(["g", "y"], append=True).err.summary("y", "p", by="g")
        assert (list(table["g"]), list(table["mae"])) == (["a", "b"], [1.5, 3])
        assert_index_equal(table.index, pd.RangeIndex(2), exact=True)

    def test_periods_of_a_datetime_index(self, df):
        df.index = pd.date_range("2024-01-30", periods=4, name="day")
        assert list(df.err.summary("y", "p", by=ef.period("day", "1mo"))["mae"]) == [2, 2.5]

    def test_worst_keeps_the_labels_and_row_is_the_position(self, df):
        table = df.err.worst("y", "p", n=3)
        assert list(table["row"]) == [2, 1, 0]
        assert_frame_equal(table[["y", "p", "g"]], df.iloc[[2, 1, 0]])

    def test_worst_keeps_a_multiindex_through_a_join_on_its_levels(self, df):
        df = df.set_index("g", append=True)
        features = pd.DataFrame({"area": [70, 50]}, index=pd.Index(["x", "w"], name="house"))
        table = df.err.worst("y", "p", n=3, features=features, on="house")
        assert_index_equal(table.index, df.index[[2, 1, 0]])
        assert list(table["area"]) == [70, 70, 50]

    def test_added_columns_keep_a_repeated_index(self, df):
        expected = df.assign(resid=[-1.0, 3, -5, 0], abs_resid=[1.0, 3, 5, 0])
        assert_frame_equal(df.err.with_residuals("y", "p"), expected)
        assert_frame_equal(df.err.convert("y", "km", "m"), df.assign(y=df["y"] * 1_000))


class TestLabels:
    def test_integers_are_labels_rather_than_positions(self, df):
        df.columns = [2, 0, 1]
        table = df.err.summary(2, [0], by=1, metrics=["bias"])
        assert list(table) == [1, "model", "n", "bias", "dropped"]
        assert (list(table["model"]), list(table["bias"])) == ([0, 0], [1.5, -3])
        assert list(df.err.worst(2, 0, n=1))[3:] == [2, 0, 1]
        assert list(df.err.with_residuals(2, [0]))[3:] == ["0_resid", "0_abs_resid"]

    def test_an_integer_baseline_is_a_column_before_it_is_a_number(self):
        df = pd.DataFrame({0: [10, 20], 1: [10, 20], 2: [9, 19]})
        assert only(df.err.summary(0, 1, baseline=2))["base_mae"] == 1
        assert only(df.err.summary(0, 1, baseline=3))["base_mae"] == 12

    def test_a_tuple_is_one_label(self, df):
        y, p, g = ("price", "true"), ("price", "gbm"), ("site", "city")
        df.columns = pd.MultiIndex.from_tuples([y, p, g])
        table = columns(df.err.summary(y, [p], by=g))
        assert (table[g], table["model"], table["mae"]) == (["a", "b"], [p, p], [1.5, 3])
        assert only(df.err.worst(y, p, n=1))[y] == 30
        assert list(df.err.with_residuals(y, p)["resid"]) == [-1, 3, -5, 0]

    def test_a_duplicated_label_raises_if_it_is_used(self):
        df = pd.DataFrame([[1, 2, 3]], columns=["y", "p", "p"])
        with pytest.raises(ef.ErrframeError, match="'p'"):
            df.err.summary("y", "p")

    def test_a_duplicated_label_is_harmless_otherwise(self):
        df = pd.DataFrame([[1, 3, "a", "b"]], columns=["y", "p", "note", "note"])
        assert only(df.err.summary("y", "p"))["mae"] == 2
        assert df.err.worst("y", "p")["note"].to_numpy().tolist() == [["a", "b"]]
        assert list(df.err.with_residuals("y", "p")) == [*df, "resid", "abs_resid"]

    def test_an_expression_is_refused(self, df):
        with pytest.raises(ef.ErrframeError, match="column"):
            df.err.summary("y", pl.col("p") * 2)


class TestAColumnNamedErr:
    def test_the_attribute_still_reads_and_assigns_it(self, df):
        df["err"] = [1, 2, 3, 4]
        assert list(df.err) == [1, 2, 3, 4]
        df.err = df.err * 2
        assert list(df["err"]) == [2, 4, 6, 8]

    def test_the_function_reaches_the_accessor(self, df):
        assert only(ef.err(df.rename(columns={"p": "err"})).summary("y", "err"))["mae"] == 2.25

    def test_it_takes_over_from_an_accessor_already_used(self, df):
        df.err.summary("y", "p")
        df["err"] = 7
        assert list(df.err) == [7] * 4


class TestValues:
    @pytest.mark.parametrize(
        "y",
        [
            pd.arrays.SparseArray([0, 300, np.nan], fill_value=0),
            pd.array([0, 300.0, None], dtype=object),
            pd.array([Decimal(0), np.int16(300), pd.NA], dtype=object),
            np.array([0, 300, np.nan], dtype="float16"),
            np.array([0, 300, np.nan], dtype=">f8"),
            np.array([0, 9, 300, 9, np.nan])[::2],
            pd.array([0, 300, None], dtype=pd.ArrowDtype(pa.decimal128(5, 2))),
            pd.arrays.ArrowExtensionArray(pa.chunked_array([[0.0], [300.0, None]])),
        ],
        ids=["sparse", "object", "mixed object", "float16", "big-endian", "strided", "decimal", "chunked"],
    )
    def test_every_kind_of_number(self, y):
        df = pd.DataFrame({"y": y, "p": [0, 0, 0]}, copy=False)
        assert only(df.err.summary("y", "p", metrics=["mse"])) == {"n": 2, "mse": 45_000, "dropped": 1}
        assert list(df.err.worst("y", "p")["resid"]) == [300, 0]

    @pytest.mark.parametrize(
        ("values", "shown"),
        [(pd.array([4, "n/a"], dtype=object), "n/a"), (np.array([4, 8 + 1j]), "j")],
        ids=["text among numbers", "complex"],
    )
    def test_what_is_not_a_real_number_raises(self, values, shown):
        with pytest.raises(ef.ErrframeError, match=f"guess.*{shown}"):
            pd.DataFrame({"y": [4, 8], "guess": values}).err.summary("y", "guess")

    def test_durations_stored_in_seconds_and_milliseconds(self):
        y = np.array([600, 1_200, "NaT"], dtype="timedelta64[s]")
        p = np.array([780_000, 960_000, 0], dtype="timedelta64[ms]")
        row = only(pd.DataFrame({"y": y, "p": p}).err.summary("y", "p"))
        assert (row["mae"], row["dropped"]) == (pytest.approx(210), 1)

    def test_unused_columns_may_hold_anything(self, df):
        df["junk"] = [object(), {1: 2}, 3j, [4]]
        assert only(df.err.summary("y", "p"))["mae"] == 2.25
        assert only(df.err.worst("y", "p", n=1))["junk"] == 3j


INDIA = timezone(timedelta(hours=5, minutes=30))


class TestKeys:
    @pytest.mark.parametrize(
        "ascending",
        [
            pd.cut([1, 5, 50], [0, 2, 10, 20, 100]),
            pd.Categorical(["low", "mid", "high"], ["low", "mid", "high"], ordered=True),
            pd.Categorical([30, 10, None], [30, 20, 10]),
            pd.period_range("2023-12", periods=3, freq="M").array,
            pd.interval_range(8, 11).array,
            pd.date_range("2024-01-01", periods=3, tz=INDIA).array,
            pd.arrays.SparseArray([0, 1, 2]),
            pd.array(["a", "b", None], dtype="string[pyarrow]"),
            np.array([1, 2, 256], dtype=">i4"),
        ],
        ids=["cut", "ordered", "unordered", "period", "interval", "offset", "sparse", "string", "big-endian"],
    )
    def test_keys_keep_their_labels_and_order(self, ascending):
        df = pd.DataFrame({"g": ascending[[2, 0, 1]], "y": [3, 1, 2], "p": 0})
        table = df.err.summary("y", "p", by="g")
        assert list(table["mae"]) == [1, 2, 3]
        assert columns(table)["g"] == columns(pd.DataFrame({"g": ascending}))["g"]
        assert table["g"].dtype.name == df["g"].dtype.name

    def test_mixed_objects_stay_apart_and_all_gaps_are_one_key(self):
        df = pd.DataFrame({"g": [1, "1", None, np.nan, pd.NA], "y": [1, 2, 3, 4, 5], "p": 0})
        table = columns(df.err.summary("y", "p", by="g"))
        assert dict(zip(table["g"], table["mae"], strict=True)) == {1: 1, "1": 2, None: 4}
        assert table["g"][-1] is None

    def test_days_in_a_zone_with_a_fixed_offset(self):
        at = pd.date_range("2024-01-01 22:00", periods=5, freq="h", tz=INDIA)
        table = pd.DataFrame({"at": at, "y": 1, "p": 0}).err.summary("y", "p", by=ef.period("at", "1d"))
        assert list(table["n"]) == [2, 3]
        assert [key.isoformat() for key in table["at"]] == [f"2024-01-0{d}T00:00:00+05:30" for d in (1, 2)]

    def test_bin_labels_sort_in_numeric_order(self):
        df = pd.DataFrame({"x": [1, 5, 50, 500], "y": [1, 2, 3, 4], "p": 0})
        table = df.err.summary("y", "p", by=ef.bins("x", edges=[2, 10, 100]))
        assert list(table.sort_values("x", ascending=False)["mae"]) == [4, 3, 2, 1]


VERBS = {
    "summary": lambda e: e.summary("y", ["p"], by="g"),
    "worst": lambda e: e.worst("y", "p", by="g"),
    "with_residuals": lambda e: e.with_residuals("y", "p"),
    "convert": lambda e: e.convert("y", "km", "m"),
}


@pytest.mark.parametrize("verb", VERBS.values(), ids=VERBS)
class TestOwnership:
    def test_a_result_is_writable_and_shares_nothing_with_the_frame(self, df, verb):
        before = df.copy(deep=True)
        result = verb(df.err)
        for position in range(result.shape[1]):
            result.iloc[0, position] = result.iloc[-1, position]
        assert_frame_equal(df, before)

    def test_the_frame_is_freed_without_the_cycle_collector(self, df, verb):
        own = df.copy()
        alive = weakref.ref(own)
        gc.disable()
        try:
            verb(own.err)
            del own
            assert alive() is None
        finally:
            gc.enable()


def test_counts_are_signed_and_undefined_values_are_nan(df):
    table = df.assign(y=1.0).err.summary("y", "p")
    assert table.dtypes[["n", "skill", "dropped"]].tolist() == ["int64", "float64", "int64"]
    assert table["skill"].isna().all()


def test_an_edit_in_place_is_seen(df):
    e = df.err("y", "p")
    e.summary()
    df["p"] = df["y"] - 1
    assert only(e.summary())["mae"] == only(df.err.summary("y", "p"))["mae"] == 1


@pytest.mark.parametrize("dtype", [None, object])
@pytest.mark.parametrize("name", ["IST", "EST", None])
def test_a_fixed_offset_counts_and_not_its_name(name, dtype):
    times = pd.date_range("2024-01-01 22:00", periods=5, freq="h", tz=tzoffset(name, 19800))
    e = pd.DataFrame({"t": pd.Series(times, dtype=dtype), "y": range(5), "p": 0}).err("y", "p")
    days = e.summary(by=ef.period("t", "1d"))
    assert (days["t"].tolist(), days["n"].tolist()) == (times.normalize().unique().tolist(), [2, 3])
    assert e.summary(by="t")["t"].tolist() == times.tolist()
    assert e.with_baseline("y", "naive", time="t")["baseline"].tolist()[1:] == [0, 1, 2, 3]


def test_a_frame_that_forbids_duplicate_labels():
    df = pd.DataFrame({"y": [1, 9], "a": 0, "b": 0}).set_flags(allows_duplicate_labels=False)
    assert df.err.worst("y", ["a", "b"], n=1).index.tolist() == [1, 1]
    assert not df.err.with_residuals("y", "a").flags.allows_duplicate_labels
