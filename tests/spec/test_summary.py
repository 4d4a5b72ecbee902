"""`summary`: worked examples, baselines, weights, undefined values, and the shapes of its table."""

from math import sqrt

import numpy as np
import polars as pl
import pytest

import errframe as ef
from tests.backends import close_to, columns, only, rows, table_type

HOUSES = {"y": [52, 60, 71, 88, 95], "p": [49, 61, 69, 92, 95]}
DEFAULT = ["n", "mae", "rmse", "ratio", "bias", "base_mae", "skill", "r2", "dropped"]


def test_default_table(frame):
    df = frame(HOUSES)
    table = df.err.summary("y", "p")
    assert type(table) is table_type(df)
    assert list(columns(table)) == DEFAULT
    assert list(only(table).values()) == pytest.approx(
        [5, 2, sqrt(6), sqrt(6) / 2, 0, 14.64, 1 - 2 / 14.64, 1 - 6 / 264.56, 0]
    )


def test_worked_example_in_the_order_asked(frame):
    expected = {
        "rss": 30,
        "mse": 6,
        "medae": 2,
        "max_error": 4,
        "abs_var": 2,
        "resid_var": 6,
        "base_mse": 264.56,
        "base_rmse": sqrt(264.56),
        "rel_mse": 6 / 264.56,
    }
    row = only(frame(HOUSES).err.summary("y", "p", metrics=[*expected, ef.metrics.rse(1)]))
    assert list(row) == ["n", *expected, "rse", "dropped"]
    assert row == pytest.approx({"n": 5, **expected, "rse": sqrt(10), "dropped": 0})


@pytest.mark.parametrize(
    ("residuals", "expected"),
    [
        ([0, 0, 0, 0, 10], {"mae": 2, "rmse": sqrt(20), "ratio": sqrt(5), "top_share": 1}),
        ([2, 2, 2, 2, 2], {"mae": 2, "rmse": 2, "ratio": 1, "bias_share": 1}),
        ([0, 1, 3, 5, 8], {"bias": 3.4, "mse": 19.8, "resid_var": 8.24}),
        (3.4 + sqrt(8.44) * np.array([1.5, -1.5, 0.5, -0.5, 0]), {"bias_share": 0.578, "resid_var": 8.44}),
    ],
    ids=["one miss", "offset", "mixed", "mse 20"],
)
def test_shapes_of_error(frame, residuals, expected):
    df = frame({"y": HOUSES["y"], "p": np.subtract(HOUSES["y"], residuals)})
    row = only(df.err.summary("y", "p", metrics=list(expected)))
    assert row == pytest.approx({"n": 5, **expected, "dropped": 0})


@pytest.mark.parametrize(
    ("y", "p", "expected"),
    [
        ([10, 10], [12, 14], {"bias": -3}),
        ([1e9 + 1, 1e9 + 2, 1e9 + 3], [1e9 + 1.5, 1e9 + 2, 1e9 + 2.5], {"r2": 0.75, "corr": 1}),
        ([1, 2, 3], [11, 12, 13], {"r2": -149, "corr": 1, "explained_variance": 1}),
        ([0, 30], [0, 10], {"smape": 0.5}),
        ([1, 2, 6, 9], [0, 0, 0, 0], {"medae": 4, "p25": 1.5, "p99": 9}),
        ([1e9 + 1, 1e9 + 2, 1e9 + 3], [0, 0, 0], {"resid_var": 2 / 3, "abs_var": 2 / 3}),
    ],
    ids=["sign of bias", "large level", "r2 is not corr²", "zero over zero", "quantiles", "large bias"],
)
def test_values_that_are_easy_to_get_wrong(frame, y, p, expected):
    row = only(frame({"y": y, "p": p}).err.summary("y", "p", metrics=list(expected)))
    assert row == pytest.approx({"n": len(y), **expected, "dropped": 0})


def test_rows_are_pooled_rather_than_groups_averaged(frame):
    e = frame({"g": ["a", "a", "a", "b"], "y": [1, 1, 1, 5], "p": [0] * 4}).err("y", "p")
    assert columns(e.summary(by="g"))["rmse"] == pytest.approx([1, 5])
    assert only(e.summary())["rmse"] == pytest.approx(sqrt(7))


