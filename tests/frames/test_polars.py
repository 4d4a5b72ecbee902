"""What only polars frames have: expressions, laziness, and null apart from NaN."""

import gc
import subprocess
import sys
import weakref

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import errframe as ef
from tests.backends import columns, only

DATA = {"y": [10.0, 20.0, 30.0, 40.0], "p": [11.0, 17.0, 35.0, 40.0], "g": ["b", "a", "b", "a"]}


@pytest.fixture(params=[pl.DataFrame, pl.LazyFrame], ids=["eager", "lazy"])
def kind(request):
    return request.param


class TestExpressions:
    def test_in_every_role(self, kind):
        table = kind(DATA).err.summary(
            pl.col("y") * 2,
            pl.col("p") * 2,
            by=(pl.col("y") > 25).alias("large"),
            weight=pl.col("y") / 10,
            baseline=pl.col("y").mean(),
            metrics=["mae", "base_mae"],
        )
        assert columns(table)["large"] == [False, True]
        assert columns(table)["mae"] == pytest.approx([14 / 3, 30 / 7])
        assert columns(table)["base_mae"] == pytest.approx([35 / 3, 325 / 7])

    def test_a_model_takes_the_expressions_name(self, kind):
        e = kind(DATA).err("y", ["p", ((pl.col("p") + pl.col("y")) / 2).alias("blend")])
        table = columns(e.summary())
        assert (table["model"], table["mae"]) == (["p", "blend"], [2.25, 1.125])
        assert columns(e.with_residuals())["blend_resid"] == [-0.5, 1.5, -2.5, 0]

    def test_two_models_under_one_name_are_refused(self, kind):
        with pytest.raises(ef.ErrframeError, match="'p'"):
            kind(DATA).err.summary("y", ["p", pl.col("p") * 2])

    def test_a_window_sees_the_whole_frame_in_order(self, kind):
        with pytest.warns(ef.ErrframeWarning):
            table = columns(kind(DATA).err.worst("y", pl.col("y").shift().over("g").alias("last")))
        assert (table["row"], table["resid"], table["last"]) == ([2, 3], [20, 20], [10, 20])

    def test_a_literal_is_a_constant_prediction(self, kind):
        row = only(kind(DATA).err.summary("y", pl.lit(25)))
        assert (row["n"], row["mae"]) == (4, 10)

    def test_inside_bins(self, kind):
        table = kind(DATA).err.summary("y", "p", by=ef.bins(-pl.col("p"), q=2))
        assert columns(table)["mae"] == [2.5, 2]

    def test_a_selection_of_columns_is_a_list_of_models(self, kind):
        table = kind({**DATA, "p2": DATA["y"]}).err.summary("y", pl.col("^p.*$"))
        assert (columns(table)["model"], columns(table)["mae"]) == (["p", "p2"], [2.25, 0])

    @pytest.mark.parametrize("y", [pl.col("nowhere"), pl.col("y", "p")], ids=["unknown", "two columns"])
    def test_the_actual_must_be_one_column(self, kind, y):
        with pytest.raises(ef.ErrframeError):
            kind(DATA).err.summary(y, "p")


class TestLazy:
    def test_adding_columns_reads_no_rows(self):
        batches = []

        def watch(batch):
            batches.append(batch)
            return batch

        lazy = pl.LazyFrame(DATA).map_batches(watch)
        result = lazy.err.with_residuals("y", "p").err.convert("resid", "km", "m", difference=True)
        assert not batches
        assert result.collect()["resid"].to_list() == pytest.approx([-1_000, 3_000, -5_000, 0])

    def test_unused_columns_are_not_computed(self):
        lazy = pl.LazyFrame(DATA).with_columns(broken=pl.col("g").cast(pl.Int64))
        assert only(lazy.err.summary("y", "p"))["mae"] == 2.25
        assert only(lazy.err.worst("y", "p", n=1, show=["g"]))["row"] == 2

    def test_a_filtered_scan(self, tmp_path):
        pl.DataFrame(DATA).write_parquet(tmp_path / "scores.parquet", row_group_size=1)
        e = pl.scan_parquet(tmp_path / "scores.parquet").filter(pl.col("y") > 10).err("y", "p")
        assert columns(e.summary(by="g"))["mae"] == [1.5, 5]
        assert columns(e.worst(n=2))["row"] == [1, 0]


@pytest.mark.parametrize("dtype", [pl.Float16, pl.Int128])
def test_rarer_numeric_types(kind, dtype):
    df = kind({"y": [300, 0], "p": [0, 300]}).cast(dtype)
    assert only(df.err.summary("y", "p", metrics=["mse"]))["mse"] == 90_000


def test_what_is_undefined_is_null_rather_than_nan(kind):
    e = kind({"y": [1.0, float("nan")], "p": [1.0, 1.0], "g": [1.0, float("nan")]}).err("y", "p")
    table = e.summary(by="g", metrics=["ratio", "r2", "skill"])
    assert table.rows() == [(1.0, 1, None, None, None, 0), (None, 0, None, None, None, 1)]
    assert e.worst()["rss_share"].to_list() == [None]
    assert e.with_residuals().lazy().collect()["resid"].to_list() == [0, None]


def test_counts_can_be_subtracted_without_wrapping(kind):
    table = kind(DATA).err.summary("y", "p")
    assert (table["dropped"] - table["n"]).item() == -4


def test_bin_labels_sort_in_numeric_order(kind):
    df = kind({"x": [1, 5, 50, 500], "y": [1, 2, 3, 4], "p": [0] * 4})
    table = df.err.summary("y", "p", by=ef.bins("x", edges=[2, 10, 100]))
    assert table.sort("x", descending=True)["mae"].to_list() == [4, 3, 2, 1]


def test_an_edit_in_place_is_seen():
    df = pl.DataFrame(DATA)
    e = df.err("y", "p")
    e.summary()
    df[2, "p"] = 30.0
    assert only(e.summary())["mae"] == only(df.err.summary("y", "p"))["mae"] == 1


def test_the_frame_is_not_changed():
    df = pl.DataFrame(DATA)
    df.err.with_residuals("y", "p")
    df.err.convert("y", "km", "m")
    df.err.worst("y", "p", by="g")
    assert_frame_equal(df, pl.DataFrame(DATA))


def test_the_frame_is_freed_without_the_cycle_collector(kind):
    df = kind(DATA)
    alive = weakref.ref(df)
    gc.disable()
    try:
        df.err("y", "p").summary(by="g")
        del df
        assert alive() is None
    finally:
        gc.enable()


def test_importing_and_summarising_load_no_heavy_library():
    script = """
import sys, errframe, polars
polars.DataFrame({"y": [1, 2], "p": [2, 2]}).err.summary("y", "p", unit="lakh INR", to="INR")
print(*{"pint", "scipy", "altair", "sklearn", "dask"} & set(sys.modules))
"""
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert loaded.stdout.split() == []