class TestUndefinedIsNull:
    def test_constant_target(self, frame):
        metrics = ["r2", "explained_variance", "d2", "corr", "skill", "rel_rmse"]
        row = only(frame({"y": [0.1] * 3, "p": [0.2] * 3}).err.summary("y", "p", metrics=metrics))
        assert row == {"n": 3, **dict.fromkeys(metrics), "dropped": 0}

    def test_constant_prediction(self, frame):
        row = only(frame({"y": [1, 2, 4], "p": [0.1] * 3}).err.summary("y", "p", metrics=["corr", "ccc"]))
        assert (row["corr"], row["ccc"]) == (None, pytest.approx(0))

    def test_no_error(self, frame):
        metrics = ["ratio", "bias_share", "top_share", "share"]
        row = only(frame({"y": [1, 2], "p": [1, 2]}).err.summary("y", "p", metrics=metrics))
        assert row == {"n": 2, **dict.fromkeys(metrics), "dropped": 0}

    def test_every_actual_zero(self, frame):
        row = only(frame({"y": [0, 0], "p": [1, 2]}).err.summary("y", "p", metrics=["wape", "nrmse"]))
        assert (row["wape"], row["nrmse"]) == (None, None)

    @pytest.mark.parametrize("features", [4, 9])
    def test_no_degrees_of_freedom(self, frame, features):
        metrics = [ef.metrics.rse(features), ef.metrics.adjusted_r2(features)]
        row = only(frame(HOUSES).err.summary("y", "p", metrics=metrics))
        assert (row["rse"], row["adjusted_r2"]) == (None, None)


class TestZeroActuals:
    def test_mape_is_null_in_that_segment_with_a_warning(self, frame):
        df = frame({"g": ["a", "a", "a", "b"], "y": [0, 0, 50, 10], "p": [9, 4, 40, 11]})
        with pytest.warns(ef.ErrframeWarning, match=r"\b2\b") as caught:
            table = columns(df.err.summary("y", "p", by="g", metrics=["mape", "mpe"]))
        assert table["mape"] == pytest.approx([None, 0.1])
        assert table["mpe"] == pytest.approx([None, -0.1])
        assert "wape" in str(caught[0].message)
        assert "skip" in str(caught[0].message)

    def test_mape_can_skip_them(self, frame):
        df = frame({"y": [0, 0, 50], "p": [9, 4, 40]})
        row = only(df.err.summary("y", "p", metrics=[ef.metrics.mape(zeros="skip"), "mae"]))
        assert row == pytest.approx({"n": 3, "mape": 0.2, "mae": 23 / 3, "dropped": 0})


class TestMetricObjects:
    def test_alias_lets_one_function_appear_twice(self, frame):
        metrics = [ef.metrics.within(1), ef.metrics.within(0.03, relative=True).alias("within_3%")]
        row = only(frame(HOUSES).err.summary("y", "p", metrics=metrics))
        assert row == pytest.approx({"n": 5, "within": 0.4, "within_3%": 0.6, "dropped": 0})

    def test_two_metrics_under_one_name_are_refused(self, frame):
        with pytest.raises(ef.ErrframeError, match="within"):
            frame(HOUSES).err.summary("y", "p", metrics=[ef.metrics.within(1), ef.metrics.within(1)])

    def test_own_loss_gets_groups_and_weights(self, frame):
        stockout = ef.metrics.loss("stockout", lambda y, pred: (y - pred).clip(lower_bound=0) * 10)
        df = frame({**HOUSES, "g": [1, 1, 2, 2, 2], "w": [3, 1, 2, 1, 1]})
        table = df.err.summary("y", "p", by="g", weight="w", metrics=[stockout])
        assert columns(table)["stockout"] == pytest.approx([22.5, 10])

    def test_unknown_name_suggests_the_nearest(self, frame):
        with pytest.raises(ef.ErrframeError, match="rmse"):
            frame(HOUSES).err.summary("y", "p", metrics=["rsme"])

    @pytest.mark.parametrize("metric", ["msle", "rmsle"])
    def test_log_errors_refuse_minus_one(self, frame, metric):
        with pytest.raises(ef.ErrframeError, match=r"msle|log"):
            frame({"y": [1, 2], "p": [-1, 2]}).err.summary("y", "p", metrics=[metric])

    def test_tweedie_refuses_a_prediction_outside_its_domain(self, frame):
        with pytest.raises(ef.ErrframeError, match=r"(?i)tweedie"):
            frame({"y": [1, 2], "p": [0, 2]}).err.summary("y", "p", metrics=[ef.metrics.tweedie(1)])


@pytest.mark.parametrize(
    ("factory", "argument"),
    [("pinball", 1.5), ("huber", -1), ("within", -1), ("tweedie", 0.5), ("rse", -1)],
)
def test_a_metric_refuses_a_parameter_out_of_range(factory, argument):
    with pytest.raises(ef.ErrframeError):
        getattr(ef.metrics, factory)(argument)


TWO_MODELS = {"g": ["b", "a", "b", "a"], "y": [10, 20, 30, 60], "z": [11, 23, 31, 63], "m": [4, 19, 28, 59]}


class TestSeveralModels:
    def test_models_follow_the_keys_in_the_order_given(self, frame):
        table = columns(frame(TWO_MODELS).err.summary("y", ["z", "m"], by="g"))
        assert list(table) == ["g", "model", *DEFAULT]
        assert table["g"] == ["a", "a", "b", "b"]
        assert table["model"] == ["z", "m", "z", "m"]
        assert table["mae"] == pytest.approx([3, 1, 1, 4])

    def test_a_list_of_one_keeps_the_model_column(self, frame):
        assert only(frame(TWO_MODELS).err.summary("y", ["m"]))["model"] == "m"

    def test_share_is_of_each_models_own_error(self, frame):
        table = frame(TWO_MODELS).err.summary("y", ["z", "m"], by="g", metrics=["share"])
        assert columns(table)["share"] == pytest.approx([0.75, 0.2, 0.25, 0.8])

    @pytest.mark.parametrize("pred", [[], ["m", "m"]], ids=["none", "twice"])
    def test_a_list_needs_distinct_models(self, frame, pred):
        with pytest.raises(ef.ErrframeError):
            frame(TWO_MODELS).err.summary("y", pred)


class TestBaseline:
    def test_default_is_the_mean_of_the_segment(self, frame):
        table = columns(frame(TWO_MODELS).err.summary("y", "z", by="g"))
        assert table["base_mae"] == pytest.approx([20, 10])
        assert table["skill"] == pytest.approx([0.85, 0.9])

    def test_default_is_weighted(self, frame):
        df = frame({"y": [0, 8], "p": [1, 7], "w": [3, 1]})
        assert only(df.err.summary("y", "p", weight="w"))["base_mae"] == pytest.approx((3 * 2 + 6) / 4)

    def test_any_metric_has_a_base_form(self, frame):
        metrics = ["base_medae", "base_max_error", "base_bias", "base_r2", "rel_medae"]
        row = only(frame(HOUSES).err.summary("y", "p", metrics=metrics))
        assert [row[metric] for metric in metrics] == pytest.approx([14.8, 21.8, 0, 0, 2 / 14.8])

    def test_a_column(self, frame):
        df = frame(TWO_MODELS)
        row = only(df.err.summary("y", "z", baseline="m", metrics=["base_mae", "rel_mae", "skill"]))
        assert row == pytest.approx({"n": 4, "base_mae": 2.5, "rel_mae": 0.8, "skill": 0.2, "dropped": 0})

    @pytest.mark.parametrize(("baseline", "base_mae"), [(0, 30), (12.5, 18.75)])
    def test_a_number(self, frame, baseline, base_mae):
        row = only(frame(TWO_MODELS).err.summary("y", "z", baseline=baseline))
        assert row["base_mae"] == pytest.approx(base_mae)


class TestWeights:
    def test_weighted_mean_while_n_counts_rows(self, frame):
        row = only(frame({"y": [2, 10], "p": [0, 0], "w": [3, 1]}).err.summary("y", "p", weight="w"))
        assert (row["n"], row["mae"]) == (2, pytest.approx(4))

    @pytest.mark.parametrize("weight", [1, 0.1])
    def test_equal_weights_leave_the_median_alone(self, frame, weight):
        df = frame({"y": [1, 2, 6, 9], "p": [0] * 4, "w": [weight] * 4})
        assert only(df.err.summary("y", "p", weight="w", metrics=["medae"]))["medae"] == pytest.approx(4)

    def test_a_row_of_no_weight_is_counted_but_has_no_say(self, frame):
        df = frame({"y": [4, 4, 0], "p": [3, 5, 99], "w": [1, 1, 0]})
        row = only(df.err.summary("y", "p", weight="w", metrics=["max_error", "mape", "r2"]))
        assert row == pytest.approx({"n": 3, "max_error": 1, "mape": 0.25, "r2": None, "dropped": 0})

    def test_a_segment_of_no_weight_has_null_metrics(self, frame):
        df = frame({"g": [1, 1, 2], "y": [1, 2, 3], "p": [0, 0, 0], "w": [0, 0, 1]})
        metrics = ["mae", "medae", "max_error", "base_mae"]
        row = rows(df.err.summary("y", "p", by="g", weight="w", metrics=metrics))[0]
        assert row == {"g": 1, "n": 2, **dict.fromkeys(metrics), "dropped": 0}

    def test_negative_weights_are_refused(self, frame):
        with pytest.raises(ef.ErrframeError, match="volume"):
            frame({"y": [1, 2], "p": [1, 3], "volume": [2, -1]}).err.summary("y", "p", weight="volume")


SERIES = {
    "region": ["n", "n", "n", "n", "n", "s", "s"],
    "id": [1, 1, 1, 2, 2, 3, 3],
    "y": [1, 2, 3, 100, 120, 10, 14],
    "p": [2, 3, 4, 95, 125, 13, 17],
}


class TestAverage:
    def test_each_series_counts_once_against_its_own_baseline(self, frame):
        row = only(frame(SERIES).err.summary("y", "p", average="id", metrics=["rmse", "skill"]))
        assert row == pytest.approx(
            {"n": 7, "rmse": 3, "skill": 1 - (1 + 5 + 3) / (2 / 3 + 10 + 2), "dropped": 0}
        )

    def test_within_segments(self, frame):
        table = frame(SERIES).err.summary("y", "p", by="region", average="id", metrics=["bias"])
        expected = {"region": ["n", "s"], "n": [5, 2], "bias": [-0.5, -3.0], "dropped": [0, 0]}
        assert columns(table) == close_to(expected)

    def test_weights_act_within_a_series_only(self, frame):
        df = frame({"id": [1, 1, 2], "y": [2, 10, 6], "p": [0, 0, 0], "w": [3, 1, 100]})
        assert only(df.err.summary("y", "p", weight="w", average="id", metrics=["mae"]))[
            "mae"
        ] == pytest.approx(5)

    def test_undefined_series_are_left_out_and_counted(self, frame):
        df = frame({"id": [1, 1, 2, 2, 3, 3], "y": [1, 3, 5, 5, 7, 7], "p": [1, 4, 4, 6, 7, 9]})
        with pytest.warns(ef.ErrframeWarning, match=r"\b2\b"):
            row = only(df.err.summary("y", "p", average="id", metrics=["r2", "mae"]))
        assert row == pytest.approx({"n": 6, "r2": 0.5, "mae": 2.5 / 3, "dropped": 0})


def test_tidy_has_a_row_for_each_segment_model_and_metric(frame):
    df = frame(TWO_MODELS)
    table = columns(df.err.summary("y", ["z", "m"], by="g", metrics=["mse", "bias"], tidy=True))
    assert list(table) == ["g", "model", "metric", "value", "unit", "n", "dropped"]
    assert table == close_to(
        {
            "g": ["a"] * 4 + ["b"] * 4,
            "model": ["z", "z", "m", "m"] * 2,
            "metric": ["mse", "bias"] * 4,
            "value": [9.0, -3.0, 1.0, 1.0, 1.0, -1.0, 20.0, 4.0],
            "unit": [None] * 8,
            "n": [2] * 8,
            "dropped": [0] * 8,
        }
    )


class TestEmptyFrame:
    @pytest.fixture
    def empty(self, frame):
        return frame(pl.DataFrame(TWO_MODELS).clear()).err("y", "m")

    def test_overall_row_has_null_metrics(self, empty):
        assert only(empty.summary()) == {**dict.fromkeys(DEFAULT), "n": 0, "dropped": 0}

    def test_no_segments(self, empty):
        assert columns(empty.summary(by="g")) == {name: [] for name in ["g", *DEFAULT]}
